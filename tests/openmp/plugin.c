/* As a library, it has a parallel loop in its constructor and in `run`. With -DHOST it is a program without OpenMP that loads the
 * libraries that its arguments name, each with its own runtime, and prints what they find. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef HOST
int main(int count, char **files) {
    for (int i = 1; i < count; i++) {
        void *library = dlopen(files[i], RTLD_NOW | RTLD_LOCAL);
        if (!library) return 1;
        printf("%d ", ((int (*)(void))dlsym(library, "run"))());
    }
}
#else
#include <omp.h>

static int sum;

__attribute__((constructor)) static void add_up(void) {
#pragma omp parallel reduction(+ : sum)
    {
        sum += 100 * omp_get_thread_num();
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 10; i++) sum += i;
    }
}

int run(void) {
    add_up();
    return sum;
}
#endif

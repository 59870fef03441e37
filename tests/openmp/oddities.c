/* With -DWEAK, a program without a runtime that uses a lock only if it finds one. With -DLATE, a library whose destructor has a
 * parallel region. Otherwise, a region for a device, which runs on the host as a task of the runtime's own. */
#if defined(WEAK)
__attribute__((weak)) void omp_init_lock(void *lock);
__attribute__((weak)) void omp_set_lock(void *lock);

int main(void) {
    long lock = 0;
    if (omp_set_lock) omp_init_lock(&lock), omp_set_lock(&lock);
}
#elif defined(LATE)
#include <stdio.h>

__attribute__((destructor)) static void tidy_up(void) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    printf("%d\n", threads);
}
#else
int main(void) {
    int done = 0;
#pragma omp parallel
#pragma omp single
#pragma omp target nowait map(tofrom : done)
    done = 1;
    return !done;
}
#endif

/* Code whose functions have known shares. The first argument says which.
 *
 *   turns    `toucher` makes every page fault and `spinner` has most of the time. They take turns far faster than any sampler.
 *   two      In each step, each thread of a team runs `hot` four times as long as `cold`.
 *   idle     The same, beside five threads that only sleep.
 *   long     One burst whose samples overflow any ring. It prints whether the C library has ever seen a second thread.
 *   plugins  Spins in one library, closes that, and spins in another.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 20, TURNS = 500, PAGES = 4, PAGE_BYTES = 4096, SPINS = 2000000, SLEEPERS = 5 };
static volatile double sink;

static inline __attribute__((always_inline)) void spin(long turns) {
    double x = 1;
    for (long i = 0; i < turns; i++) x = x * 1.0000001 + 1e-9;
    sink = x;
}

__attribute__((noipa)) void spinner(void) { spin(SPINS / 200); }
__attribute__((noipa)) void hot(void) { spin(4 * SPINS); }
__attribute__((noipa)) void cold(void) { spin(SPINS); }

__attribute__((noipa)) void toucher(char *pages) {
    for (int i = 0; i < PAGES; i++) pages[i * PAGE_BYTES] = 1;
}

static void take_turns(void) {
    char *memory = mmap(NULL, TURNS * PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, TURNS * PAGES * PAGE_BYTES, MADV_NOHUGEPAGE);
    for (int turn = 0; turn < TURNS; turn++) {
        toucher(memory + turn * PAGES * PAGE_BYTES);
        spinner();
    }
    munmap(memory, TURNS * PAGES * PAGE_BYTES);
}

static void spin_until(void (*work)(void), double seconds) {
    while ((double)clock() / CLOCKS_PER_SEC < seconds) work();
}

static void spin_in(const char *file, const char *function) {
    void *library = dlopen(file, RTLD_NOW);
    for (int step = 0; step < STEPS; step++) ((void (*)(void))dlsym(library, function))();
    dlclose(library);
}

static void *sleep_on(void *unused) {
    pause();
    return unused;
}

int main(int count, char **words) {
    const int has_sleepers = !strcmp(words[1], "idle");
    for (int i = 0; i < SLEEPERS && has_sleepers; i++) pthread_create(&(pthread_t){0}, NULL, sleep_on, NULL);
    for (int step = 0; step < STEPS && !strcmp(words[1], "turns"); step++) take_turns();
    for (int step = 0; step < STEPS && (has_sleepers || !strcmp(words[1], "two")); step++) {
#pragma omp parallel
        {
            hot();
#pragma omp barrier
            cold();
        }
    }
    if (!strcmp(words[1], "long")) {
        spin_until(hot, 2);
        spin_until(cold, 3);
        printf("%s\n", __libc_single_threaded ? "one thread" : "several threads");
    }
    if (!strcmp(words[1], "plugins")) {
        spin_in("./first.so", "hot");
        spin_in("./second.so", "cold");
    }
}

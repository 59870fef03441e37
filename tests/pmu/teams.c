/* An OpenMP program for aarch64, without MPI. Its threads nap for random times, so only a replay gives them the same chunks. */
#include <omp.h>
#include <unistd.h>

enum { ITEMS = 30, TURNS = 1000, NAP_MICROSECONDS = 200 };

/* It executes 2n + 2 instructions. */
__attribute__((noinline)) void spin(long turns) { __asm__ volatile("nop\n 1: subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc"); }

static unsigned naps[3];

static void item(int i) {
    spin(TURNS * (1 + i * 7 % 11));
    usleep(naps[omp_get_thread_num()]);
}

int count = ITEMS;

int main(void) {
    unsigned char chance[3];
    if (getentropy(chance, sizeof chance)) return 1;
    for (int i = 0; i < 3; i++) naps[i] = NAP_MICROSECONDS + 8 * chance[i];
    for (int step = 0; step < 3; step++) {
#pragma omp parallel num_threads(3)
        {
#pragma omp for schedule(dynamic)
            for (int i = 0; i < count; i++) item(i);
#pragma omp single
            item(step);
#pragma omp for schedule(guided)
            for (int i = 0; i < count; i++) item(i);
        }
    }
}

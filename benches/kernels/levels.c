/* UNKNOWN, and never compute-bound: one burst in four follows a list through 64 MB, which takes nearly all the time and which
 * no variant can remove. The others, from the same site, stay in the cache and wait for the division. */
#include "harness.h"
enum { CELLS = 16 << 20, CACHED_CELLS = 256, HOPS = 100000, BURSTS = 12, EVERY = 4 };
static unsigned *far, *near, far_place, near_place;
static double value = 1;
static volatile double last;

/* It goes on from where it stopped, so that it meets no cached cell. */
KERNEL double kernel(const unsigned *next, unsigned *place, double x) {
    unsigned cell = *place;
    for (unsigned hop = 0; hop < HOPS && cell < CELLS; hop++, cell = next[cell]) last = x = 3 / x;
    *place = cell;
    return x;
}

/* One cycle through all cells, whose number is a power of two. */
static unsigned *list(unsigned cells) {
    unsigned *next = malloc(cells * sizeof *next);
    for (unsigned i = 0; i < cells; i++) next[i] = (1664525 * i + 1013904223) % cells;
    return next;
}

static void setup(void) { far = list(CELLS), near = list(CACHED_CELLS); }
static void step(void) {
    for (volatile int i = 0; i < BURSTS; i++) {
        MPI(Barrier(MPI_COMM_WORLD));
        value = i % EVERY == 1 ? kernel(far, &far_place, value) : kernel(near, &near_place, value);
    }
}
static double check(void) { return value; }

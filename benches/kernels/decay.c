/* COMPUTE-BOUND (the divider), in L1. A trap: if the load becomes a NOP, x is carried from one iteration to the next,
 * shrinks until it is denormal, and stays so. The variant no_memory is then many times slower than the original. */
#include "harness.h"
enum { N = 1024 };
static double *a;

KERNEL void kernel(long n, double *restrict a, const double *b, double s, double t) {
    for (long i = 0; i < n; i++) a[i] = b[i] * s / t;
}

static void setup(void) { a = array(2 * N, 1); }
static void step(void) { for (int r = 0; r < 500; r++) kernel(N, a, a + N, 0.9, 1.3); }
static double check(void) { return a[5]; }

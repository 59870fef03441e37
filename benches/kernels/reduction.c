/* COMPUTE-BOUND (latency): each addition waits for the one before, and the 16 kB are in L1.
 * The variant no_reduction shows it. */
#include "harness.h"
enum { N = 1024 };
static double *a, *b, total;

KERNEL double kernel(long n, const double *a, const double *b) {
    double sum = 0;
#if defined HAND_LS
    for (long i = 0; i < n; i += W) { V x = LOAD(a[i]), y = LOAD(b[i]); USE(x); USE(y); }
#elif defined HAND_FP
    for (long i = 0; i < n; i++) sum += FRESH(FRESH(1.25) * 0.3);
#else
    for (long i = 0; i < n; i++) sum += a[i] * b[i];
#endif
    return sum;
}

static void setup(void) { a = array(N, 1), b = array(N, 2); }
static void step(void) { for (int r = 0; r < 3000; r++) total = kernel(N, a, b); }
static double check(void) { return total; }

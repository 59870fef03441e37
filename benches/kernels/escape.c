/* NO VERDICT: the loop's exit depends on all of its arithmetic, so nothing can be removed. It is compute-bound, but a
 * tool must say that it cannot tell. The variants no_arithmetic and no_memory both equal the original, so the verdict
 * `neither` would be a false reading. */
#include "harness.h"
static long total;

KERNEL int kernel(double re, double im) {
    double x = 0, y = 0;
    int n = 0;
    for (; n < 500 && x * x + y * y < 4; n++) {
        double t = x * x - y * y + re;
        y = 2 * x * y + im, x = t;
    }
    return n;
}

static void setup(void) {}
static void step(void) {
    total = 0;
    for (int i = 0; i < 10000; i++) total += kernel(-2 + i % 100 * 0.025, -1 + i / 100 * 0.02);
}
static double check(void) { return total; }

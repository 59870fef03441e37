/* Prints the nanoseconds of an empty parallel region of two threads, and of a chunk of a dynamic loop on one of them. Each is the
 * best of twenty stretches. */
#include <omp.h>
#include <stdio.h>

enum { STRETCHES = 20, THREADS = 2, REGIONS = 5000, CHUNKS = 100000 };

static double regions(void) {
    for (int region = 0; region < REGIONS; region++) {
#pragma omp parallel num_threads(THREADS)
        __asm__ volatile("");
    }
    return REGIONS;
}

static double chunks(void) {
#pragma omp parallel for schedule(dynamic) num_threads(THREADS)
    for (int chunk = 0; chunk < CHUNKS; chunk++) __asm__ volatile("");
    return (double)CHUNKS / THREADS;
}

static double best_ns(double (*stretch)(void)) {
    double best = 1e9;
    for (int i = 0; i < STRETCHES; i++) {
        double begin = omp_get_wtime();
        double count = stretch();
        double each = 1e9 * (omp_get_wtime() - begin) / count;
        if (each < best) best = each;
    }
    return best;
}

int main(void) {
    double region_ns = best_ns(regions);
    printf("%f %f\n", region_ns, best_ns(chunks));
}

/* Each kernel defines setup(), step() and check(). step() calls kernel(), whose innermost loops are to be patched.
 * Some have variants in the source, to compare with those that are patched into the binary: -DHAND_LS builds
 * no_arithmetic, -DHAND_FP builds no_memory, and -DHAND_DL1 builds in_l1.
 * Prints the least CPU nanoseconds of a step, a checksum, and whether a denormal was met. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <xmmintrin.h>

#ifdef WITH_MPI /* each step is then one burst */
#include <mpi.h>
#define MPI(call) MPI_##call
#else
#define MPI(call)
#endif

#define KERNEL __attribute__((noipa))
#ifdef __AVX2__
#define W 4
typedef double V __attribute__((vector_size(32), aligned(8)));
#else
#define W 1
typedef double V;
#endif
#define LOAD(p) (*(volatile V *)&(p))
#define STORE(p, v) (*(volatile V *)&(p) = (v))
#define USE(v) __asm__ volatile("" : : "x"(v))
/* A value that the compiler cannot know, and that comes from no memory. */
#define FRESH(v) ({ __typeof__(v) t_ = (v); __asm__ volatile("" : "+x"(t_)); t_; })

static inline double *array(long n, double first) {
    double *a = aligned_alloc(64, (n * sizeof *a + 63) / 64 * 64);
    for (long i = 0; i < n; i++) a[i] = first + (i % 97) / 101.0;
    return a;
}

static void setup(void), step(void);
static double check(void);

static double cpu_ns(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

int main(int count, char **words) {
    double best = 1e18;
    MPI(Init(&count, &words));
    setup();
    _mm_setcsr(_mm_getcsr() & ~0x3f);
    for (int i = count > 1 ? atoi(words[1]) : 7; i > 0; i--) {
        MPI(Barrier(MPI_COMM_WORLD));
        double start = cpu_ns();
        step();
        best = fmin(best, cpu_ns() - start);
    }
    int denormal = !!(_mm_getcsr() & _MM_EXCEPT_DENORM);
    MPI(Finalize());
    printf("%.0f %.17g %s\n", best, check(), denormal ? "denormal" : "-");
}

/* Relaxes the temperature along a rod. Each rank has one piece of it.
 *
 * It has two faults for docs/walk.md to find: `sweep` divides where it could multiply, and `checkpoint` takes fresh
 * pages from the kernel in every step. -DMULTIPLY mends the first.
 */
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>

enum { CELLS = 2048, SWEEPS = 400, STEPS = 100, COPIES = 64 };

static double heat[CELLS];

/* One sweep of Gauss-Seidel. `noipa` keeps the function apart, so that it has its own row in a profile. */
__attribute__((noipa)) void sweep(double *u, double diagonal) {
#ifdef MULTIPLY
    double inverse = 1 / diagonal;
    for (int cell = 1; cell < CELLS - 1; cell++)
        u[cell] = (1 + u[cell + 1] + u[cell - 1]) * inverse;
#else
    for (int cell = 1; cell < CELLS - 1; cell++)
        u[cell] = (1 + u[cell + 1] + u[cell - 1]) / diagonal;
#endif
}

/* Stands for code that packs its output into a new buffer. */
__attribute__((noipa)) void checkpoint(const double *u) {
    size_t bytes = COPIES * CELLS * sizeof(double);
    double *buffer = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED) {
        perror("relax: mmap");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int cell = 0; cell < COPIES * CELLS; cell++)
        buffer[cell] = u[cell % CELLS];
    munmap(buffer, bytes);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double hottest = 0;
    for (int step = 0; step < STEPS; step++) {
        for (int pass = 0; pass < SWEEPS; pass++)
            sweep(heat, 2.01);
        MPI_Allreduce(&heat[CELLS / 2], &hottest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        checkpoint(heat);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("temperature: %.4f\n", hottest);
    MPI_Finalize();
}

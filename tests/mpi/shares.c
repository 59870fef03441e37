/* Rank 0 computes in `much`. Rank 1 computes a tenth of that in `little`, or with an argument as much, and then waits. */
#include <mpi.h>

enum { CELLS = 4096, PASSES = 500, STEPS = 40 };

double cells[CELLS];

__attribute__((noinline)) void much(double divisor) {
    for (int cell = 0; cell < CELLS; cell++) cells[cell] = (cells[cell] + 1) / divisor;
}

__attribute__((noinline)) void little(double divisor) {
    for (int cell = 0; cell < CELLS; cell++) cells[cell] = (cells[cell] + 2) / divisor;
}

int main(int count, char **words) {
    int rank;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < STEPS; step++) {
        if (rank == 0 || count > 1) for (int pass = 0; pass < 10 * PASSES; pass++) much(count + 0.5);
        else for (int pass = 0; pass < PASSES; pass++) little(count + 0.5);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}

/* usage: calls COUNT
 * Makes about COUNT of the cheapest calls that still take the probe's longest paths, on one rank. Prints the
 * nanoseconds per call of the best of twenty stretches, and the resident memory in KiB. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    long rounds = atol(argv[1]) / 20 / 4, pages = 0;
    double value = 1, sum, best = 1e9;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    for (int stretch = 0; stretch < 20; stretch++) {
        double begin = MPI_Wtime();
        for (long round = 0; round < rounds; round++) {
            MPI_Irecv(&sum, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
            MPI_Send(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        }
        double each = 1e9 * (MPI_Wtime() - begin) / (4.0 * rounds);
        if (each < best) best = each;
    }
    FILE *memory = fopen("/proc/self/statm", "r");
    if (!memory || fscanf(memory, "%*s %ld", &pages) != 1) return 1;
    printf("%f %ld\n", best, pages * sysconf(_SC_PAGESIZE) / 1024);
    MPI_Finalize();
    return 0;
}

/* usage: polls spin|sleep|compute
 * Rank 0 sends late, five times. Meanwhile rank 1 only polls, or between its polls it sleeps or computes for a millisecond. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

static void compute(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {}
}

int main(int argc, char **argv) {
    int rank, value = 0, computes = !strcmp(argv[1], "compute"), sleeps = !strcmp(argv[1], "sleep");
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 5; round++) {
        if (rank == 1) MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            usleep(50000);
            MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        }
        for (int is_done = rank == 0; !is_done;) {
            if (computes) compute(0.001);
            if (sleeps) usleep(1000);
            MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
    return 0;
}

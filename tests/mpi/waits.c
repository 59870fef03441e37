/* Planted delays. In every second round rank 0 sends 20 ms late, and then comes 10 ms late to a reduction.
 * `waits die` kills rank 1 before the last round. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    double value[8] = {0}, sum;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* A sleep can overrun, so the program says how late it was. */
    double late[2] = {0, 0};
    for (int round = 0; round < 40; round++) {
        if (argc > 1 && rank == 1 && round == 39) raise(SIGKILL);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int step = 0; step < 2; step++) {
            if (rank == 0 && round % 2) {
                late[step] -= MPI_Wtime();
                usleep(step ? 10000 : 20000);
                late[step] += MPI_Wtime();
            }
            if (step) {
                MPI_Allreduce(value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            } else if (rank == 0) {
                MPI_Send(value, 8, MPI_DOUBLE, 1, 7, MPI_COMM_WORLD);
            } else if (round % 4 < 2) {
                MPI_Recv(value, 8, MPI_DOUBLE, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            } else {
                MPI_Irecv(value, 8, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
                MPI_Wait(&request, MPI_STATUS_IGNORE);
            }
        }
    }
    if (rank == 0) printf("%.0f %.0f\n", 1e9 * late[0], 1e9 * late[1]);
    MPI_Finalize();
    return 0;
}

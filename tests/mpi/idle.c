/* Does nothing between calls whose wrappers lie far apart in the probe. */
#include <mpi.h>

int main(int argc, char **argv) {
    int value = 0;
    MPI_Comm copy;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, copy);
    MPI_Probe(MPI_PROC_NULL, 0, copy, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, copy);
    return MPI_Finalize();
}

/* Another tool, as a library. It counts the receives, and with -DSTARTS it owns MPI from its loading to its end. */
#include <mpi.h>
#include <stdio.h>

static int receives;

int MPI_Recv(void *data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    receives++;
    PMPI_Barrier(MPI_COMM_SELF);
    return PMPI_Recv(data, count, type, source, tag, comm, status);
}

int MPI_Finalize(void) {
    int all;
    PMPI_Allreduce(&receives, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (receives) printf("the tool saw %d receives\n", all);
    return PMPI_Finalize();
}

#ifdef STARTS
__attribute__((constructor)) static void start(void) { MPI_Init(NULL, NULL); }

__attribute__((destructor)) static void end(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
#endif

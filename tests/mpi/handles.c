/* What only the order of calls tells apart, on two ranks: communicators with the same members, and sends that share a
 * handle. A message's tag is its size. */
#include <mpi.h>

enum { KINDS = 5, COPIES = 2 * KINDS };

int main(int argc, char **argv) {
    static char data[COPIES + 4][32];
    MPI_Comm copies[COPIES], alone, between;
    MPI_Request requests[COPIES];
    MPI_Group all;
    int rank, none = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &alone);
    MPI_Intercomm_create(alone, 0, MPI_COMM_WORLD, 1 - rank, 0, &between);
    for (MPI_Comm *made = copies; made < copies + COPIES; made += KINDS) {
        MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, made);
        MPI_Comm_idup(MPI_COMM_WORLD, made + 1, requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        MPI_Comm_create_group(MPI_COMM_WORLD, all, 0, made + 2);
        MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, &none, &none, 0, &none, &none, MPI_INFO_NULL, 0, made + 3);
        MPI_Intercomm_merge(between, rank, made + 4);
    }
    /* The ranks first use them in opposite orders. */
    for (int i = 0; i < COPIES; i++) {
        int copy = rank ? COPIES - 1 - i : i;
        if (rank == 0) MPI_Isend(data[copy], copy, MPI_CHAR, 1, copy, copies[copy], &requests[copy]);
        else MPI_Irecv(data[copy], 32, MPI_CHAR, 0, copy, copies[copy], &requests[copy]);
    }
    /* The odd ones first, and then the even ones through a copy of the handle. */
    for (int i = 1; i < COPIES; i += 2) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < COPIES; i += 2) {
        MPI_Request copy = requests[i];
        MPI_Wait(&copy, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}

/* Calls of every family on three ranks, each with an outcome that the program checks. It ends with the status 3. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

enum { MANY = 20 };

int main(int argc, char **argv) {
    int rank, flag, place, done, places[MANY], out[MANY] = {0}, in[3 * MANY], counts[3] = {1, 1, 1}, offsets[3] = {0, 1, 2};
    MPI_Request requests[2 * MANY];
    MPI_Status status;
    MPI_Comm world = MPI_COMM_WORLD, copy, reversed;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(world, &rank);
    int next = (rank + 1) % 3, before = (rank + 2) % 3;
    MPI_Comm_dup(world, &copy);
    MPI_Comm_split(world, 0, -rank, &reversed);

    /* Tag 1: twenty messages of 4 to 80 bytes around the ring. */
    for (int i = 0; i < MANY; i++) MPI_Isend(out, i + 1, MPI_INT, next, 1, world, &requests[i]);
    int room[MANY][MANY];
    for (int i = 0; i < MANY; i++) MPI_Irecv(room[i], MANY, MPI_INT, MPI_ANY_SOURCE, 1, world, &requests[MANY + i]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    MPI_Waitany(MANY, requests + MANY, &place, &status);
    assert(status.MPI_SOURCE == before);
    for (int left = MANY - 1; left > 0; left -= done) MPI_Testsome(MANY, requests + MANY, &done, places, MPI_STATUSES_IGNORE);

    /* Tag 2: a persistent pair, twice, on the copy. */
    MPI_Send_init(&rank, 1, MPI_INT, next, 2, copy, &requests[0]);
    MPI_Recv_init(in, 1, MPI_INT, before, 2, copy, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        for (flag = 0; !flag;) MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE);
        assert(in[0] == before);
    }
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);

    /* Tag 3: the other way around the ring, by ranks that are not the world's. */
    MPI_Sendrecv(&rank, 1, MPI_INT, (3 - rank) % 3, 3, in, 1, MPI_INT, (4 - rank) % 3, 3, reversed, MPI_STATUS_IGNORE);
    assert(in[0] == next);

    /* None of these is a message. */
    MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 4, in, 1, MPI_INT, MPI_PROC_NULL, 4, world, &status);
    MPI_Irecv(in, 1, MPI_INT, before, 4, world, requests);
    MPI_Cancel(requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    assert(MPI_Send(out, 1, MPI_INT, 99, 4, copy) != MPI_SUCCESS);

    in[rank] = rank;
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 1, MPI_INT, world);
    MPI_Gatherv(&rank, 1, MPI_INT, in, rank == 2 ? counts : NULL, rank == 2 ? offsets : NULL,
                rank == 2 ? MPI_INT : MPI_DATATYPE_NULL, 0, reversed);
    MPI_Ibcast(out, 2, MPI_INT, 1, world, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    if (rank == 0) printf("to standard output\n"), fprintf(stderr, "to standard error\n");
    MPI_Finalize();
    return 3;
}

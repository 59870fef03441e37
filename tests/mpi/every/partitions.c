/* Every partitioned call, where the library has them. Four partitions of two numbers go around the ring. */
#include "expect.h"

static void make_calls(void) {
#ifdef HAS_MPI_4
    int out[8] = {[7] = me}, in[8], list[1] = {3}, flag;
    MPI_Request requests[2];
    PLAIN(Psend_init, out, 4, 2, MPI_INT, next, 5, ring, MPI_INFO_NULL, &requests[0]);
    PLAIN(Precv_init, in, 4, 2, MPI_INT, before, 5, ring, MPI_INFO_NULL, &requests[1]);
    PLAIN(Startall, 2, requests);
    PLAIN(Pready, 0, requests[0]);
    PLAIN(Pready_range, 1, 2, requests[0]);
    PLAIN(Pready_list, 1, list, requests[0]);
    do MPI_Parrived(requests[1], 3, &flag); while (!flag);
    expect_plain("Parrived");
    PLAIN(Waitall, 2, requests, MPI_STATUSES_IGNORE);
    assert(in[7] == before);
#endif
}

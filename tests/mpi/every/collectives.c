/* Every collective: blocking, not, and persistent. Each rank's result is checked once for each way of wrapping. */
#include "expect.h"

enum { ROOT = 2 };

static int out[64], in[64];

/* MPICH 4.0 cannot start a persistent scatter twice. */
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40100000
enum { ROUNDS = 1 };
#else
enum { ROUNDS = 2 };
#endif

#ifdef HAS_MPI_4
#define PERSISTENT(set_up, name, immediate, root, sent, received, ...) do { \
    set_up(__VA_ARGS__, MPI_INFO_NULL, &request); \
    expect_plain(name); \
    for (int round = 0; round < ROUNDS; round++) { \
        MPI_Start(&request); \
        expect(immediate, root, sent, received); \
        PLAIN(Wait, &request, MPI_STATUS_IGNORE); \
    } \
    PLAIN(Request_free, &request); \
} while (0)
#else
#define PERSISTENT(...)
#endif

/* Makes all forms, which have the same details. */
#define EVERY_FORM(blocking, immediate, root, sent, received, ...) do { \
    MPI_Request request; \
    SIZED(blocking)(__VA_ARGS__); \
    expect(#blocking, root, sent, received); \
    SIZED(immediate)(__VA_ARGS__, &request); \
    expect(#immediate, root, sent, received); \
    PLAIN(Wait, &request, MPI_STATUS_IGNORE); \
    PERSISTENT(SIZED(blocking##_init), #blocking "_init", #immediate, root, sent, received, __VA_ARGS__); \
} while (0)

static void reductions(void) {
    const count_type shares[RANKS] = {1, 2, 4};
    EVERY_FORM(Reduce, Ireduce, ROOT, 12, me == ROOT ? 12 : 0, out, in, 3, MPI_INT, MPI_SUM, ROOT, ring);
    EVERY_FORM(Allreduce, Iallreduce, NO, 20, 20, out, in, 5, MPI_INT, MPI_SUM, ring);
    assert(in[4] == 1 + 2 + 3);
    EVERY_FORM(Allreduce, Iallreduce, NO, 8, 8, MPI_IN_PLACE, in, 2, MPI_INT, MPI_MAX, ring);
    EVERY_FORM(Scan, Iscan, NO, 8, 8, out, in, 2, MPI_INT, MPI_SUM, ring);
    EVERY_FORM(Exscan, Iexscan, NO, 8, me == 0 ? 0 : 8, out, in, 2, MPI_INT, MPI_SUM, ring);
    EVERY_FORM(Reduce_scatter_block, Ireduce_scatter_block, NO, 24, 8, out, in, 2, MPI_INT, MPI_SUM, ring);
    EVERY_FORM(Reduce_scatter, Ireduce_scatter, NO, 28, 4 * shares[me], out, in, shares, MPI_INT, MPI_SUM, ring);
}

/* Off the root, the root's arguments are such that reading them would crash. */
static void rooted(void) {
    const int is_root = me == ROOT;
    const count_type shares[RANKS] = {1, 2, 4}, *counts = is_root ? shares : NULL;
    const place_type offsets[RANKS] = {0, 1, 3}, *places = is_root ? offsets : NULL;
    const MPI_Datatype type = is_root ? MPI_INT : MPI_DATATYPE_NULL;
    EVERY_FORM(Bcast, Ibcast, ROOT, is_root ? 28 : 0, is_root ? 0 : 28, in, 7, MPI_INT, ROOT, ring);
    EVERY_FORM(Gather, Igather, ROOT, 8, is_root ? 24 : 0, out, 2, MPI_INT, in, 2, type, ROOT, ring);
    assert(!is_root || (in[0] == 1 && in[5] == 3));
    EVERY_FORM(Gather, Igather, ROOT, is_root ? 0 : 8, is_root ? 24 : 0, is_root ? MPI_IN_PLACE : out, 2, MPI_INT, in, 2, type, ROOT, ring);
    EVERY_FORM(Gatherv, Igatherv, ROOT, 4 * shares[me], is_root ? 28 : 0, out, shares[me], MPI_INT, in, counts, places, type, ROOT, ring);
    EVERY_FORM(Scatter, Iscatter, ROOT, is_root ? 36 : 0, 12, out, 3, type, in, 3, MPI_INT, ROOT, ring);
    EVERY_FORM(Scatter, Iscatter, ROOT, is_root ? 36 : 0, is_root ? 0 : 12, out, 3, type, is_root ? MPI_IN_PLACE : in, 3, MPI_INT, ROOT, ring);
    EVERY_FORM(Scatterv, Iscatterv, ROOT, is_root ? 28 : 0, 4 * shares[me], out, counts, places, type, in, shares[me], MPI_INT, ROOT, ring);
    assert(in[0] == ROOT + 1);
}

static void all_to_all(void) {
    const count_type shares[RANKS] = {1, 2, 4}, own[RANKS] = {shares[me], shares[me], shares[me]}, ones[RANKS] = {1, 1, 1};
    const place_type places[RANKS] = {0, 8, 16};
    const MPI_Datatype types[RANKS] = {MPI_CHAR, MPI_SHORT, MPI_DOUBLE}, own_types[RANKS] = {types[me], types[me], types[me]};
    const int type_bytes[RANKS] = {1, 2, 8};
    EVERY_FORM(Allgather, Iallgather, NO, 8, 24, out, 2, MPI_INT, in, 2, MPI_INT, ring);
    EVERY_FORM(Allgather, Iallgather, NO, 8, 24, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, ring);
    EVERY_FORM(Allgatherv, Iallgatherv, NO, 4 * shares[me], 28, out, shares[me], MPI_INT, in, shares, places, MPI_INT, ring);
    EVERY_FORM(Alltoall, Ialltoall, NO, 60, 60, out, 5, MPI_INT, in, 5, MPI_INT, ring);
    EVERY_FORM(Alltoallv, Ialltoallv, NO, 28, 12 * shares[me], out, shares, places, MPI_INT, in, own, places, MPI_INT, ring);
    assert(in[0] == 1 && in[16] == 3);
    EVERY_FORM(Alltoallv, Ialltoallv, NO, 12, 12, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, ones, places, MPI_INT, ring);
    EVERY_FORM(Alltoallw, Ialltoallw, NO, 11, 3 * type_bytes[me], out, ones, places, types, in, ones, places, own_types, ring);
}

static void make_calls(void) {
    MPI_Request request;
    for (int i = 0; i < 64; i++) out[i] = me + 1;
    barrier();
    MPI_Ibarrier(ring, &request);
    expect("Ibarrier", NO, 0, 0);
    PLAIN(Wait, &request, MPI_STATUS_IGNORE);
    PERSISTENT(MPI_Barrier_init, "Barrier_init", "Ibarrier", NO, 0, 0, ring);
    reductions();
    rooted();
    all_to_all();
}

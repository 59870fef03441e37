/* Every call that makes a communicator. A message through each shows that the trace knows its members. */
#include "expect.h"

static int tag;

/* From each member to the next, in a communicator that has all three ranks in any order. */
static void pass_around(MPI_Comm comm) {
    MPI_Group group, of_ring;
    int place, to_member, value = 0;
    MPI_Comm_rank(comm, &place);
    int to = (place + 1) % RANKS;
    MPI_Comm_group(comm, &group);
    MPI_Comm_group(ring, &of_ring);
    MPI_Group_translate_ranks(group, 1, &to, of_ring, &to_member);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, to, ++tag, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    expect("Sendrecv_replace", NO, 4, 4);
    expect_message(to_member, tag, 4);
}

#define MAKES(name, ...) (PLAIN(name, __VA_ARGS__, &made), pass_around(made))
#define MAKES_LATER(name, ...) \
    (PLAIN(name, __VA_ARGS__, &made, &request), PLAIN(Wait, &request, MPI_STATUS_IGNORE), pass_around(made))

static void make_calls(void) {
    const int size = RANKS, one = 1, index[RANKS] = {1, 2, 3}, edges[RANKS] = {1, 2, 0}, backwards[RANKS] = {2, 1, 0};
    MPI_Comm made, half, bridge;
    MPI_Group group, reversed;
    MPI_Request request;
    MPI_Comm_group(ring, &group);
    MPI_Group_incl(group, RANKS, backwards, &reversed);
    MAKES(Comm_dup, ring);
    MAKES(Comm_dup_with_info, ring, MPI_INFO_NULL);
    MAKES(Comm_split_type, ring, MPI_COMM_TYPE_SHARED, -me, MPI_INFO_NULL);
    MAKES(Comm_create, ring, reversed);
    MAKES(Comm_create_group, ring, reversed, 0);
    MAKES(Cart_create, ring, 1, &size, &one, 0);
    MPI_Comm grid = made;
    MAKES(Cart_sub, grid, &one);
    MAKES(Graph_create, ring, RANKS, index, edges, 0);
    MAKES(Dist_graph_create, ring, 1, &me, &one, &next, &one, MPI_INFO_NULL, 0);
    MAKES(Dist_graph_create_adjacent, ring, 1, &before, &one, 1, &next, &one, MPI_INFO_NULL, 0);
    PLAIN(Comm_split, ring, me == 0, 0, &half);
    PLAIN(Intercomm_create, half, 0, ring, me == 0 ? 1 : 0, 0, &bridge);
    MAKES(Intercomm_merge, bridge, me == 0);
    MAKES_LATER(Comm_idup, ring);
#ifdef HAS_MPI_4
    MAKES_LATER(Comm_idup_with_info, ring, MPI_INFO_NULL);
    MAKES(Comm_create_from_group, reversed, "reversed", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
#endif
    PLAIN(Comm_disconnect, &made);

    /* No other job is started. These are refused for their arguments, and are logged all the same. */
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    PLAIN(Comm_spawn, "none", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_NULL, &made, MPI_ERRCODES_IGNORE);
    PLAIN(Comm_spawn_multiple, 0, NULL, MPI_ARGVS_NULL, NULL, NULL, 0, MPI_COMM_NULL, &made, MPI_ERRCODES_IGNORE);
    PLAIN(Comm_join, -1, NULL);
    PLAIN(Comm_accept, "none", MPI_INFO_NULL, 0, MPI_COMM_NULL, &made);
    PLAIN(Comm_connect, "none", MPI_INFO_NULL, 0, MPI_COMM_NULL, &made);
#ifdef HAS_MPI_4
    MPI_Group own_half, other_half;
    MPI_Comm_group(half, &own_half);
    MPI_Group_difference(group, own_half, &other_half);
    PLAIN(Intercomm_create_from_groups, own_half, 0, other_half, 0, "halves", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
#endif
}

/* Every call for neighbours, windows and files. A trace has only their times, and each must still do its work. */
#include "expect.h"

static MPI_Request request;

#define WAITED(name, ...) (PLAIN_SIZED(name, __VA_ARGS__, &request), PLAIN(Wait, &request, MPI_STATUS_IGNORE))
#ifdef HAS_MPI_4
#define PERSISTENT(name, ...) \
    (PLAIN_SIZED(name, __VA_ARGS__, MPI_INFO_NULL, &request), PLAIN(Start, &request), PLAIN(Wait, &request, MPI_STATUS_IGNORE), \
     PLAIN(Request_free, &request))
#else
#define PERSISTENT(...) (void)0
#endif
#define EVERY_FORM(name, ...) \
    (PLAIN_SIZED(Neighbor_##name, __VA_ARGS__), WAITED(Ineighbor_##name, __VA_ARGS__), PERSISTENT(Neighbor_##name##_init, __VA_ARGS__))

static void neighbours(void) {
    const int one = 1;
    const count_type counts[1] = {1};
    const place_type places[1] = {0};
    const MPI_Aint offsets[1] = {0};
    const MPI_Datatype types[1] = {MPI_INT};
    int in[5];
    MPI_Comm graph;
    PLAIN(Dist_graph_create_adjacent, ring, 1, &before, &one, 1, &next, &one, MPI_INFO_NULL, 0, &graph);
    EVERY_FORM(allgather, &me, 1, MPI_INT, &in[0], 1, MPI_INT, graph);
    EVERY_FORM(alltoall, &me, 1, MPI_INT, &in[1], 1, MPI_INT, graph);
    EVERY_FORM(allgatherv, &me, 1, MPI_INT, &in[2], counts, places, MPI_INT, graph);
    EVERY_FORM(alltoallv, &me, counts, places, MPI_INT, &in[3], counts, places, MPI_INT, graph);
    EVERY_FORM(alltoallw, &me, counts, offsets, types, &in[4], counts, offsets, types, graph);
    for (int i = 0; i < 5; i++) assert(in[i] == before);
}

static MPI_Group group_of(int member) {
    MPI_Group all, own;
    MPI_Comm_group(ring, &all);
    MPI_Group_incl(all, 1, &member, &own);
    return own;
}

/* MPICH 4.0 misplaces a window whose size is no multiple of 16. */
enum { WINDOW_BYTES = 64 };

#define AT(place) next, place, 1, MPI_INT

static void accesses(MPI_Win window) {
    static int one = 1, got[6];
    PLAIN_SIZED(Get, &got[0], 1, MPI_INT, AT(0), window);
    WAITED(Rget, &got[1], 1, MPI_INT, AT(0), window);
    assert(got[1] == me);
    WAITED(Rput, &one, 1, MPI_INT, AT(1), window);
    PLAIN_SIZED(Accumulate, &one, 1, MPI_INT, AT(2), MPI_REPLACE, window);
    WAITED(Raccumulate, &one, 1, MPI_INT, AT(2), MPI_SUM, window);
    PLAIN_SIZED(Get_accumulate, &one, 1, MPI_INT, &got[2], 1, MPI_INT, AT(2), MPI_SUM, window);
    WAITED(Rget_accumulate, &one, 1, MPI_INT, &got[3], 1, MPI_INT, AT(2), MPI_SUM, window);
    PLAIN(Fetch_and_op, &one, &got[4], MPI_INT, next, 2, MPI_SUM, window);
    PLAIN(Compare_and_swap, &one, &me, &got[5], MPI_INT, next, 3, window);
    PLAIN(Win_flush, next, window);
    assert(got[4] == 4);
}

static void windows(void) {
    static int own;
    int *base;
    MPI_Win window;
    PLAIN_SIZED(Win_allocate, WINDOW_BYTES, sizeof *base, MPI_INFO_NULL, ring, &base, &window);
    PLAIN(Win_fence, 0, window);
    PLAIN_SIZED(Put, &me, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    PLAIN(Win_fence, MPI_MODE_NOSUCCEED, window);
    assert(*base == before);
    PLAIN(Win_post, group_of(before), 0, window);
    PLAIN(Win_start, group_of(next), 0, window);
    PLAIN(Win_complete, window);
    for (int flag = 0; !flag;) MPI_Win_test(window, &flag);
    expect_plain("Win_test");
    PLAIN(Win_post, group_of(before), 0, window);
    PLAIN(Win_start, group_of(next), 0, window);
    PLAIN(Win_complete, window);
    PLAIN(Win_wait, window);
    barrier();
    PLAIN(Win_lock, MPI_LOCK_SHARED, next, 0, window);
    PLAIN(Win_flush, next, window);
    PLAIN(Win_flush_local, next, window);
    PLAIN(Win_unlock, next, window);
    PLAIN(Win_lock_all, 0, window);
    accesses(window);
    /* It counts as a poll that has failed. */
    MPI_Win_sync(window);
    PLAIN(Win_flush_all, window);
    PLAIN(Win_flush_local_all, window);
    PLAIN(Win_unlock_all, window);
    PLAIN(Win_free, &window);

    PLAIN_SIZED(Win_allocate_shared, sizeof *base, sizeof *base, MPI_INFO_NULL, ring, &base, &window);
    PLAIN(Win_free, &window);
    PLAIN_SIZED(Win_create, &own, sizeof own, sizeof own, MPI_INFO_NULL, ring, &window);
    PLAIN(Win_free, &window);
    PLAIN(Win_create_dynamic, MPI_INFO_NULL, ring, &window);
    PLAIN(Win_free, &window);
}

#define VALUE &value, 1, MPI_INT, MPI_STATUS_IGNORE
#define READS(name, ...) (value = 0, PLAIN_SIZED(name, __VA_ARGS__), assert(value == WRITTEN))

#define PIECE &value, 1, MPI_INT
#define IN_TWO_STEPS(name, ...) (PLAIN_SIZED(name##_begin, __VA_ARGS__), PLAIN(name##_end, file, &value, MPI_STATUS_IGNORE))
#define OTHER_FORMS(verb) do { \
    WAITED(File_i##verb, file, PIECE); \
    WAITED(File_i##verb##_all, file, PIECE); \
    WAITED(File_i##verb##_at, file, me, PIECE); \
    WAITED(File_i##verb##_at_all, file, me, PIECE); \
    WAITED(File_i##verb##_shared, file, PIECE); \
    barrier(); \
    IN_TWO_STEPS(File_##verb##_all, file, PIECE); \
    IN_TWO_STEPS(File_##verb##_at_all, file, me, PIECE); \
    IN_TWO_STEPS(File_##verb##_ordered, file, PIECE); \
} while (0)

static void files(void) {
    enum { WRITTEN = 77 };
    int value = WRITTEN;
    MPI_File file;
    PLAIN(File_open, ring, "numbers", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    PLAIN(File_set_size, file, 0);
    PLAIN(File_set_view, file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    PLAIN_SIZED(File_write, file, VALUE);
    PLAIN_SIZED(File_write_all, file, VALUE);
    PLAIN_SIZED(File_write_at, file, me, VALUE);
    PLAIN_SIZED(File_write_at_all, file, me, VALUE);
    PLAIN_SIZED(File_write_shared, file, VALUE);
    barrier();
    PLAIN_SIZED(File_write_ordered, file, VALUE);
    OTHER_FORMS(write);
    PLAIN(File_sync, file);
    barrier();
    PLAIN(File_set_view, file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    barrier();
    READS(File_read, file, VALUE);
    READS(File_read_all, file, VALUE);
    READS(File_read_at, file, me, VALUE);
    READS(File_read_at_all, file, me, VALUE);
    READS(File_read_shared, file, VALUE);
    barrier();
    READS(File_read_ordered, file, VALUE);
    OTHER_FORMS(read);
    assert(value == WRITTEN);
    MPI_Info info;
    MPI_Info_create(&info);
    PLAIN(File_set_info, file, info);
    PLAIN(File_seek_shared, file, 0, MPI_SEEK_SET);
    PLAIN(File_set_atomicity, file, 0);
    PLAIN(File_preallocate, file, 0);
    PLAIN(File_close, &file);
}

static void make_calls(void) {
    neighbours();
    windows();
    files();
}

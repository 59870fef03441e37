/* Every call for neighbours, windows and files. A trace has only their times, and each must still do its work. */
#include "expect.h"

static void neighbours(void) {
    const int one = 1;
    const count_type counts[1] = {1};
    const place_type places[1] = {0};
    const MPI_Aint offsets[1] = {0};
    const MPI_Datatype types[1] = {MPI_INT};
    int in[5];
    MPI_Comm graph;
    PLAIN(Dist_graph_create_adjacent, ring, 1, &before, &one, 1, &next, &one, MPI_INFO_NULL, 0, &graph);
    PLAIN_SIZED(Neighbor_allgather, &me, 1, MPI_INT, &in[0], 1, MPI_INT, graph);
    PLAIN_SIZED(Neighbor_alltoall, &me, 1, MPI_INT, &in[1], 1, MPI_INT, graph);
    PLAIN_SIZED(Neighbor_allgatherv, &me, 1, MPI_INT, &in[2], counts, places, MPI_INT, graph);
    PLAIN_SIZED(Neighbor_alltoallv, &me, counts, places, MPI_INT, &in[3], counts, places, MPI_INT, graph);
    PLAIN_SIZED(Neighbor_alltoallw, &me, counts, offsets, types, &in[4], counts, offsets, types, graph);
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

static void windows(void) {
    static int own;
    int *base;
    MPI_Win window;
    PLAIN_SIZED(Win_allocate, WINDOW_BYTES, sizeof *base, MPI_INFO_NULL, ring, &base, &window);
    PLAIN(Win_fence, 0, window);
    MPI_Put(&me, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    PLAIN(Win_fence, MPI_MODE_NOSUCCEED, window);
    assert(*base == before);
    MPI_Win_post(group_of(before), 0, window);
    PLAIN(Win_start, group_of(next), 0, window);
    PLAIN(Win_complete, window);
    PLAIN(Win_wait, window);
    barrier();
    PLAIN(Win_lock, MPI_LOCK_SHARED, next, 0, window);
    PLAIN(Win_flush, next, window);
    PLAIN(Win_flush_local, next, window);
    PLAIN(Win_unlock, next, window);
    PLAIN(Win_lock_all, 0, window);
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
    PLAIN(File_close, &file);
}

static void make_calls(void) {
    neighbours();
    windows();
    files();
}

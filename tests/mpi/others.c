/* Calls that can wait and are no plain messages, on two ranks: Alltoallw, a neighbourhood, a window and a file. */
#include <mpi.h>

#define WORLD MPI_COMM_WORLD

int main(int argc, char **argv) {
    int rank, out[4], in[4], size = 2, wraps = 1;
    MPI_Comm ring;
    MPI_Win window;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    for (int i = 0; i < 4; i++) out[i] = rank;

    /* Rank 0 gets an int from each, and rank 1 two. */
    int counts[] = {1, 2}, rooms[] = {1 + rank, 1 + rank}, places[] = {0, 2 * sizeof(int)};
    MPI_Datatype types[] = {MPI_INT, MPI_INT};
    MPI_Alltoallw(out, counts, places, types, in, rooms, places, types, WORLD);
    int is_right = in[0] == 0 && in[2] == 1;

    MPI_Cart_create(WORLD, 1, &size, &wraps, 0, &ring);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, ring);
    is_right &= in[0] == 1 - rank;

    int *shown;
    /* In a window of one int, MPICH 4.0 often loses the value, with or without the probe. */
    MPI_Win_allocate(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &shown, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    is_right &= *shown == 1 - rank;
    MPI_Win_free(&window);

    MPI_File_open(WORLD, "written", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * sizeof(int), out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, rank * sizeof(int), in, 1, MPI_INT, MPI_STATUS_IGNORE);
    is_right &= in[0] == rank;
    MPI_File_close(&file);
    MPI_Finalize();
    return !is_right;
}

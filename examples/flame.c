/* A flame that flickers across a strip of tiles. It is small enough to read, and its steps differ in their work.
 *
 * usage: flame [TILES [STEPS]]
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 4096, SWEEPS = 8, REACTION_STEPS = 4, RAYS = 6, TAG = 0 };

/* Heat spreads within a tile. The functions on tiles are never inlined, so that their calls can be counted. */
__attribute__((noinline, noclone)) void diffuse_tile(double *heat) {
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int cell = 1; cell < CELLS - 1; cell++)
            heat[cell] = 0.5 * heat[cell] + 0.25 * (heat[cell - 1] + heat[cell + 1]);
}

/* A tile burns. */
__attribute__((noinline, noclone)) void react_tile(double *heat) {
    for (int step = 0; step < REACTION_STEPS; step++)
        for (int cell = 0; cell < CELLS; cell++)
            heat[cell] = 0.9 * heat[cell] + exp(-1.0 / (1.0 + heat[cell])) * log(2.0 + heat[cell]);
}

/* A tile loses heat as light. */
__attribute__((noinline, noclone)) void radiate_tile(double *heat) {
    for (int ray = 0; ray < RAYS; ray++)
        for (int cell = 0; cell < CELLS; cell++)
            heat[cell] -= 1e-4 * pow(heat[cell], 1.5);
}

/* So many of the tiles, from one to all, in a wave of this period. */
static int some(int tiles, int step, int period) {
    double wave = 0.5 + 0.5 * sin(2 * M_PI * step / period);
    return 1 + (int)(wave * (tiles - 1));
}

/* Works on the tiles that are warm, and passes the heat of the last cell on to the next rank. */
static void advance(double *heat, int tiles, int step, int rank, int ranks) {
    double inflow;
    MPI_Request request;
    MPI_Irecv(&inflow, 1, MPI_DOUBLE, (rank + ranks - 1) % ranks, TAG, MPI_COMM_WORLD, &request);
    int warm = some(tiles, step, 17);
    int burning = some(warm, step + 5 * rank, 7);
    int glowing = some(warm, step, 11);
    for (int tile = 0; tile < warm; tile++)
        diffuse_tile(&heat[tile * CELLS]);
    for (int tile = 0; tile < burning; tile++)
        react_tile(&heat[tile * CELLS]);
    for (int tile = 0; tile < glowing; tile++)
        radiate_tile(&heat[tile * CELLS]);
    MPI_Send(&heat[tiles * CELLS - 1], 1, MPI_DOUBLE, (rank + 1) % ranks, TAG, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    heat[0] = inflow;
}

/* Of all ranks. */
static double total_heat(const double *heat, int tiles) {
    double total = 0;
    for (int cell = 0; cell < tiles * CELLS; cell++)
        total += heat[cell];
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return total;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int tiles = argc > 1 ? atoi(argv[1]) : 24;
    int steps = argc > 2 ? atoi(argv[2]) : 200;
    double *heat = tiles > 0 ? calloc((size_t)tiles * CELLS, sizeof(double)) : NULL;
    if (!heat) {
        fprintf(stderr, "flame: cannot make %d tiles\n", tiles);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    double total = 0;
    for (int step = 0; step < steps; step++) {
        advance(heat, tiles, step, rank, ranks);
        total = total_heat(heat, tiles);
    }
    if (rank == 0)
        printf("heat after %d steps: %.6g\n", steps, total);
    free(heat);
    MPI_Finalize();
}

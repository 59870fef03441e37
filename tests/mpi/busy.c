/* Makes the same calls in every run, in a time that is another in each, as on a busy machine.
 * With an argument, it also works on another number of items in each run. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noipa)) static void step(void) {}
__attribute__((noipa)) static void kernel(void) {}
__attribute__((noipa)) static void item(void) {
    for (volatile int turns = 20000; turns > 0; turns--) {}
}

/* Without items it takes so long that the breakpoints do not slow it. */
static void be_held_up(int has_items) {
    double end = MPI_Wtime() + (has_items ? 0 : 1e-6 * (200 + rand() % 4000));
    for (volatile int turns = 20000 + rand() % 400000; turns > 0; turns--) {}
    while (MPI_Wtime() < end) {}
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    srand(getpid());
    for (int turn = 0; turn < 200; turn++) {
        step();
        if (turn % 10 == 0) step();
        for (int items = argc > 1 ? 1 + rand() % 100 : 0; items > 0; items--) item();
        be_held_up(argc > 1);
        MPI_Barrier(MPI_COMM_WORLD);
        /* Here the anchor reads 0. */
        kernel();
        be_held_up(argc > 1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}

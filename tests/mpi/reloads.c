/* Calls a function 1,000 times, and in the same burst swaps the library late.so for other.so. */
#include <dlfcn.h>
#include <mpi.h>

__attribute__((noipa)) void hot(void) { __asm__ volatile("nop"); }

int main(int argc, char **argv) {
    void *library = dlopen("./late.so", RTLD_NOW);
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 1000; i++) hot();
    dlclose(library);
    dlopen("./other.so", RTLD_NOW);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}

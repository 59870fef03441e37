/* Touches 10, 20, 30 and 40 new pages, in a burst each. With -DOWN_PAPI it counts with PAPI itself, and shuts PAPI down halfway.
 * With -DWARMS it takes 40 steps, in which it touches three times as many once the file `warm` is there. With -DMUTES it
 * turns its thread's counters off halfway. */
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>
#ifdef OWN_PAPI
#include <papi.h>
#endif

__attribute__((noipa)) static void touch(volatile char *memory) { *memory = 1; }

int main(int argc, char **argv) {
    const long page = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, 30000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, 30000 * page, MADV_NOHUGEPAGE);
    MPI_Init(&argc, &argv);
#ifdef OWN_PAPI
    int set = PAPI_NULL, was_started = PAPI_is_initialized();
    long long faults;
    PAPI_library_init(PAPI_VER_CURRENT);
    PAPI_create_eventset(&set);
    PAPI_add_named_event(set, "PAPI_BR_MSP");
    printf("%d %s\n", was_started, PAPI_strerror(PAPI_start(set)));
#endif
    MPI_Barrier(MPI_COMM_SELF);
    int steps = 4, pages = 10;
#ifdef WARMS
    steps = 40;
    pages = access("warm", F_OK) ? 10 : 30;
    fclose(fopen("warm", "w"));
#endif
    for (int step = 1; step <= steps; step++) {
        for (int i = 0; i < pages * step; i++, memory += page) touch(memory);
        MPI_Barrier(MPI_COMM_WORLD);
#ifdef MUTES
        if (step == 2) prctl(PR_TASK_PERF_EVENTS_DISABLE);
#endif
#ifdef OWN_PAPI
        if (step == 2) printf("%s\n", PAPI_strerror(PAPI_stop(set, &faults))), PAPI_shutdown();
        MPI_Barrier(MPI_COMM_SELF);
#endif
    }
    return MPI_Finalize();
}

/* usage: fickle HOW
 * Does something else in a later run than in the first, for a reason that is no outcome of MPI. Rank 0 adds a byte to
 * the file `runs` in each. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) static void one(void) {}
__attribute__((noipa)) static void two(void) {}
__attribute__((noipa)) static void never(void) {}

static void *spin(void *unused) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {}
    return unused;
}

#ifdef OWN_WRAPPERS
int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm all) { return PMPI_Bcast(data, count, type, root, all); }
#endif

static int number_of_run(void) {
    FILE *file = fopen("runs", "a");
    fputc('.', file);
    int number = (int)ftell(file);
    fclose(file);
    return number;
}

int main(int argc, char **argv) {
    struct timespec early, deadline;
    struct timeval day;
    int rank, run = 0, calls = 1;
    MPI_Comm other;
    pthread_t thread;
    clock_gettime(CLOCK_REALTIME, &early);
    MPI_Init(&argc, &argv);
#define IS(how) !strcmp(argv[1], how)
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    if (rank == 0) run = number_of_run();
    if (rank == 0 && IS("reads") && scanf("%d", &calls) != 1) calls = 0;
    MPI_Bcast(&run, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (IS("clocks")) {
        /* A child's reading is not the rank's. */
        if (!fork()) _exit(!time(NULL));
        wait(NULL);
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec++;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
        gettimeofday(&day, NULL);
        calls = 1 + (int)((early.tv_nsec / 1000 + day.tv_usec + time(NULL) + (long)(MPI_Wtime() * 1e6)) % 997);
        for (int i = 0; i < calls; i++) MPI_Barrier(MPI_COMM_SELF);
    }
    for (int i = 0; i < calls; i++) one(), two();
    if (argc > 9) never();
    if (IS("threads") && rank == 0 && !pthread_create(&thread, NULL, spin, NULL)) pthread_join(thread, NULL);
    if (IS("leaves") && run > 1 && rank == 1) MPI_Barrier(MPI_COMM_SELF);
    if (IS("sleeps") && run == 2) sleep(600);
    /* The same calls, on communicators that never meet. */
    if (rank == 0) MPI_Ssend(&run, 1, MPI_INT, 1, 0, IS("deadlocks") && run == 2 ? other : MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&calls, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (IS("dies") && run == 1) raise(SIGKILL);
    MPI_Finalize();
    return IS("fails") && run == 2 ? 5 : 0;
}

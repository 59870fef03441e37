/* usage: races PATTERN [TASKS]
 * Workers answer at random times, and rank 0 takes their answers in the way that PATTERN names. All work depends on
 * the order so far, so free runs have no bursts in common.
 *
 * A burst that calls `unit` n times calls `first` to `fifth` n % 7, 11, 13, 17 and 19 times. `idle` is called once for
 * each failed poll. With -DSDE, PAPI has the same counts as sde:::races::NAME. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef SDE
#include <sde_lib.h>
#endif

enum { MAX_RANKS = 16, TASK, ANSWER, NO_MORE = -1 };
#define WORLD MPI_COMM_WORLD
#define COUNTED(name) \
    static long long name##_calls; \
    __attribute__((noipa)) static void name(void) { name##_calls++; }
COUNTED(unit) COUNTED(first) COUNTED(second) COUNTED(third) COUNTED(fourth) COUNTED(fifth) COUNTED(idle)

static const char *pattern;
static int ranks, answers[MAX_RANKS];
static MPI_Request requests[MAX_RANKS];
static unsigned history = 1;

static int is(const char *name) { return !strcmp(pattern, name); }

static void repeat(void (*function)(void), int times) { while (times--) function(); }

static void work(int news) {
    history = history * 1103515245u + 12345u + (unsigned)news;
    int n = 1 + (history >> 16) % 150;
    repeat(unit, n);
    repeat(first, n % 7);
    repeat(second, n % 11);
    repeat(third, n % 13);
    repeat(fourth, n % 17);
    repeat(fifth, n % 19);
}

static void pause_after_poll(void) {
    idle();
    usleep(100);
}

static int takes_by_request(void) { return is("testany") || is("waitany") || is("waitsome") || is("testsome"); }

static void give(int worker, int task) {
    MPI_Send(&task, 1, MPI_INT, worker, TASK, WORLD);
    if (task != NO_MORE && takes_by_request()) MPI_Irecv(&answers[worker], 1, MPI_INT, worker, ANSWER, WORLD, &requests[worker]);
}

/* Posts and cancels receives until one has come too far to be cancelled. */
static void take_by_cancelling(MPI_Status *status) {
    for (int is_cancelled = 1; is_cancelled;) {
        if (is("cancel")) MPI_Irecv(answers, 1, MPI_INT, MPI_ANY_SOURCE, ANSWER, WORLD, requests);
        else MPI_Start(requests);
        usleep(200);
        int flag;
        MPI_Iprobe(MPI_ANY_SOURCE, TASK, WORLD, &flag, MPI_STATUS_IGNORE);
        idle();
        MPI_Cancel(requests);
        MPI_Wait(requests, status);
        MPI_Test_cancelled(status, &is_cancelled);
        if (is_cancelled) work(0);
    }
}

/* Gives the number of workers that have answered, and who they are. */
static int take(int workers[]) {
    MPI_Status status;
    MPI_Message message;
    int flag = 0, count = 1;
    if (is("workers")) {
        MPI_Recv(answers, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    } else if (is("iprobe")) {
        while (MPI_Iprobe(MPI_ANY_SOURCE, ANSWER, WORLD, &flag, &status), !flag) pause_after_poll();
        MPI_Recv(answers, 1, MPI_INT, status.MPI_SOURCE, ANSWER, WORLD, &status);
    } else if (is("improbe")) {
        while (MPI_Improbe(MPI_ANY_SOURCE, ANSWER, WORLD, &flag, &message, &status), !flag) pause_after_poll();
        MPI_Mrecv(answers, 1, MPI_INT, &message, &status);
    } else if (is("test")) {
        MPI_Irecv(answers, 1, MPI_INT, MPI_ANY_SOURCE, ANSWER, WORLD, requests);
        while (MPI_Request_get_status(requests[0], &flag, &status), !flag) pause_after_poll();
        while (MPI_Test(requests, &flag, &status), !flag) pause_after_poll();
    } else if (is("cancel") || is("persistent")) {
        take_by_cancelling(&status);
    } else if (is("waitany")) {
        MPI_Waitany(ranks, requests, workers, &status);
    } else if (is("testany")) {
        while (MPI_Testany(ranks, requests, workers, &flag, &status), !flag) pause_after_poll();
    } else if (is("waitsome")) {
        MPI_Waitsome(ranks, requests, &count, workers, MPI_STATUSES_IGNORE);
    } else if (is("testsome")) {
        while (MPI_Testsome(ranks, requests, &count, workers, MPI_STATUSES_IGNORE), !count) pause_after_poll();
    } else {
        MPI_Abort(WORLD, 2);
    }
    if (!takes_by_request()) workers[0] = status.MPI_SOURCE;
    return count;
}

static void lead(int tasks) {
    int given = 0, workers[MAX_RANKS];
    for (int i = 0; i < ranks; i++) requests[i] = MPI_REQUEST_NULL;
    if (is("persistent")) MPI_Recv_init(answers, 1, MPI_INT, MPI_ANY_SOURCE, ANSWER, WORLD, requests);
    for (int worker = 1; worker < ranks; worker++) give(worker, given++);
    for (int busy = ranks - 1; busy;) {
        int count = take(workers);
        for (int i = 0; i < count; i++) {
            work(workers[i]);
            busy -= given == tasks;
            give(workers[i], given < tasks ? given++ : NO_MORE);
        }
    }
    if (is("persistent")) MPI_Request_free(requests);
    printf("history %u\n", history);
}

static void serve(void) {
    srand((unsigned)getpid());
    for (int task; MPI_Recv(&task, 1, MPI_INT, 0, TASK, WORLD, MPI_STATUS_IGNORE), task != NO_MORE;) {
        work(task);
        usleep(rand() % 3000);
        MPI_Send(&task, 1, MPI_INT, 0, ANSWER, WORLD);
    }
}

int main(int argc, char **argv) {
    int rank;
#ifdef SDE
    papi_handle_t library = papi_sde_init("races");
#define EXPORT(name) papi_sde_register_counter(library, #name, PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long, &name##_calls);
    EXPORT(unit) EXPORT(first) EXPORT(second) EXPORT(third) EXPORT(fourth) EXPORT(fifth) EXPORT(idle)
#endif
    MPI_Init(&argc, &argv);
    pattern = argv[1];
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (rank == 0) lead(argc > 2 ? atoi(argv[2]) : 40);
    else serve();
    return MPI_Finalize();
}

/* usage: odd HOW, on two ranks
 * Uses MPI in ways that are legal and rare. Rank 0 is late by a tenth of a second wherever it calls `be_late`. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define IS(how) !strcmp(argv[1], how)
#define WORLD MPI_COMM_WORLD
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define HAS_MPI_4
#endif

static int me, data[100];

static void be_late(void) { if (me == 0) usleep(100000); }

static void pass(int count, MPI_Comm comm) {
    if (me == 0) MPI_Send(data, count, MPI_INT, 1, 0, comm);
    else MPI_Recv(data, 100, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
}

/* Each way to complete a receive meets a message that is too long. A last one fits. */
static void truncate_all(void) {
    MPI_Request request;
    MPI_Status status;
    int errors = 0, flag = 0, place;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int way = 0; way < 5; way++) {
        if (me == 0) MPI_Send(data, 2 + way, MPI_INT, 1, 0, WORLD);
        if (me == 0) continue;
        if (way > 0) MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, &request);
        if (way == 0) errors += !!MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, &status);
        if (way == 1) errors += !!MPI_Wait(&request, &status);
        if (way == 2) errors += !!MPI_Waitall(1, &request, &status);
        if (way == 3) errors += !!MPI_Waitsome(1, &request, &flag, &place, &status);
        if (way == 4) for (flag = 0; !flag;) errors += !!MPI_Test(&request, &flag, &status);
    }
    pass(7, WORLD);
    if (me == 1) printf("%d errors\n", errors);
}

/* The ranks start to copy two communicators in opposite orders. */
static void copy_crosswise(void) {
    MPI_Comm parents[2], copies[2];
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) MPI_Comm_dup(WORLD, &parents[i]);
    for (int i = 0; i < 2; i++) MPI_Comm_idup(parents[i ^ me], &copies[i ^ me], &requests[i]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2; i++) pass(1 + i, copies[i]);
}

static int at_finalize(MPI_Comm comm, int key, void *value, void *state) {
    pass(3, WORLD);
    return MPI_SUCCESS;
}

static void cancel_persistent(void) {
    MPI_Request request;
    MPI_Status status;
    int flag;
    MPI_Recv_init(data, 1, MPI_INT, me, 7, WORLD, &request);
    for (int is_late = 0; is_late < 2; is_late++) {
        MPI_Start(&request);
        if (is_late) MPI_Send(data + 1, 1, MPI_INT, me, 7, WORLD);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &flag);
        if (me == 0) printf("%d %d\n", flag, flag ? 0 : status.MPI_TAG);
    }
    MPI_Request_free(&request);
}

/* Rank 1 does nothing but watch a value in its window. */
static void watch_window(void) {
    volatile int *value, one = 1;
    MPI_Win window;
    MPI_Win_allocate(64, sizeof one, MPI_INFO_NULL, WORLD, &value, &window);
    *value = 0;
    MPI_Win_lock_all(0, window);
    MPI_Barrier(WORLD);
    be_late();
    if (me == 0) MPI_Accumulate((int *)&one, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, window), MPI_Win_flush(1, window);
    while (me == 1 && !*value) MPI_Win_sync(window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

/* All threads leave the log of a replay at once, because their tags depend on the process. */
static void *use_own_tag(void *gate) {
    int tag = getpid() % 30000, value;
    pthread_barrier_wait(gate);
    MPI_Sendrecv(data, 1, MPI_INT, 0, tag, &value, 1, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return NULL;
}

static void leave_together(void) {
    pthread_t threads[8];
    pthread_barrier_t gate;
    pthread_barrier_init(&gate, NULL, 8);
    for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, use_own_tag, &gate);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
}

#ifdef HAS_MPI_4
static int use_sessions(void) {
    MPI_Session sessions[2];
    MPI_Group group;
    MPI_Comm all;
    for (int i = 0; i < 2; i++) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &sessions[i]);
    MPI_Session_finalize(&sessions[0]);
    MPI_Group_from_session_pset(sessions[1], "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Comm_rank(all, &me);
    pass(5, all);
    MPI_Comm_free(&all);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&sessions[1]);
}

static void reduce_persistently(void) {
    MPI_Request request;
    MPI_Allreduce_init(data, data + 1, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 3; round++) {
        be_late();
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}
#endif

int main(int argc, char **argv) {
    int level, key;
#ifdef HAS_MPI_4
    if (IS("sessions")) return use_sessions();
#endif
    MPI_Init_thread(&argc, &argv, IS("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(WORLD, &me);
    if (IS("truncates")) truncate_all();
    if (IS("copies")) copy_crosswise();
    if (IS("cancels")) cancel_persistent();
    if (IS("watches")) watch_window();
    if (IS("threads")) leave_together();
    if (IS("closes")) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL), MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
#ifdef HAS_MPI_4
    if (IS("persists")) reduce_persistently();
#endif
    return MPI_Finalize();
}

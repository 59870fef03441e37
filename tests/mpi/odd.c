/* usage: odd HOW, on two ranks
 * Uses MPI in ways that are legal and rare. Rank 0 is late by 0.3 s wherever it calls `be_late`. */
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define IS(how) !strcmp(argv[1], how)
#define WORLD MPI_COMM_WORLD
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define HAS_MPI_4
#endif

static int me, data[100];

static void be_late(void) { if (me == 0) usleep(300000); }

/* Whether this rank has run in this folder before. */
static int is_later_run(void) { return mkdir((char[]){'0' + me, 0}, 0700) != 0; }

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

/* One thread polls for a receive that another cancels. */
enum { CANCELS = 5000 };
static MPI_Request cancelled;
static pthread_barrier_t turn;

static void *poll_until_cancelled(void *unused) {
    for (int round = 0; round < CANCELS; round++) {
        pthread_barrier_wait(&turn);
        MPI_Request own = cancelled;
        pthread_barrier_wait(&turn);
        for (int flag = 0; !flag;) MPI_Test(&own, &flag, MPI_STATUS_IGNORE);
        pthread_barrier_wait(&turn);
    }
    return unused;
}

static void cancel_for_other_thread(void) {
    pthread_t poller;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&poller, NULL, poll_until_cancelled, NULL);
    for (int round = 0; round < CANCELS; round++) {
        MPI_Irecv(data, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &cancelled);
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
        MPI_Cancel(&cancelled);
        pthread_barrier_wait(&turn);
    }
    pthread_join(poller, NULL);
}

/* In later runs rank 0 has no room for its log, while it receives from any source with a persistent request. */
static void outgrow_the_log(void) {
    enum { MESSAGES = 3000, LOG_BYTES = 65536 };
    MPI_Request request;
    int wrong = 0;
    if (is_later_run() && me == 0) setrlimit(RLIMIT_FSIZE, &(struct rlimit){LOG_BYTES, LOG_BYTES});
    MPI_Recv_init(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &request);
    for (int value = 0; value < MESSAGES; value++) {
        MPI_Start(&request);
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        wrong += data[0] != value;
    }
    printf("%d wrong\n", wrong);
}

static jmp_buf before_error;
static void jump_back(MPI_Comm *comm, int *error, ...) { longjmp(before_error, 1); }

static void escape_from_error(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_back, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(before_error)) MPI_Send(data, 1, MPI_INT, 99, 0, WORLD);
}

/* The first message is too long, and the second is late. */
static void test_all_with_error(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int flag = 0, error = 0;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (me == 0) MPI_Send(data, 2, MPI_INT, 1, 0, WORLD);
    be_late();
    if (me == 0) return (void)MPI_Send(data, 1, MPI_INT, 1, 1, WORLD);
    for (int tag = 0; tag < 2; tag++) MPI_Irecv(data + tag, 1, MPI_INT, 0, tag, WORLD, &requests[tag]);
    while (!flag && !error) error = MPI_Testall(2, requests, &flag, statuses);
    printf("%d\n", flag);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

/* In later runs the message takes another communicator, which a replay does not see before it waits for ever. */
static void stall_in_replay(void) {
    MPI_Comm copies[2];
    MPI_Request requests[2];
    int place;
    for (int i = 0; i < 2; i++) MPI_Comm_dup(WORLD, &copies[i]);
    if (me == 1) return (void)MPI_Send(data, 1, MPI_INT, 0, 0, copies[is_later_run()]);
    for (int i = 0; i < 2; i++) MPI_Irecv(data + i, 1, MPI_INT, 1, 0, copies[i], &requests[i]);
    MPI_Waitany(2, requests, &place, MPI_STATUS_IGNORE);
    MPI_Cancel(&requests[!place]);
    MPI_Wait(&requests[!place], MPI_STATUS_IGNORE);
}

#ifdef HAS_MPI_4
static void *open_and_close_session(void *gate) {
    MPI_Session session;
    if (gate) pthread_barrier_wait(gate);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    if (gate) pthread_barrier_wait(gate);
    MPI_Session_finalize(&session);
    return NULL;
}

static int open_sessions_together(void) {
    pthread_t other;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&other, NULL, open_and_close_session, &turn);
    open_and_close_session(&turn);
    return pthread_join(other, NULL);
}

/* Rank 0 starts the first of two late, and after the second. */
static void start_crosswise(void) {
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) MPI_Allreduce_init(data + i, data + 2 + i, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]);
    MPI_Start(&requests[!me]);
    be_late();
    MPI_Start(&requests[me]);
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPI_Request_free(&requests[i]);
}

/* On three ranks. Rank 1 is the first to send in the first run, and rank 2 in later ones. */
static void exchange_with_any(void) {
    MPI_Request request;
    if (me == 0) {
        for (int i = 0; i < 2; i++) {
            MPI_Isendrecv(data, 1, MPI_INT, 1 + i, 0, data + 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            printf("%d\n", data[1]);
        }
        return;
    }
    if (me == 2 - is_later_run()) usleep(300000);
    MPI_Send(&me, 1, MPI_INT, 0, 0, WORLD);
    MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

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
    if (IS("joint-sessions")) return open_sessions_together();
    if (IS("stalls-after-session")) open_and_close_session(NULL);
#endif
    MPI_Init_thread(&argc, &argv, IS("threads") || IS("cancels-across") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(WORLD, &me);
    if (IS("truncates")) truncate_all();
    if (IS("copies")) copy_crosswise();
    if (IS("cancels")) cancel_persistent();
    if (IS("watches")) watch_window();
    if (IS("threads")) leave_together();
    if (IS("cancels-across")) cancel_for_other_thread();
    if (IS("outgrows")) outgrow_the_log();
    if (IS("escapes")) escape_from_error();
    if (IS("tests-all")) test_all_with_error();
    if (IS("stalls-after-session")) stall_in_replay();
    if (IS("closes")) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL), MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
#ifdef HAS_MPI_4
    if (IS("persists")) reduce_persistently();
    if (IS("starts-crosswise")) start_crosswise();
    if (IS("exchanges")) exchange_with_any();
#endif
    return MPI_Finalize();
}

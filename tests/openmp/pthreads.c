/* Threads of other kinds than OpenMP's, chosen by the argument. With -DWITH_MPI the work lies between MPI_Init and MPI_Finalize.
 *
 *   rounds  In each of 5 rounds, 3 threads start in an order that changes from run to run. The n-th calls `first` n times.
 *   pool    A thread is there from before the work until after it. It sleeps but for 7 calls, and another only sleeps.
 *   helper  A thread works and is joined. Then the first is held up, as by a slow disk.
 *   turns   Pairs of detached threads work, one pair after another.
 *   tiny    A thread with a tiny stack does all the work.
 *   child   Another process does all the work.
 *   orphan  The same, and nobody waits for its end.
 *   many    100 threads are alive while the program opens as many files as it may, and prints how many those are. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { NAP_MICROSECONDS = 20000, LONG_WORK_NS = 100000000, MANY = 100 };

__attribute__((noinline)) void first(void) { __asm__ volatile(""); }
__attribute__((noinline)) void second(void) { __asm__ volatile("nop"); }

static sem_t has_job, is_done, never;

static void *call(void *times) {
    usleep((unsigned)(getpid() + (long)times) % 3 * NAP_MICROSECONDS);
    for (long i = 0; i < (long)times; i++) first(), second();
    return NULL;
}

static int call_from_c11(void *times) { return call(times) != NULL; }

static void *serve(void *jobs) {
    for (;;) {
        sem_wait(jobs);
        call((void *)7);
        sem_post(&is_done);
    }
}

static void *work_long(void *unused) {
    for (struct timespec used = {0}; used.tv_nsec < LONG_WORK_NS;) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return unused;
}

static void *stay(void *unused) {
    sem_post(&is_done);
    sem_wait(&never);
    return unused;
}

static void rounds(void) {
    for (int round = 0; round < 5; round++) {
        pthread_t one, two;
        thrd_t three;
        pthread_create(&one, NULL, call, (void *)1);
        pthread_create(&two, NULL, call, (void *)2);
        thrd_create(&three, call_from_c11, (void *)3);
        pthread_join(one, NULL);
        pthread_join(two, NULL);
        thrd_join(three, NULL);
    }
}

static void tiny(void) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    pthread_create(&thread, &small, work_long, NULL);
    pthread_join(thread, NULL);
}

static void child(void) {
    if (!fork()) _exit(work_long(NULL) != NULL);
    wait(NULL);
}

static void orphan(void) {
    int ends[2];
    char none;
    if (pipe(ends) || !fork()) _exit(work_long(NULL) != NULL);
    close(ends[1]);
    if (read(ends[0], &none, 1)) _exit(1);
}

static void helper(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work_long, NULL);
    pthread_join(thread, NULL);
    usleep(10 * NAP_MICROSECONDS);
}

static void *work_and_tell(void *unused) {
    work_long(unused);
    sem_post(&is_done);
    return unused;
}

static void turns(void) {
    pthread_t thread;
    for (int turn = 0; turn < 3; turn++) {
        for (int i = 0; i < 2; i++) pthread_create(&thread, NULL, work_and_tell, NULL), pthread_detach(thread);
        sem_wait(&is_done), sem_wait(&is_done);
        usleep(NAP_MICROSECONDS);
    }
}

static void many(void) {
    pthread_t thread;
    int opened = 0;
    for (int i = 0; i < MANY; i++) pthread_create(&thread, NULL, stay, NULL), sem_wait(&is_done);
    const int lowest = open("/dev/null", O_RDONLY);
    int files[4096];
    while (opened < 4096 && (files[opened] = dup(lowest)) >= 0) opened++;
    for (int i = 0; i < opened; i++) close(files[i]);
    printf("%d\n", opened);
}

int main(int count, char **arguments) {
    const char *mode = arguments[count - 1];
    pthread_t thread;
    sem_init(&has_job, 0, 0), sem_init(&is_done, 0, 0), sem_init(&never, 0, 0);
    if (!strcmp(mode, "pool")) pthread_create(&thread, NULL, serve, &has_job), pthread_create(&thread, NULL, serve, &never);
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
#endif
    if (!strcmp(mode, "pool")) work_long(NULL), sem_post(&has_job), sem_wait(&is_done);
    if (!strcmp(mode, "rounds")) rounds();
    if (!strcmp(mode, "tiny")) tiny();
    if (!strcmp(mode, "child")) child();
    if (!strcmp(mode, "orphan")) orphan();
    if (!strcmp(mode, "helper")) helper();
    if (!strcmp(mode, "turns")) turns();
    if (!strcmp(mode, "many")) many();
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}

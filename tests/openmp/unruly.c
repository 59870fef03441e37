/* What a program may do while it is sampled. The first argument says which.
 *
 *   cancel    A thread has a cancellation pending at a new site, when its samples in the kernel's library are logged.
 *   exit      A handler ends the program while a long burst's samples are logged, so many microseconds after its end.
 *   close     Closes all files, and then runs `first` and `second` for longer than a ring lasts.
 *   deafen    Keeps the probe's thread from being woken, so that samples are lost.
 *   alone     Prints whether the process has a single thread for `unshare`, and then runs as with `close`.
 *   phases    One burst, in which `toucher` makes every page fault before `first` runs.
 *   kernel    Bursts in which `first` has nearly all samples, and little of the time.
 *   read      Opens a file, which the probe notes.
 *   chdir     Opens ./first.so, leaves the directory, and runs its `second`.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SPINS = 1000000, PAGES = 20000, PAGE_BYTES = 4096, MAX_FILE = 1100, DEADLINE_S = 120 };
static volatile double sink;

static double seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static inline __attribute__((always_inline)) void spin(double length) {
    for (const double end = seconds() + length; seconds() < end;) {
        double x = 1;
        for (int i = 0; i < SPINS; i++) x = x * 1.0000001 + 1e-9;
        sink = x;
    }
}

__attribute__((noipa)) void first(double length) { spin(length); }
__attribute__((noipa)) void second(double length) { spin(length); }

__attribute__((noipa)) void toucher(void) {
    char *memory = mmap(NULL, PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, PAGES * PAGE_BYTES, MADV_NOHUGEPAGE);
    for (int i = 0; i < PAGES; i++) memory[i * PAGE_BYTES] = 1;
}

static void end_burst(void) {
#pragma omp parallel num_threads(1)
    sink += 1;
}

static void *be_cancelled(void *has_reached_its_point) {
    pthread_cancel(pthread_self());
    for (int i = 0; i < SPINS; i++) clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    end_burst();
    *(volatile int *)has_reached_its_point = 1;
    pthread_testcancel();
    return NULL;
}

static void cancel(void) {
    pthread_t thread;
    void *result;
    int has_reached_its_point = 0;
    pthread_create(&thread, NULL, be_cancelled, &has_reached_its_point);
    pthread_join(thread, &result);
    if (result == PTHREAD_CANCELED) puts(has_reached_its_point ? "cancelled" : "cancelled too soon");
}

static void leave(int signal_number) { exit(0); }

static void exit_after(int microseconds) {
    signal(SIGUSR1, leave);
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer);
    first(0.3);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000 * microseconds}, NULL);
    end_burst();
    pause();
}

static void deafen(void) {
    for (int waiter = 3; waiter < MAX_FILE; waiter++)
        for (int file = 3; file < 64; file++) epoll_ctl(waiter, EPOLL_CTL_DEL, file, NULL);
    first(1);
    end_burst();
    second(0.1);
}

static void work_in_kernel(void) {
    static char buffer[1 << 20];
    const int zeros = open("/dev/zero", O_RDONLY);
    for (int step = 0; step < 10; step++) {
        first(0.05);
        for (const double end = seconds() + 0.1; seconds() < end;)
            for (int i = 0; i < 20; i++) read(zeros, buffer, sizeof buffer);
        usleep(1000);
        end_burst();
    }
}

int main(int count, char **words) {
    const char *mode = words[1];
    alarm(DEADLINE_S);
    end_burst();
    if (!strcmp(mode, "cancel")) cancel();
    if (!strcmp(mode, "exit")) exit_after(atoi(words[2]));
    if (!strcmp(mode, "deafen")) deafen();
    if (!strcmp(mode, "kernel")) work_in_kernel();
    if (!strcmp(mode, "read")) fclose(fopen(words[0], "r"));
    if (!strcmp(mode, "close")) closefrom(3);
    if (!strcmp(mode, "alone")) puts(unshare(CLONE_THREAD) ? "several threads" : "one thread");
    if (!strcmp(mode, "close") || !strcmp(mode, "alone")) first(1.5), second(1.5);
    if (!strcmp(mode, "phases")) toucher(), first(1);
    if (!strcmp(mode, "chdir")) {
        void (*work)(double) = dlsym(dlopen("./first.so", RTLD_NOW), "second");
        chdir("/");
        work(0.2);
    }
    end_burst();
}

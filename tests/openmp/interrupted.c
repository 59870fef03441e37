/* A handler of a signal calls `exit` within `malloc`, which aborts if it is called again.
 *
 * All that the probe must look up at the end is new to it: the library that the argument names, a running thread and a living child.
 * Another thread ends meanwhile. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *memory, size_t bytes);
void __libc_free(void *memory);

static volatile sig_atomic_t is_in_malloc;

static void check(void) { if (is_in_malloc) abort(); }

void *malloc(size_t bytes) { return check(), __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return check(), __libc_calloc(count, bytes); }
void *realloc(void *memory, size_t bytes) { return check(), __libc_realloc(memory, bytes); }
void free(void *memory) { if (memory) check(), __libc_free(memory); }

static void *wait_for_ever(void *unused) { for (;;) pause(); }

static sem_t may_end;

static void *end_when_told(void *unused) { return sem_wait(&may_end), unused; }

static void leave(int signal_number) {
    sem_post(&may_end);
    usleep(100000);
    exit(0);
}

int main(int count, char **words) {
    pthread_t thread;
    alarm(120);
    if (!fork()) prctl(PR_SET_PDEATHSIG, SIGKILL), wait_for_ever(NULL);
    pthread_create(&thread, NULL, wait_for_ever, NULL);
    sem_init(&may_end, 0, 0);
    pthread_create(&thread, NULL, end_when_told, NULL);
    void (*work)(double) = dlsym(dlopen(words[1], RTLD_NOW), "second");
    work(0.2);
    puts("interrupted");
    signal(SIGUSR1, leave);
    is_in_malloc = 1;
    raise(SIGUSR1);
}

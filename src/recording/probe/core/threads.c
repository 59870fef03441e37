#include "threads.h"

#include <pthread.h>
#include <stdlib.h>

#include "clock.h"
#include "counting.h"
#include "hooks.h"
#include "log.h"
#include "sites.h"

typedef struct counted_thread {
    struct counted_thread *next;
    clockid_t clock;
    int64_t start_ns;
    /* What it had used when it ended. */
    int64_t used_ns;
    /* By the wall clock: its time between calls, and when it last left one. */
    int64_t between_calls_ns, left_ns;
} counted_thread;

static THREAD_LOCAL counted_thread *own_thread;

static struct {
    pthread_mutex_t mutex;
    pthread_key_t exit_key;
    int count;
    counted_thread *counted;
    int64_t process_start_ns;
} threads = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void end_thread(void *data) {
    counted_thread *thread = data;
    pthread_mutex_lock(&threads.mutex);
    thread->used_ns = clock_ns(thread->clock) - thread->start_ns;
    pthread_mutex_unlock(&threads.mutex);
    forget_counters();
    forget_sites();
    close_events();
    this_thread.number = 0;
    own_thread = NULL;
}

int prepare_threads(void) { return !pthread_key_create(&threads.exit_key, end_thread); }

static void count_own_time(void) {
    counted_thread *thread = calloc(1, sizeof *thread);
    if (!thread) return (void)give_up();
    pthread_getcpuclockid(pthread_self(), &thread->clock);
    thread->start_ns = clock_ns(thread->clock);
    thread->used_ns = UNKNOWN;
    pthread_mutex_lock(&threads.mutex);
    if (!threads.counted) threads.process_start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    thread->next = threads.counted;
    threads.counted = thread;
    pthread_mutex_unlock(&threads.mutex);
    pthread_setspecific(threads.exit_key, thread);
    own_thread = thread;
}

void start_thread(void) {
    this_thread.number = __atomic_add_fetch(&threads.count, 1, __ATOMIC_RELAXED);
    NOTIFY(thread_starts);
    if (!process.is_tracing) return;
    open_events();
    start_counters();
    count_own_time();
}

int thread_count(void) { return __atomic_load_n(&threads.count, __ATOMIC_SEQ_CST); }

void note_call_times(int64_t enter_ns, int64_t exit_ns) {
    if (!own_thread) return;
    if (own_thread->left_ns) own_thread->between_calls_ns += enter_ns - own_thread->left_ns;
    own_thread->left_ns = exit_ns;
}

void define_cpu_time(void) {
    cpu_time_record entry = {.kind = CPU_TIME, .process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - threads.process_start_ns};
    pthread_mutex_lock(&threads.mutex);
    for (const counted_thread *thread = threads.counted; thread; thread = thread->next) {
        int64_t used_ns = thread->used_ns == UNKNOWN ? clock_ns(thread->clock) - thread->start_ns : thread->used_ns;
        int64_t work_ns = used_ns < thread->between_calls_ns ? used_ns : thread->between_calls_ns;
        entry.counted_ns += work_ns;
        entry.process_ns -= used_ns - work_ns;
    }
    pthread_mutex_unlock(&threads.mutex);
    define(&entry);
}

/* Sets up each thread that calls MPI, and finds how much of the process's work those threads did. */

typedef struct counted_thread {
    struct counted_thread *next;
    clockid_t clock;
    int64_t start_ns;
    /* What it had used when it ended. */
    int64_t used_ns;
    /* By the wall clock: its time between calls, and when it last left one. */
    int64_t between_calls_ns, left_ns;
} counted_thread;

THREAD_LOCAL counted_thread *own_thread;

static counted_thread *counted_threads;
static int64_t process_start_ns;
static int thread_count;
static pthread_key_t thread_exit;
static pthread_mutex_t threads_mutex = PTHREAD_MUTEX_INITIALIZER;

static void end_thread(void *data) {
    counted_thread *thread = data;
    pthread_mutex_lock(&threads_mutex);
    thread->used_ns = clock_ns(thread->clock) - thread->start_ns;
    pthread_mutex_unlock(&threads_mutex);
    int used_papi = own_meter && own_meter->papi.count;
    stop_counters();
    if (used_papi) papi.unregister_thread();
    forget_sites();
    if (events.window) munmap(events.window, events.capacity);
    memset(&events, 0, sizeof events);
    thread_number = 0;
    own_thread = NULL;
}

static void start_thread(void) {
    thread_number = __atomic_add_fetch(&thread_count, 1, __ATOMIC_RELAXED);
    if (!is_tracing) return;
    snprintf(events.name, sizeof events.name, "%d.%d.log", rank, thread_number - 1);
    open_outcomes();
    start_counters();
    counted_thread *thread = calloc(1, sizeof *thread);
    if (!thread) return (void)give_up();
    pthread_getcpuclockid(pthread_self(), &thread->clock);
    thread->start_ns = clock_ns(thread->clock);
    thread->used_ns = UNKNOWN;
    pthread_mutex_lock(&threads_mutex);
    if (!counted_threads) process_start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    thread->next = counted_threads;
    counted_threads = thread;
    pthread_mutex_unlock(&threads_mutex);
    pthread_setspecific(thread_exit, thread);
    own_thread = thread;
}

static void note_call_times(int64_t enter_ns, int64_t exit_ns) {
    if (!own_thread) return;
    if (own_thread->left_ns) own_thread->between_calls_ns += enter_ns - own_thread->left_ns;
    own_thread->left_ns = exit_ns;
}

/* Logs the processor time since MPI_Init: that of the process, and that of the threads that have counters. MPI spins
 * while it waits, so what such a thread used beyond its time between calls is in neither. */
static void define_cpu_time(void) {
    record entry = {.kind = CPU_TIME, .total_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - process_start_ns};
    pthread_mutex_lock(&threads_mutex);
    for (const counted_thread *thread = counted_threads; thread; thread = thread->next) {
        int64_t used_ns = thread->used_ns == UNKNOWN ? clock_ns(thread->clock) - thread->start_ns : thread->used_ns;
        int64_t work_ns = used_ns < thread->between_calls_ns ? used_ns : thread->between_calls_ns;
        entry.counted_ns += work_ns;
        entry.total_ns -= used_ns - work_ns;
    }
    pthread_mutex_unlock(&threads_mutex);
    append(&definitions, entry);
}

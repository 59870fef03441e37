/* What all parts share: the state of the process and of each thread, the clock, and the way to the real functions. */

#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))
#define LENGTH(array) (sizeof(array) / sizeof(array)[0])
#define SPREAD(...) __VA_ARGS__
#define CALLER ((uintptr_t)__builtin_return_address(0))

/* The function that one of ours stands before. */
#define NEXT(symbol) ({ \
    static void *address; \
    if (!address) address = dlsym(RTLD_NEXT, #symbol); \
    (__typeof__(&symbol))address; \
})
#define REAL(name) NEXT(PMPI_##name)

#define NS_PER_SECOND INT64_C(1000000000)

static char folder[PATH_MAX];
static int is_on, is_tracing, is_threaded, rank;
static record *header;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* What MPI and the probe call meanwhile is not the program's. */
THREAD_LOCAL int is_in_call;
/* From 1, in the order of the threads' first calls. It is 0 until then. */
THREAD_LOCAL int thread_number;

static int64_t ns_of(struct timespec time) { return time.tv_sec * NS_PER_SECOND + time.tv_nsec; }

static int64_t clock_ns(clockid_t clock) {
    struct timespec time = {0};
    NEXT(clock_gettime)(clock, &time);
    return ns_of(time);
}

static int64_t now_ns(void) { return clock_ns(CLOCK_MONOTONIC); }

static void lock(void) { if (is_threaded) pthread_mutex_lock(&mutex); }
static void unlock(void) { if (is_threaded) pthread_mutex_unlock(&mutex); }

/* Adds a value to a hash. The factor is 2^64 over the golden ratio. */
static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

static uint64_t hash_of_text(const char *text) {
    uint64_t hash = 0;
    for (; *text; text++) hash = mix(hash, (uint8_t)*text);
    return hash;
}

/* Out of memory or disk. A record with a gap would mislead, so it ends here. */
static void *give_up(void) {
    if (header) __atomic_or_fetch(&header->flags, LOST, __ATOMIC_RELAXED);
    __atomic_store_n(&is_on, 0, __ATOMIC_RELAXED);
    return NULL;
}

/* The records, and the files that hold them. */

enum { VERSION = 1, NONE = -1, SIZE_CLASSES = 64 };
enum { FINALIZED = 1, LOST = 2, TRACING = 4 };
enum {
    END, HEADER, CELL, MEMBERS, ENTER, LEAVE, COLLECTIVE, SEND, RECEIVE, POST_SEND, POST_RECEIVE, SEND_DONE, CANCELLED,
    PSEND_INIT, PRECV_INIT, START, READY, ARRIVED, NOT_ARRIVED, PSEND_DONE, PRECV_DONE, FREE
};

typedef struct {
    int32_t kind;
    union { int32_t partition, version, size_class, count; };
    union { int64_t time_ns, min_ns; };
    union { int64_t request, calls, failed_polls, bytes_received, host, is_late; };
    union { int64_t bytes, total_ns, end_ns; };
    union {
        char name[32];
        struct {
            union { int32_t peer, root, first, ranks; };
            union { int32_t tag, stride, flags; };
            int32_t communicator, partitions;
            union { int64_t round, epoch_ns; };
        };
    };
} record;

typedef struct {
    char name[32];
    record *window;
    size_t used, capacity;
    off_t offset;
} logfile;

static char folder[PATH_MAX];
static int is_on, is_tracing, is_threaded, rank, thread_count, keyval, communicator_count;
static int64_t loaded_ns, request_count;
static pid_t owner;
static record *header;
static logfile profile, communicators;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_exit;
static __thread struct {
    int is_in_call;
    int64_t failed_polls;
    /* Whether a failed MPI_Parrived was logged since the last call, and the latest that was not. */
    int is_polling;
    record last_poll;
    logfile log;
} self __attribute__((tls_model("initial-exec")));

static int64_t clock_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void lock(void) { if (is_threaded) pthread_mutex_lock(&mutex); }
static void unlock(void) { if (is_threaded) pthread_mutex_unlock(&mutex); }

/* Out of memory or disk. A record with a gap would mislead, so it ends here. */
static void *give_up(void) {
    if (header) __atomic_or_fetch(&header->flags, LOST, __ATOMIC_RELAXED);
    __atomic_store_n(&is_on, 0, __ATOMIC_RELAXED);
    return NULL;
}

static int create(const char *name, int flags) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
}

/* Leaves an empty file whose name tells `record` what happened. */
static void leave_note(const char *name) {
    int file = create(name, 0);
    if (file >= 0) close(file);
}

/* Maps the next part of a log. Its space is claimed first, because a full disk or a size limit would raise a signal. */
static record *advance(logfile *log, size_t capacity) {
    off_t offset = log->offset + (off_t)(log->capacity * sizeof(record)), bytes = (off_t)(capacity * sizeof(record));
    struct rlimit limit;
    void *window = MAP_FAILED;
    int file = create(log->name, 0);
    if (file < 0) return give_up();
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur >= (rlim_t)(offset + bytes) && !posix_fallocate(file, offset, bytes))
        window = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    close(file);
    if (window == MAP_FAILED) return give_up();
    /* The header and the cells are updated in place. */
    if (log->window && log != &profile) munmap(log->window, log->capacity * sizeof(record));
    log->used = 0, log->capacity = capacity, log->offset = offset;
    return log->window = window;
}

static record *append(logfile *log, record entry) {
    /* 64 KiB is a whole number of pages on every machine. */
    size_t next = log == &profile || !log->capacity ? 1024 : log->capacity < 16384 ? 2 * log->capacity : log->capacity;
    if (!is_on || (log->used == log->capacity && !advance(log, next))) return NULL;
    record *place = &log->window[log->used++];
    int32_t kind = entry.kind;
    entry.kind = END;
    *place = entry;
    __atomic_store_n(&place->kind, kind, __ATOMIC_RELEASE);
    return place;
}

static void end_thread(void *unused) {
    (void)unused;
    if (self.log.window) munmap(self.log.window, self.log.capacity * sizeof(record));
    memset(&self.log, 0, sizeof self.log);
}

/* A profile does not even build the record. */
#define emit(...) (is_tracing ? log_event(__VA_ARGS__) : (void)0)

static void log_event(record entry) {
    if (!self.log.name[0]) {
        snprintf(self.log.name, sizeof self.log.name, "%d.%d.log", rank, __atomic_fetch_add(&thread_count, 1, __ATOMIC_RELAXED));
        pthread_setspecific(thread_exit, &self);
    }
    append(&self.log, entry);
}

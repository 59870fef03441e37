/* The files in the recording's folder. Logs are written through shared mappings, which outlive a killed rank. */

/* 64 KiB is a whole number of pages on every machine. */
enum { FIRST_WINDOW_BYTES = 64 << 10, MAX_WINDOW_BYTES = 1 << 20, NAME_BYTES = 64 };

typedef struct {
    char name[NAME_BYTES];
    /* Its entries are updated in place, so what was mapped stays mapped. */
    int is_pinned;
    char *window;
    size_t used, capacity;
    off_t offset;
} logfile;

/* The header and the profile's cells, and then what the events refer to. */
static logfile profile = {.is_pinned = 1}, definitions;
THREAD_LOCAL logfile events;

typedef struct { char text[PATH_MAX + NAME_BYTES]; } path;

static path path_of(const char *name) {
    path full;
    snprintf(full.text, sizeof full.text, "%s/%s", folder, name);
    return full;
}

static int create(const char *name, int flags) {
    path full = path_of(name);
    return open(full.text, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
}

/* Leaves a small file that tells `record` what happened. */
static void leave_note(const char *name, const char *text) {
    int file = create(name, O_TRUNC);
    if (file < 0) return;
    dprintf(file, "%s", text);
    close(file);
}

/* Maps a whole file for reading. Gives NULL if it is missing or empty. */
static const void *map_file(const char *full_path, size_t *bytes) {
    struct stat status;
    void *content = MAP_FAILED;
    int file = open(full_path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return NULL;
    if (!fstat(file, &status)) content = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (content == MAP_FAILED) return NULL;
    *bytes = (size_t)status.st_size;
    return content;
}

/* Maps the next part of a log. Its space is claimed first, because a full disk or a size limit would raise a signal. */
static void *advance(logfile *log) {
    size_t capacity = log->capacity ? 2 * log->capacity : FIRST_WINDOW_BYTES;
    if (capacity > MAX_WINDOW_BYTES) capacity = MAX_WINDOW_BYTES;
    off_t offset = log->offset + (off_t)log->capacity;
    struct rlimit limit;
    void *window = MAP_FAILED;
    int file = create(log->name, 0);
    if (file < 0) return give_up();
    int is_allowed = !getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur >= (rlim_t)offset + capacity;
    if (is_allowed && !posix_fallocate(file, offset, (off_t)capacity))
        window = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    close(file);
    if (window == MAP_FAILED) return give_up();
    if (log->window && !log->is_pinned) munmap(log->window, log->capacity);
    log->window = window;
    log->used = 0;
    log->capacity = capacity;
    log->offset = offset;
    return window;
}

/* Room for one more entry, whose size must divide a window's. */
static void *claim(logfile *log, size_t bytes) {
    if (!is_on || (log->used == log->capacity && !advance(log))) return NULL;
    void *place = log->window + log->used;
    log->used += bytes;
    return place;
}

static record *append(logfile *log, record entry) {
    record *place = claim(log, sizeof entry);
    if (!place) return NULL;
    /* The kind comes last, so that a killed rank leaves no half record. */
    int32_t kind = entry.kind;
    entry.kind = END;
    *place = entry;
    __atomic_store_n(&place->kind, kind, __ATOMIC_RELEASE);
    return place;
}

/* A profile does not even build the record. */
#define emit(...) (is_tracing ? (void)append(&events, __VA_ARGS__) : (void)0)

/* Adds a definition with a text, in as many records as that takes. The caller holds the lock. */
static void define_text(record entry, const char *text) {
    size_t left = strlen(text);
    do {
        size_t length = left < sizeof entry.name ? left : sizeof entry.name;
        memset(entry.name, 0, sizeof entry.name);
        memcpy(entry.name, text, length);
        append(&definitions, entry);
        entry.piece++;
        text += length;
        left -= length;
    } while (left);
}

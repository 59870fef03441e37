#include "log.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* 64 KiB is a whole number of pages on every machine. */
enum { FIRST_WINDOW_BYTES = 64 << 10, MAX_WINDOW_BYTES = 1 << 20 };

/* The logs that the threads share. */
static struct {
    pthread_mutex_t mutex;
    logfile profile, definitions;
} shared = {.mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .profile.is_pinned = 1};

static THREAD_LOCAL logfile events;

/* Maps the next part of a log. Its space is claimed first, because a full disk or a size limit would raise a signal. */
static void *advance(logfile *log) {
    size_t capacity = log->capacity ? 2 * log->capacity : FIRST_WINDOW_BYTES;
    if (capacity > MAX_WINDOW_BYTES) capacity = MAX_WINDOW_BYTES;
    off_t offset = log->offset + (off_t)log->capacity;
    struct rlimit limit;
    void *window = MAP_FAILED;
    int file = create_file(log->name.text, 0);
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

void *claim(logfile *log, size_t bytes) {
    if (!process.is_on || (log->used == log->capacity && !advance(log))) return NULL;
    void *place = log->window + log->used;
    log->used += bytes;
    return place;
}

/* The kind is written last, so that a killed rank leaves no half record. */
static void *append(logfile *log, const void *record) {
    int32_t kind;
    char *place = claim(log, RECORD_BYTES);
    if (!place) return NULL;
    memcpy(&kind, record, sizeof kind);
    memcpy(place + sizeof kind, (const char *)record + sizeof kind, RECORD_BYTES - sizeof kind);
    __atomic_store_n((int32_t *)place, kind, __ATOMIC_RELEASE);
    return place;
}

int open_rank_logs(void) {
    shared.profile.name = name_for_rank("rank");
    shared.definitions.name = name_for_rank("comms");
    int file = create_file(shared.profile.name.text, O_EXCL);
    if (file >= 0) close(file);
    return file >= 0;
}

void lock_definitions(void) { pthread_mutex_lock(&shared.mutex); }
void unlock_definitions(void) { pthread_mutex_unlock(&shared.mutex); }

void *add_to_profile(const void *record) {
    lock_definitions();
    void *place = append(&shared.profile, record);
    unlock_definitions();
    return place;
}

void define(const void *record) {
    lock_definitions();
    append(&shared.definitions, record);
    unlock_definitions();
}

void define_text(const void *record, const char *text) {
    text_piece_record entry;
    size_t left = strlen(text);
    memcpy(&entry, record, sizeof entry);
    lock_definitions();
    do {
        size_t length = left < sizeof entry.text ? left : sizeof entry.text;
        memset(entry.text, 0, sizeof entry.text);
        memcpy(entry.text, text, length);
        define(&entry);
        entry.piece++;
        text += length;
        left -= length;
    } while (left);
    unlock_definitions();
}

void open_events(void) { events.name = name_for_thread("log"); }

void add_event(const void *record) { append(&events, record); }

void close_events(void) {
    if (events.window) munmap(events.window, events.capacity);
    memset(&events, 0, sizeof events);
}

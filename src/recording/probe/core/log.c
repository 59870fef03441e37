#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cancelling.h"
#include "heapless.h"
#include "packing.h"

/* 64 KiB is a whole number of pages on every machine. */
enum { FIRST_WINDOW_BYTES = 64 << 10, MAX_WINDOW_BYTES = 1 << 20 };

/* What has been written to a log. */
typedef struct ledger {
    struct ledger *next;
    file_name name;
    int64_t entries;
    /* Where the last event or sample ends. */
    int64_t bytes;
    /* The thread whose events or samples it has, or NONE. */
    int thread, content;
} ledger;

/* The logs that the threads share. */
static struct {
    pthread_mutex_t mutex;
    logfile profile, definitions;
    ledger *ledgers;
    /* Of all logs together, when they were last sealed. */
    int64_t sealed_entries;
} shared = {.mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .profile.is_pinned = 1};

static int open_ledger(logfile *log) {
    ledger *own = log->ledger = take_pages(sizeof *own);
    if (!own) return 0;
    lock_definitions();
    *own = (ledger){.next = shared.ledgers, .name = log->name, .thread = log->is_of_thread ? log->thread : NONE, .content = log->content};
    shared.ledgers = own;
    unlock_definitions();
    return 1;
}

/* The program needs the disk too. So the job's logs stop once they are larger than the free space, and have seen that halved. */
static int leaves_room(int file, size_t more_bytes) {
    static _Atomic int64_t first_free_bytes, claimed_bytes;
    struct statvfs disk;
    if (fstatvfs(file, &disk) || !disk.f_blocks) return 1;
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize) - (int64_t)more_bytes;
    if (!first_free_bytes) first_free_bytes = free_bytes;
    int64_t own_bytes = claimed_bytes += (int64_t)more_bytes;
    int ranks = process.header ? process.header->ranks : 1;
    return free_bytes / ranks >= own_bytes || free_bytes > first_free_bytes / 2;
}

/* Maps the next part of a log. Its space is claimed first, because a full disk or a size limit would raise a signal. */
static void *advance(logfile *log) {
    PUT_OFF_CANCELLING;
    size_t capacity = log->capacity ? 2 * log->capacity : FIRST_WINDOW_BYTES;
    if (capacity > MAX_WINDOW_BYTES) capacity = MAX_WINDOW_BYTES;
    off_t offset = log->offset + (off_t)log->capacity;
    struct rlimit limit;
    void *window = MAP_FAILED;
    if (!log->ledger && !open_ledger(log)) return give_up();
    int file = create_file(log->name.text, 0);
    if (file < 0) return give_up();
    int is_allowed = !getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur >= (rlim_t)offset + capacity;
    if (is_allowed && leaves_room(file, capacity) && !posix_fallocate(file, offset, (off_t)capacity))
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

static int has_room(logfile *log) {
    if (!process.is_on) return 0;
    return log->used < log->capacity || advance(log);
}

void *claim(logfile *log, size_t bytes) {
    if (!has_room(log)) return NULL;
    void *place = log->window + log->used;
    log->used += bytes;
    log->ledger->entries++;
    return place;
}

/* The kind is written last, so that a killed rank leaves no half record. The place is claimed only then, so that a handler of a
 * signal that ends the program leaves no hole. */
static void *append_whole(logfile *log, const void *record) {
    int32_t kind;
    if (!has_room(log)) return NULL;
    char *place = log->window + log->used;
    memcpy(&kind, record, sizeof kind);
    memcpy(place + sizeof kind, (const char *)record + sizeof kind, RECORD_BYTES - sizeof kind);
    __atomic_store_n((int32_t *)place, kind, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    log->used += RECORD_BYTES;
    log->ledger->entries++;
    return place;
}

/* Fills so many bytes, and starts the history afresh. */
static void forget(logfile *log, size_t bytes) {
    memset(log->window + log->used, FORGET, bytes);
    memset(log->past, 0, sizeof *log->past);
    log->used += bytes;
}

static void set_packing(logfile *log, int is_packing) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    log->is_packing = is_packing;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* The bytes to fill before the next record. None may straddle two windows. And a handler of a signal that ends the program may
 * have cut the last one short. */
static size_t bytes_to_skip(const logfile *log, int was_cut_short) {
    const size_t left = log->capacity - log->used;
    if (left <= 2 * MAX_PACKED_BYTES) return left;
    return was_cut_short ? MAX_PACKED_BYTES : 0;
}

static int has_room_to_pack(logfile *log) {
    if (!process.is_on) return 0;
    if (!log->past) log->past = take_pages(sizeof *log->past);
    if (!log->past) {
        give_up();
        return 0;
    }
    const size_t skipped = bytes_to_skip(log, log->is_packing);
    set_packing(log, 1);
    if (skipped) forget(log, skipped);
    return has_room(log);
}

void append(logfile *log, const void *record) {
    if (has_room_to_pack(log)) {
        log->used += pack(log->past, record, (uint8_t *)log->window + log->used);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        log->ledger->bytes = log->offset + (int64_t)log->used;
        log->ledger->entries++;
    }
    set_packing(log, 0);
}

int open_rank_logs(void) {
    shared.profile.name = name_for_rank("rank");
    shared.definitions.name = name_for_rank("comms");
    int file = create_file(shared.profile.name.text, O_EXCL);
    if (file < 0) leave_mark(errno != EEXIST ? "no-room" : process.is_alone ? "another-program" : "another-job");
    else close(file);
    return file >= 0;
}

void lock_definitions(void) { pthread_mutex_lock(&shared.mutex); }
void unlock_definitions(void) { pthread_mutex_unlock(&shared.mutex); }

void *add_to_profile(const void *record) {
    lock_definitions();
    void *place = append_whole(&shared.profile, record);
    unlock_definitions();
    return place;
}

void define(const void *record) {
    lock_definitions();
    append_whole(&shared.definitions, record);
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

logfile log_of_thread(int thread, int content) {
    const file_name name = name_for_thread((uint64_t)thread, content == OF_SAMPLES ? "sampled" : "log");
    return (logfile){.name = name, .is_of_thread = 1, .thread = thread, .content = content};
}

int64_t length_of(const logfile *log) { return log->ledger ? log->ledger->entries : 0; }

void publish_definitions(void) {
    sync_file(shared.definitions.name.text);
    sync_file(shared.profile.name.text);
}

static int64_t all_entries(void) {
    int64_t entries = 0;
    for (const ledger *own = shared.ledgers; own; own = own->next) entries += own->entries;
    return entries;
}

static void define_lengths(void) {
    for (const ledger *own = shared.ledgers; own; own = own->next) {
        if (own->thread == NONE) continue;
        log_length_record length = {.kind = LOG_LENGTH, .thread = own->thread, .content = own->content};
        length.records = own->entries;
        length.bytes = own->bytes;
        define(&length);
    }
    define(&(end_mark_record){.kind = END_MARK, .profile_records = shared.profile.ledger->entries});
}

void seal_logs(void) {
    lock_definitions();
    if (all_entries() != shared.sealed_entries) {
        define_lengths();
        shared.sealed_entries = all_entries();
        for (const ledger *own = shared.ledgers; own; own = own->next) sync_file(own->name.text);
        process.header->end_marks++;
    }
    if (process.has_ended_well) process.header->flags |= FINALIZED;
    sync_file(shared.profile.name.text);
    unlock_definitions();
}

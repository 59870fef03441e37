#include "inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../core/calls.h"
#include "../core/cancelling.h"
#include "../core/log.h"

/* Files beyond these limits are not noted. Nothing is allocated, because a signal handler or an allocator may open a file. */
enum { MAX_FILES = 4096, NAMES_BYTES = 1 << 20, MAX_DESCRIPTOR = 1024 };
/* A digest is of a file's size and of this many blocks, which are spread evenly over a larger file. */
enum { BLOCK_BYTES = 4096, MAX_BLOCKS = 256 };

typedef struct {
    /* It is set last. */
    const char *_Atomic name;
    struct stat status;
    uint64_t digest;
    int has_digest, is_read;
    /* While it is open, if that was the only time. */
    FILE *_Atomic stream;
    /* The file that it was copied to, if that is all that was done with it. */
    struct stat copy;
} input;

static struct {
    input all[MAX_FILES];
    char names[NAMES_BYTES];
    atomic_size_t count, names_used;
    /* By their descriptors: those that are open for writing too, and have not been read yet. */
    input *_Atomic unread[MAX_DESCRIPTOR];
    /* What the runtime opens as it starts and ends is its own. */
    atomic_int is_watched;
    int64_t start_of_process_ns;
} inputs;

static THREAD_LOCAL int is_opening_for_program;

/* The stream that this thread has last begun to read, and one that it has begun to write while that was open. */
static THREAD_LOCAL struct {
    input *source;
    FILE *target;
    int target_file;
} copying;

static int64_t modified_ns(const struct stat *status) { return ns_of(status->st_mtim); }

static int is_unchanged(const struct stat *a, const struct stat *b) {
    return is_same_file(a, b) && a->st_size == b->st_size && modified_ns(a) == modified_ns(b);
}

static uint64_t add_block(uint64_t digest, int file, off_t offset) {
    uint64_t block[BLOCK_BYTES / sizeof(uint64_t)] = {0};
    syscall(SYS_pread64, file, block, sizeof block, offset);
    for (size_t i = 0; i < LENGTH(block); i++) digest = mix(digest, block[i]);
    return digest;
}

static uint64_t digest_of(int file, off_t size) {
    const off_t blocks = (size + BLOCK_BYTES - 1) / BLOCK_BYTES, taken = blocks < MAX_BLOCKS ? blocks : MAX_BLOCKS;
    uint64_t digest = (uint64_t)size;
    for (off_t i = 0; i < taken; i++) digest = add_block(digest, file, i * (blocks - 1) / (taken > 1 ? taken - 1 : 1) * BLOCK_BYTES);
    return digest;
}

static int open_unseen(const char *name) { return (int)syscall(SYS_openat, AT_FDCWD, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

/* If the file has changed since it was opened, its date must stand for what it held. */
static void take_digest(input *own) {
    struct stat status;
    int file = open_unseen(own->name);
    int is_as_opened = file >= 0 && !fstat(file, &status) && is_unchanged(&status, &own->status);
    own->digest = is_as_opened ? digest_of(file, status.st_size) : (uint64_t)modified_ns(&own->status);
    own->has_digest = 1;
    if (file >= 0) close(file);
}

static int begins_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static int is_of_system(const char *name) {
    return begins_with(name, "/proc/") || begins_with(name, "/sys/") || begins_with(name, "/dev/") || begins_with(name, process.folder);
}

/* Python reads FOLDER/__pycache__/MODULE.*.pyc in place of FOLDER/MODULE.py, for as long as that is unchanged. */
static int turn_into_source(path *name) {
    static const char CACHE[] = "/__pycache__/", ENDING[] = ".py";
    char *cache = strstr(name->text, CACHE);
    if (!cache) return 0;
    const char *module_name = cache + strlen(CACHE);
    size_t length = strcspn(module_name, ".");
    memmove(cache + 1, module_name, length);
    memcpy(cache + 1 + length, ENDING, sizeof ENDING);
    return 1;
}

static size_t noted_count(void) { return inputs.count < MAX_FILES ? inputs.count : MAX_FILES; }

static input *noted(const struct stat *status) {
    for (input *own = inputs.all; own < inputs.all + noted_count(); own++)
        if (own->name && is_same_file(&own->status, status)) return own;
    return NULL;
}

/* NULL if there is no room for it. */
static input *add_input(const char *name, const struct stat *status) {
    size_t bytes = strlen(name) + 1, offset = atomic_fetch_add(&inputs.names_used, bytes), place = inputs.count++;
    if (offset + bytes > NAMES_BYTES || place >= MAX_FILES) return NULL;
    input *added = &inputs.all[place];
    added->status = *status;
    added->name = memcpy(inputs.names + offset, name, bytes);
    return added;
}

/* A process that is no rank, such as a shell, never takes one. */
static void take_digest_if_due(input *own) {
    if (process.is_on && own->is_read && !own->has_digest) take_digest(own);
}

/* To read a copy is to read what it was made from. */
static void note_own_product(const struct stat *status) {
    for (input *own = inputs.all; own < inputs.all + noted_count(); own++)
        if (is_same_file(&own->copy, status)) own->is_read = 1;
}

static void note_file(int file, const char *given_name, int flags, FILE *stream) {
    struct stat status;
    path name = {""};
    if (given_name) name = absolute(given_name);
    else if (readlink(link_to(file).text, name.text, PATH_MAX) <= 0) return;
    if (is_of_system(name.text) || (turn_into_source(&name) ? stat(name.text, &status) : fstat(file, &status))) return;
    if (!S_ISREG(status.st_mode)) return;
    if (modified_ns(&status) >= inputs.start_of_process_ns) return note_own_product(&status);
    input *own = noted(&status);
    if (!own) own = add_input(name.text, &status);
    if (!own) return;
    own->stream = own->is_read ? NULL : stream;
    copying.source = own->stream ? own : NULL;
    /* Fortran opens its outputs for reading too, so that alone proves nothing. */
    if (stream || (flags & O_ACCMODE) == O_RDONLY) own->is_read = 1;
    else if (file < MAX_DESCRIPTOR) inputs.unread[file] = own;
    take_digest_if_due(own);
}

/* Runs a statement outside the counters, and leaves errno as it was. A child of vfork shares our memory, and may have closed our files. */
#define UNNOTICED(statement) do { \
    if (process.id && process.id != getpid()) break; \
    const int error = errno, was_in_call = this_thread.is_in_call; \
    if (!was_in_call) pause_counters(); \
    this_thread.is_in_call = 1; \
    { PUT_OFF_CANCELLING; statement; } \
    this_thread.is_in_call = was_in_call; \
    if (!was_in_call) resume_counters(); \
    errno = error; \
} while (0)

void note_open(int file, const char *name, int flags, FILE *stream) {
    const int access = flags & O_ACCMODE;
    if (file < 0 || !inputs.is_watched || access == O_WRONLY || (flags & (O_TRUNC | O_PATH)) || inputs.count >= MAX_FILES) return;
    /* MPI reads a file that it is only to write, to fill the gaps between pieces. */
    if (this_thread.is_in_call && !(is_opening_for_program && access == O_RDONLY)) return;
    UNNOTICED(note_file(file, name, flags, stream));
}

static void note_first_read(int file) {
    struct stat status;
    input *own = atomic_exchange(&inputs.unread[file], NULL);
    if (!own || fstat(file, &status) || !is_unchanged(&status, &own->status)) return;
    own->is_read = 1;
    take_digest_if_due(own);
}

void note_read(int file) {
    if (file >= 0 && file < MAX_DESCRIPTOR && inputs.unread[file]) UNNOTICED(note_first_read(file));
}

/* Programs open a file to see whether it is there. C++ reads past the stream's buffer, and so moves only its descriptor. */
static void forget_if_untouched(FILE *stream) {
    for (input *own = inputs.all; own < inputs.all + noted_count(); own++) {
        if (own->stream != stream) continue;
        own->stream = NULL;
        if (!__fbufsize(stream) && lseek(fileno(stream), 0, SEEK_CUR) == 0) own->is_read = 0;
    }
}

void note_output(FILE *stream) {
    if (!this_thread.is_in_call && !copying.target && copying.source && copying.source->stream) copying.target = stream;
}

void before_close(FILE *stream) {
    if (!stream || !inputs.is_watched || this_thread.is_in_call) return;
    UNNOTICED(forget_if_untouched(stream));
    if (stream == copying.target) UNNOTICED(copying.target_file = open_unseen(link_to(fileno(stream)).text));
}

/* A program may copy its last checkpoint aside before it writes the next. That makes no input of it. */
static void forget_if_copied(input *source, int file) {
    struct stat status;
    if (file < 0) return;
    int has_its_size = source && source->has_digest && !fstat(file, &status) && status.st_size == source->status.st_size;
    if (has_its_size && digest_of(file, status.st_size) == source->digest) {
        source->copy = status;
        source->is_read = 0;
    }
    close(file);
}

void after_close(const FILE *stream) {
    if (!stream || stream != copying.target) return;
    copying.target = NULL;
    if (inputs.is_watched && !this_thread.is_in_call) UNNOTICED(forget_if_copied(copying.source, copying.target_file));
}

static void stop_watching(void) { inputs.is_watched = 0; }

static void watch_rank(void) {
    for (input *own = inputs.all; own < inputs.all + noted_count(); own++)
        if (own->name) take_digest_if_due(own);
    inputs.is_watched = 1;
}

static void see_call(const call *c) { is_opening_for_program = !strcmp(c->called->name, "MPI_File_open"); }

static void forget_call(const call *c) {
    (void)c;
    is_opening_for_program = 0;
}

static void define_inputs(void) {
    if (!atomic_exchange(&inputs.is_watched, 0)) return;
    for (const input *own = inputs.all; own < inputs.all + noted_count(); own++) {
        input_record entry = {.kind = INPUT, .digest = (int64_t)own->digest, .changed_ns = ns_of(own->status.st_ctim)};
        if (own->name && own->is_read) define_text(&entry, own->name);
    }
}

LOADS(client, load_inputs) {
    static client watcher = {
        .before_start = stop_watching,
        .process_starts = watch_rank,
        .call_begins = see_call,
        .call_ends = forget_call,
        .work_ends = define_inputs,
    };
    if (!process.folder[0]) return;
    /* A file that is newer is this run's own work. */
    inputs.start_of_process_ns = clock_ns(CLOCK_REALTIME);
    inputs.is_watched = 1;
    add_client(&watcher);
}

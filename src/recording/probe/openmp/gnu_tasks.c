/* The tasks of code that GCC has compiled.
 *
 * The runtime is given the task's data behind a header of the probe's, and copies both as it would have copied the data. */
#include "tasks.h"
#include "visits.h"

#include <stdbool.h>
#include <string.h>

/* Among the flags of a task. */
enum { IS_DETACHED = 1 << 13 };
/* Among those of a `target` region, and the device that its `if` clause falls back on. */
enum { IS_NOWAIT = 1, ON_HOST = -2 };
/* The runtime writes a detached task's event to the first word of the data, and a loop's bounds to the first two. It reads a
 * loop's reductions from the third. */
enum { EVENT_WORDS = 1, BOUND_WORDS = 2, KNOWN_WORDS = 3 };

typedef struct {
    uint64_t words[KNOWN_WORDS];
    /* How many of those the runtime sets. */
    size_t set_words;
    task_label label;
    /* From the header to the data. */
    size_t offset;
    /* If the program copies the data itself: its function, and until that has run, what it is to copy. */
    data_function *copy;
    void *source;
} header;

static void *data_behind(header *own) { return own->source ? own->source : (char *)own + own->offset; }

static void run_task(void *given) {
    header *own = given;
    void *data = data_behind(own);
    running_task task;
    memcpy(data, own->words, own->set_words * sizeof *own->words);
    begin_task(&task, &own->label, own->set_words == BOUND_WORDS ? own->words[0] : 0);
    ((void (*)(void *))own->label.code)(data);
    end_task(&task);
}

static void copy_task(void *into, void *from) {
    header *own = into;
    const header *original = from;
    *own = *original;
    own->source = NULL;
    if (own->set_words == EVENT_WORDS) {
        memcpy(original->source, original->words, sizeof *own->words);
        /* The program's function puts it where it belongs. */
        own->set_words = 0;
    }
    call_back(own->copy, data_behind(own), original->source);
}

/* The arguments that all of these functions begin with. */
typedef struct {
    void (*body)(void *data);
    void *data;
    data_function *copy;
    long bytes, alignment;
} task_data;

static size_t aligned(size_t number, long alignment) { return (number + (size_t)alignment - 1) / (size_t)alignment * (size_t)alignment; }

static long alignment_of(const task_data *task) { return task->alignment > (long)_Alignof(header) ? task->alignment : (long)_Alignof(header); }

/* The program holds data that it does not copy itself on its stack, so there is room for it again. */
static size_t room_for(const task_data *task) {
    return aligned(sizeof(header), alignment_of(task)) + (size_t)alignment_of(task) + (task->copy ? 0 : (size_t)task->bytes);
}

static task_data with_header(const task_data *task, size_t set_words, char *room) {
    const long alignment = alignment_of(task);
    const size_t bytes = task->data ? (size_t)task->bytes : 0;
    header *own = (header *)aligned((size_t)room, alignment);
    *own = (header){.label = label_task((uintptr_t)task->body), .offset = aligned(sizeof *own, alignment), .copy = task->copy};
    own->set_words = bytes ? set_words : 0;
    if (set_words == BOUND_WORDS) memcpy(own->words, task->data, bytes < sizeof own->words ? bytes : sizeof own->words);
    if (task->copy) own->source = task->data;
    else if (bytes) memcpy(data_behind(own), task->data, bytes);
    return (task_data){run_task, own, task->copy ? copy_task : NULL, (long)own->offset + task->bytes, alignment};
}

#define CREATES(symbol, set_words, parameters, arguments) \
    STANDS_BEFORE(void, symbol, (void (*body)(void *), void *data, data_function *copy, long bytes, long alignment, SPREAD parameters)) { \
        task_data task = {body, data, copy, bytes, alignment}; \
        const visit own = begin_visit(TASK, CALLER); \
        char room[own.is_watched ? room_for(&task) : 1]; \
        if (own.is_watched) task = with_header(&task, set_words, room); \
        REAL_FOR(symbol, body)(task.body, task.data, task.copy, task.bytes, task.alignment, SPREAD arguments); \
        end_visit(&own); \
    }

#define CREATES_LOOP(symbol) \
    CREATES(symbol, BOUND_WORDS, (unsigned flags, unsigned long count, int priority, int64_t first, int64_t end, int64_t step), \
            (flags, count, priority, first, end, step))

CREATES(GOMP_task, flags & IS_DETACHED ? EVENT_WORDS : 0, (bool can_wait, unsigned flags, void **needs, int priority, void *event),
        (can_wait, flags, needs, priority, event))
CREATES_LOOP(GOMP_taskloop)
CREATES_LOOP(GOMP_taskloop_ull)

VISITS(TASKWAIT, GOMP_taskwait, (void), ())
VISITS(TASKWAIT, GOMP_taskwait_depend, (void **needs), (needs))
VISITS(TASKWAIT, GOMP_taskgroup_end, (void), ())
VISITS(NULL, GOMP_taskyield, (void), ())

int omp_get_num_devices(void);

/* The runtime finds a device's code by the address of the host's, so that cannot be replaced. On the host the region is a team of
 * its own. With `nowait` it runs within some wait, where it is not seen. */
STANDS_BEFORE(void, GOMP_target_ext, (int device, void (*body)(void *), size_t count, void **addresses, size_t *sizes,
                                      unsigned short *kinds, unsigned flags, void **needs, void **arguments)) {
    frame *own = is_watching() ? in_openmp.innermost : NULL;
    if (is_watching() && (flags & IS_NOWAIT) && (device == ON_HOST || !REAL_FOR(omp_get_num_devices, body)())) note_flag(UNSEEN_TARGET);
    if (own) own->serial_depth++;
    REAL_FOR(GOMP_target_ext, body)(device, body, count, addresses, sizes, kinds, flags, needs, arguments);
    if (own) own->serial_depth--;
}

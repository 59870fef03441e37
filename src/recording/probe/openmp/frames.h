/* What a thread is doing for OpenMP. A frame is the program's code that the runtime has called: the thread's part of a parallel
 * region, or a task. */
#pragma once
#include "../core/base.h"

#include <stdatomic.h>

#pragma GCC visibility push(hidden)

/* As src/model/calls.rs has them. */
#define FORK "OMP_Fork"
#define JOIN "OMP_Join"
#define BARRIER "OMP_Barrier"
#define LOCK "OMP_Lock"
#define TASK "OMP_Task"
#define TASKWAIT "OMP_Taskwait"

/* What the runtime calls to copy or to combine the program's data. */
typedef void data_function(void *into, void *from);

typedef enum {
    /* Or in a call that is none of OpenMP's, or not watched. */
    IN_PROGRAM,
    /* In the runtime, and its burst has not ended. */
    PAUSED,
    IN_CALL,
} whereabouts;

/* What the threads of a parallel region share. It lies on the master's stack. */
typedef struct {
    /* The function that they run. */
    uintptr_t code;
    /* If it is not watched, the program's code runs as it did where the region began. */
    int is_watched, was_in_call;
    whereabouts outer_whereabouts;
    struct lane *master;
    int outer_level, is_nested;
    int64_t site;
    /* As in a frame. */
    uint64_t identity;
    int is_in_task;
    /* A hash of the loop or the sections that it begins with, or 0. */
    uint64_t first_loop;
    /* In a replay: how many of its `single` constructs have gone to their threads. */
    _Atomic int64_t singles_won;
} region;

/* A loop or a list of sections, whose chunks the runtime deals out. */
typedef struct {
    int is_replayed;
    /* Which thread gets which chunk is left to chance. So each chunk has an identity, as a task has, and its own bursts. */
    int is_free;
    uint64_t identity_of_chunk;
    /* The bursts and the tasks of that chunk so far. */
    uint64_t parts;
    /* The runtime has said that it has no more for this thread. */
    int is_spent;
    int64_t stride;
} loop;

typedef struct frame {
    struct frame *outer;
    uintptr_t code;
    int64_t site;
    /* NULL in a task. */
    region *team;
    int number;
    /* Its thread alone is a team within another, so its start, its barriers and its end cut no burst. */
    int is_trivial;
    /* The same for regions that the runtime does not call through the probe. They get no frame. */
    int serial_depth;

    /* The same for the same work in a run and its replays, on whichever thread. It is 0 where that cannot be known. */
    uint64_t identity;
    /* It is a task, or lies within one or within a loop that runs free. */
    int is_in_task;
    /* How many tasks and regions it has started, and how many bursts. */
    uint64_t offspring, bursts;

    /* Its loops and its `single` constructs are replayed. */
    int is_steered;
    loop current;
    /* How many loops of other runtimes it is in, within that. */
    int foreign_loops;
    int64_t singles, free_loops;

    /* Of its latest visit that had one. */
    data_function *callback;
    int has_called_back;
} frame;

typedef struct {
    frame *innermost;
    whereabouts where;
    int64_t paused_ns;
    /* How many teams of several threads it is within. */
    int level;
} openmp_thread;

extern THREAD_LOCAL openmp_thread in_openmp;

void push_frame(frame *own);
void pop_frame(const frame *own);
/* A wrapper's caller, or the code that has jumped to the wrapper as its last act. */
uintptr_t code_of_caller(uintptr_t caller);
/* The identity of a task or a region that this thread starts now. */
uint64_t identity_of_child(void);
/* What to log as the piece that begins now. */
uint64_t next_piece(void);

#pragma GCC visibility pop

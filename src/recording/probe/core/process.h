/* What all parts know of the process, and of the thread that they run on. */
#pragma once
#include "base.h"

#include <limits.h>

#include "records.h"

#pragma GCC visibility push(hidden)

typedef struct {
    /* Where the recording goes. It is empty if `record` did not start this process. */
    char folder[PATH_MAX];
    char program[PATH_MAX];
    /* When the probe was loaded. */
    int64_t start_ns;
    /* Calls are watched from the start until the record can no longer be whole. */
    int is_on;
    /* Each call is logged, or else summed. A client may turn the sums off. */
    int is_tracing, is_summing;
    int rank;
    /* The runtime has ended without an error. */
    int has_ended_well;
    /* In the rank's file. It is NULL before the start. */
    header_record *header;
} process_state;

typedef struct {
    /* What the runtime and the probe call meanwhile is not the program's. */
    int is_in_call;
    /* From 1, in the order of the threads' first calls. It is 0 until then. */
    int number;
    /* NULL if it has no counters. */
    struct meter *meter;
} thread_state;

extern process_state process;
extern THREAD_LOCAL thread_state this_thread;

/* Sets one of the header's flags. */
static inline void note_flag(int flag) { __atomic_or_fetch(&process.header->flags, flag, __ATOMIC_RELAXED); }

/* Out of memory or disk. A record with a gap would mislead, so it ends here. Gives NULL. */
void *give_up(void);

/* A run of a series goes on for as long as this file is there. */
#define PERMIT "go"
/* EX_TEMPFAIL. A script must not take a rank that was ended for one that has finished. */
enum { STATUS_OF_EARLY_END = 75 };
/* For a rank that has left a note of why it cannot go on. `record` then ends the whole command. If the rank exited first, a job
 * script would go on with its next step. */
__attribute__((noreturn)) void wait_to_be_ended(void);

/* Starts a thread of the probe's own, to which none of the program's signals come. Gives 0, or the number of the error. */
int start_own_thread(void *(*work)(void *unused));

#pragma GCC visibility pop

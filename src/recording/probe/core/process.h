/* What all parts know of the process, and of the thread that they run on. */
#pragma once
#include "base.h"

#include <limits.h>
#include <sys/types.h>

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
    /* A client is to be told of each chunk of a loop, which is otherwise too costly. */
    int visits_for_chunks;
    int rank;
    /* From the start. A child has another. */
    pid_t id;
    /* It is recorded from its start to its exit, as the only rank, and has not waited for a runtime to start. */
    int is_alone;
    /* The runtime has ended without an error. */
    int has_ended_well;
    /* In the rank's file. It is NULL before the start. */
    header_record *header;
} process_state;

typedef struct thread_state {
    /* What the runtime and the probe call meanwhile is not the program's. */
    int is_in_call;
    /* Where its events go. It is NULL until the thread is recorded. */
    struct lane *lane;
    /* NULL if it has no counters. */
    struct meter *meter;
    /* NULL if it is not sampled. */
    struct sampler *sampler;
    /* It runs code that another thread may run next time, such as a task. */
    int is_adrift;

    /* Only in a trace. A burst goes on through failed polls and pauses, which are its idle time. */
    int is_in_burst;
    int64_t burst_start_ns, idle_ns;
    /* The useful time of the bursts that it has ended. */
    int64_t work_ns;

    /* Which of its time off the processor is idle too. The two clocks were last compared at these times. */
    enum { NO_SLEEP, SLEEP_BESIDE_WORK, ALL_SLEEP } idle_sleep;
    clockid_t cpu_clock;
    int64_t compared_ns, compared_cpu_ns;
    /* The processor time of the created threads, and when it was read. */
    int64_t others_cpu_ns, others_read_ns;
} thread_state;

extern process_state process;
extern THREAD_LOCAL thread_state this_thread;

/* Sets one of the header's flags. */
static inline void note_flag(int flag) { __atomic_or_fetch(&process.header->flags, flag, __ATOMIC_RELAXED); }

/* The process has lived at least until then. */
static inline void note_end(int64_t time_ns) { if (time_ns > process.header->end_ns) process.header->end_ns = time_ns; }

static inline void open_burst(thread_state *thread, int64_t time_ns) {
    thread->burst_start_ns = time_ns;
    thread->is_in_burst = 1;
}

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

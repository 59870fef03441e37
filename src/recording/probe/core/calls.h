/* What every wrapper does: time the call, and log it or add it to the profile.
 *
 *     call c;
 *     begin_call(&c, &called);
 *     enter(&c);              a poll leaves this to `found`
 *     ... the real call ...
 *     returned(&c);
 *     end_call(&c);
 */
#pragma once
#include "base.h"
#include "clock.h"
#include "counting.h"
#include "hooks.h"
#include "idling.h"
#include "lanes.h"
#include "process.h"
#include "threads.h"

#pragma GCC visibility push(hidden)

/* A wrapper has one of these, and sets only its name. */
typedef struct {
    const char *name;
    /* Its cells in the profile: those of the first thread, and those that the others share. */
    cell_record **first_cells, **shared_cells;
} function;

typedef struct call {
    function *called;
    int64_t enter_ns, exit_ns;
    /* Of its message, or NONE. */
    int64_t bytes;
    int has_received, is_entered;
    /* A hash of whom it names. */
    uint64_t addressees;
    /* The key of its site, if that was found before it is entered. */
    int64_t site;
} call;

/* The probe's own code takes about half of this between two polls, so a shorter gap holds no work to speak of. */
enum { TIGHT_GAP_NS = 200 };
static inline int is_tight(int64_t gap_ns) { return gap_ns <= TIGHT_GAP_NS + 2 * reading_cost_ns(); }

/* If not, a wrapper only passes its call on. */
static inline int is_watching(void) { return process.is_on && !this_thread.is_in_call; }

static inline void begin_call(call *c, function *called) {
    pause_counters();
    this_thread.is_in_call = 1;
    NOTIFY(burst_ends);
    *c = (call){.called = called, .enter_ns = now_ns(), .bytes = NONE};
    take_sleep_as_idle(c->enter_ns);
    if (!this_thread.lane) start_thread();
    NOTIFY(call_begins, c);
}

/* Before it is entered. By this a replay sees that a call goes to others than it did. */
static inline void addresses(call *c, int peer, int tag) {
    c->addressees = mix(mix(c->addressees, (uint32_t)peer), (uint32_t)tag);
}

void log_entry(const call *c);

/* Ends the burst. */
static inline void enter(call *c) {
    c->is_entered = 1;
    if (process.is_tracing) log_entry(c);
}

/* Takes the time after the real call. */
static inline void returned(call *c) { c->exit_ns = now_ns(); }

/* For a poll that has returned: enters it if it has found something, and otherwise counts a failure. Says which. */
int found(call *c, int has_found);
/* For a call that has returned and can only be part of a wait. It counts as a failed poll, of which no client is told. */
void count_as_polling(const call *c);
/* Only in a trace: whether this thread is in the program's code, and its last call was a poll that failed. Not if all its
 * sleep is idle anyway. */
int is_between_polls(void);
/* Around a sleep there, which counts as polling if the next call is a poll too. */
int64_t begin_sleep(void);
void note_sleep(int64_t start_ns);
/* Polls can run to millions. So a failed one's event is logged only if it is news, or the first or last between two calls. */
void log_failure(const call *c, transfer_record event, int is_news);

void end_call(const call *c);

/* The calls of a runtime that runs the program's code within them. They do not nest, because that code ends the
 * call, and no client is told of them. */

/* After `pause_burst`, which gave this time: the burst has ended there. */
void end_burst_in(const char *name, int64_t site, int64_t time_ns);
/* The next burst begins, as if after this call. `piece` is as in `return_record`. */
void return_as(const char *name, int64_t site, uint64_t piece);
/* For a poll that has failed since that time. The burst goes on. */
void return_from_failed_poll(int64_t paused_ns);
/* Logs the end of a burst that no call ends, after `pause_burst`. */
void end_burst_of_thread(int64_t site, int64_t time_ns);

#pragma GCC visibility pop

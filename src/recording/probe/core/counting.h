/* Gives each burst of a thread its counts. The counters are read first on the way into the probe and last on the way out, and what
 * those readings count themselves is taken off. So neither the runtime, nor a poll that fails, nor the probe is counted. */
#pragma once
#include "base.h"
#include "hooks.h"
#include "meter.h"
#include "process.h"

#pragma GCC visibility push(hidden)

/* Gives this thread its meter. Where that fails, its bursts have no values. */
void start_counters(void);
/* The same for a thread that is running already, and cannot be asked. Its counters start at once. */
void start_counters_of(thread_state *other, pid_t id);
/* A burst is about to begin. Until this is called or a burst has ended, a new meter's sums are unknown. */
void clear_counts(void);
/* Defines what any thread's meter has counted in its burst so far. The meter is left as it is, and may be NULL. */
void define_counts(const meter *m, int is_paused, int64_t time_ns);
/* Logs the sums of the burst that ends here, and starts on the next. */
void log_counts(int64_t time_ns);
/* Logs those of this thread's counters that have turned out to read a level. */
void define_gauges(void);
/* For a thread that ends. */
void forget_counters(void);

static inline void pause_counters(void) {
    edges.program_stops();
    if (this_thread.meter) pause_meter(this_thread.meter);
    edges.counters_have_paused();
}

static inline void resume_counters(void) {
    if (this_thread.meter) resume_meter(this_thread.meter);
    edges.program_runs();
}

/* After a wait for other threads of the process. */
static inline void resume_own_counters(void) {
    if (this_thread.meter) resume_own_part(this_thread.meter);
    edges.program_runs();
}

/* Whether even a few instructions of a runtime would show in this thread's counters. */
static inline int counts_instructions(void) { return this_thread.meter && this_thread.meter->is_fine_grained; }

/* The readings lie outside a call's times. In a loop of failed polls they would otherwise add up to most of a burst. */
static inline int64_t reading_cost_ns(void) { return this_thread.meter ? this_thread.meter->cost_ns : 0; }

#pragma GCC visibility pop

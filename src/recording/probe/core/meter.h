/* Sums a thread's counters over each burst. They are read first on the way into the probe and last on the way out, so
 * neither the runtime, nor a poll that fails, nor the probe's own log is counted. */
#pragma once
#include "base.h"
#include "papi_sets.h"
#include "perf_group.h"
#include "process.h"

#pragma GCC visibility push(hidden)

typedef struct {
    int64_t values[MAX_SET];
    /* If this grows, the kernel multiplexed the perf group. */
    int64_t off_ns;
} reading;

typedef struct meter {
    int count;
    perf_group perf;
    papi_sets papi;
    reading resumed;
    int64_t sums[MAX_SET];
    /* The least time that resuming and pausing take together. */
    int64_t cost_ns;
} meter;

/* Starts the counters at these places in the settings. The meter must be closed even if that fails. */
outcome_of_opening open_meter(meter *m, const int chosen[], int count);
void close_meter(meter *m);
void resume_meter(meter *m);
void pause_meter(meter *m);
void define_fault(int counter_place, outcome_of_opening outcome);

/* Gives this thread its meter. Where that fails, its bursts have no values. */
void start_counters(void);
/* Logs the sums of the burst that ends here, and starts on the next. */
void log_counts(int64_t time_ns);
void stop_counters(void);
/* The same, for a thread that ends. */
void forget_counters(void);

static inline void pause_counters(void) { if (this_thread.meter) pause_meter(this_thread.meter); }
static inline void resume_counters(void) { if (this_thread.meter) resume_meter(this_thread.meter); }

/* The readings lie outside a call's times. In a loop of failed polls they would otherwise add up to most of a burst. */
static inline int64_t reading_cost_ns(void) { return this_thread.meter ? this_thread.meter->cost_ns : 0; }

#pragma GCC visibility pop

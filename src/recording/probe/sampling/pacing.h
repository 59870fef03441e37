/* How often an event is sampled. A short run needs many samples a second, and a long one must not fill the disk. */
#pragma once
#include "../core/base.h"
#include "../core/settings.h"

#pragma GCC visibility push(hidden)

/* An event that is sampled. */
typedef struct {
    int file;
    /* By which the kernel names it in a ring. */
    uint64_t id;
    /* What a sample stands for, and the least that this may be. */
    int64_t period, least_period;
    /* Its samples in all, and those since that time. */
    int64_t count, recent_count, since_ns;
    /* It is slowed down only after so many. */
    int64_t brisk_count;
    /* The kernel has stopped it, for overflowing too often. */
    int is_throttled;
} source;

/* Whether the kernel would let a counter of the processor overflow without stopping it. */
int may_sample_processor(void);
/* This period of a clock, or a longer one if the kernel would stop that. */
int64_t allowed_period_ns(int64_t period_ns);
/* The period with which a counter begins, or 0 if it cannot be sampled. */
int64_t first_period_of(const counter *c);

/* These change the period where that is due, so the ring must have no samples of the old one. They may run on the helper. */
void pace_clock(source *clock);
/* `sharers` is the number of the thread's counters that are sampled. */
void pace_counter(source *counted, int sharers, int64_t time_ns);
/* The clock's pacing begins anew. */
void restart_clock(source *clock, int64_t period_ns, int64_t brisk_count);
/* For an event that the kernel has stopped. This also starts it again. */
void slow_down(source *throttled);

/* How the events of a trace begin. The period is near no simple fraction of a round time, with which it would keep in step. */
enum { FIRST_PERIOD_NS = 261803, BRISK_SAMPLES_OF_TIME = 100, BRISK_SAMPLES_OF_COUNTER = 1000 };

#pragma GCC visibility pop

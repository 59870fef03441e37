/* Samples one thread: by its processor time, and on the overflow of each of its counters.
 *
 * Reading the counters at each tick would share the counts out by time, and so give them to the wrong functions. */
#pragma once
#include "../core/base.h"
#include "../core/meter.h"
#include "helper.h"
#include "pacing.h"
#include "ring.h"

#pragma GCC visibility push(hidden)

typedef struct {
    int64_t time_ns, weight;
    uintptr_t address;
    /* The place of its event in the meter's group, or NONE for time. */
    int input;
    /* It was taken between `mark_run` and `mark_stop`. */
    int is_in_program;
} sample;

/* Events that share a ring. Before Linux 5.19 the clock cannot share one with the processor's counters. */
typedef struct {
    /* Never NULL. Without events it stays empty. */
    ring *ring;
    /* The positions between which the thread was last in the program's code. */
    uint64_t runs_from, runs_until;
    /* A source without a period is not sampled. */
    int source_count;
    source sources[MAX_EVENTS];
} feed;

typedef struct sampler {
    struct sampler *previous, *next;
    void *owner;
    spinlock lock;
    feed time, counts;
    /* Whose counters those are. */
    meter *meter;
    /* What has left the rings, and has not been taken yet. */
    sample *collected;
    size_t count, capacity;
} sampler;

/* Of all samplers together. */
typedef struct { int64_t lost, throttled; } mishaps;
extern mishaps sampling_mishaps;

/* Samples the time of the thread with that id, or with 0 of this one. NULL with the cause in errno, if that fails. */
sampler *start_sampler(pid_t thread, int64_t first_period_ns, void *owner);
/* Adds those of the meter's events that have a period. Says whether it has worked. */
int follow_meter(sampler *s, meter *m);
/* Before that meter is closed. */
void leave_meter(sampler *s);
void end_sampler(sampler *s);

#define STILL_RUNNING UINT64_MAX

/* The thread is about to run the program's code, and it has just left that. These lie within what the counters count, so they
 * always run the same instructions. */
static inline void mark_run(sampler *s) {
    s->time.runs_from = end_of_ring(s->time.ring);
    s->counts.runs_from = end_of_ring(s->counts.ring);
    __atomic_store_n(&s->time.runs_until, STILL_RUNNING, __ATOMIC_RELEASE);
    __atomic_store_n(&s->counts.runs_until, STILL_RUNNING, __ATOMIC_RELEASE);
}

static inline void mark_stop(sampler *s) {
    if (s->time.runs_until != STILL_RUNNING) return;
    __atomic_store_n(&s->time.runs_until, end_of_ring(s->time.ring), __ATOMIC_RELEASE);
    __atomic_store_n(&s->counts.runs_until, end_of_ring(s->counts.ring), __ATOMIC_RELEASE);
}

/* Empties the rings. This must come between a stop and the next run, which would overwrite the marks. */
void collect_samples(sampler *s);

/* After that: the next so many samples of time have this period. */
void keep_period(sampler *s, int64_t period_ns, int64_t count);

/* It is given samples that are in no order, while their sampler is locked. */
typedef void sample_taker(const sampler *s, const sample samples[], size_t count);
/* Hands over those that have been collected. */
void take_samples(sampler *s, sample_taker *taker);
/* Collects and hands over those of all threads, which go on meanwhile. */
void take_all_samples(sample_taker *taker);

#pragma GCC visibility pop

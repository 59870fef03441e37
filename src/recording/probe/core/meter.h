/* Sums a set of counters over the times between `resume_meter` and `pause_meter`. */
#pragma once
#include "base.h"
#include "breakpoints.h"
#include "papi_sets.h"
#include "perf_group.h"

#pragma GCC visibility push(hidden)

typedef struct {
    int count;
    /* Places in the settings. */
    int members[MAX_SET];
} counter_set;

/* A meter's inputs are the events of its group, and after room for those the counters that PAPI reads. */
enum { FIRST_OF_PAPI = MAX_EVENTS, MAX_INPUTS = MAX_EVENTS + MAX_SET };

typedef struct {
    perf_reading perf;
    int64_t papi[MAX_SET];
} reading;

/* How a counter follows from the inputs. Without terms it is unknown. */
typedef struct {
    int term_count, inputs[MAX_TERMS];
    /* What its events are to begin with, or 0. */
    int64_t sample_period;
    int64_t weights[MAX_TERMS];
} recipe;

typedef struct meter {
    int count, papi_count;
    recipe recipes[MAX_SET];
    perf_group perf;
    papi_sets papi;
    /* An event that rises whenever the thread runs, or NONE. */
    int pulse;
    /* Some of its events rise with every instruction. */
    int is_fine_grained;
    reading resumed, paused;
    int64_t sums[MAX_INPUTS];
    /* What the probe itself adds to each input, from resuming to pausing. It is taken off. */
    int64_t costs[MAX_INPUTS];
    /* They cannot be found while another user has the counters. */
    int has_costs;
    /* The kernel has stopped an event during the burst, for overflowing too often. */
    int is_spoiled;
    /* The least time that resuming and pausing take together. */
    int64_t cost_ns;
    /* How often each of PAPI's counters has gone up and down. */
    int64_t rises[MAX_SET], falls[MAX_SET];
    allowance hits;
    /* When its breakpoints were placed. */
    uint64_t libraries;
} meter;

/* Starts the counters of the thread with that id, or with 0 of this one. If that fails, `count` is the member that is the
 * cause. The meter must be closed in either case. */
outcome_of_opening open_meter(meter *m, const counter_set *set, pid_t thread);
void close_meter(meter *m);
void resume_meter(meter *m);
/* The same, but the counters of the whole process or node have gone on meanwhile, for the other threads. */
void resume_own_part(meter *m);
void pause_meter(meter *m);
/* Whose work it counts: one of the scopes in records.h. */
int scope_of(const counter *c);
/* What a member has counted since the sums were set, or UNKNOWN. */
int64_t value_of(const meter *m, int member);
/* Whether all of a member's events leave samples. */
int leaves_samples(const meter *m, int member);
void set_sums(meter *m, int64_t value);
/* Whether a member has fallen more often than a running count that wraps around would. */
int is_falling(const meter *m, int member);

#pragma GCC visibility pop

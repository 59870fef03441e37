/* Counts one thread's events and breakpoints through perf_event_open, as one group that one system call reads. */
#pragma once
#include "base.h"

#include <linux/perf_event.h>

#include "settings.h"

#pragma GCC visibility push(hidden)

typedef struct {
    int count;
    /* The first is the leader. */
    int files[MAX_SET];
    /* Of each member, in the whole set. */
    int places[MAX_SET];
} perf_group;

int open_event(struct perf_event_attr *attributes, int leader);
/* Whether the system refuses even the most harmless event. */
int is_perf_forbidden(void);
outcome_of_opening add_to_perf(perf_group *group, counter *wanted, int place);
void start_perf(const perf_group *group);
/* Gives how long the kernel has kept the group off the processor so far. */
int64_t read_perf(const perf_group *group, int64_t values[]);
void close_perf(perf_group *group);

#pragma GCC visibility pop

/* Counts one thread's events and breakpoints through perf_event_open, as one group that one system call reads.
 *
 * The group is not pinned. So it gives way to other users of the processor's counters, and comes back when they have gone. */
#pragma once
#include "base.h"
#include "settings.h"

#include <sys/types.h>

#pragma GCC visibility push(hidden)

enum { MAX_EVENTS = 2 * MAX_SET };

typedef struct {
    /* The id of the thread that is counted, or 0 for the one that opens the group. */
    pid_t thread;
    int count;
    /* The first is the leader. */
    int files[MAX_EVENTS];
    struct perf_event_attr events[MAX_EVENTS];
    /* With which each was opened, or 0 if it leaves no samples. */
    int64_t periods[MAX_EVENTS];
} perf_group;

/* As the kernel gives it. */
typedef struct {
    int64_t count, enabled_ns, running_ns, values[MAX_EVENTS];
} perf_reading;

int open_event_of(pid_t thread, struct perf_event_attr *attributes, int leader);
/* Each sample then has the event's id, the address and the time. */
void ask_for_samples(struct perf_event_attr *attributes, int64_t period);
/* Hundreds of threads with a file for each event would leave the program none. So most of ours lie above its limit. Gives the
 * file's new number, or closes it. */
int out_of_the_way(int file);
/* Whether the system refuses even the most harmless event. */
int is_perf_forbidden(void);
int has_hardware_counters(void);

/* Gives the event's place in the group. Counters that need the same event share it. With a period it leaves samples, if it can. */
outcome_of_opening add_to_perf(perf_group *group, const struct perf_event_attr *event, int64_t period, int *place);
void start_perf(const perf_group *group);
/* Its count is 0 if that has failed. */
void read_perf(const perf_group *group, perf_reading *reading);
void close_perf(perf_group *group);

#pragma GCC visibility pop

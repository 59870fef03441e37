/* Sums where the rank's main thread spends its bursts, by the site at which each begins. */
#pragma once
#include "../core/base.h"

#pragma GCC visibility push(hidden)

enum { REMEMBERED_BURSTS = 16 };

typedef struct {
    /* The key in both trees. A site's history has the address 0, and no length. */
    uint64_t site, address;
    /* The length of the bursts that the samples are from, rounded down to a power of two. */
    uint64_t burst_ns;
    int64_t ns;
} spent_time;

typedef struct {
    spent_time total;
    int64_t bursts, undisturbed_bursts, next_visit, longest_ns;
    struct { uint64_t end_site; int64_t ns; } latest[REMEMBERED_BURSTS];
} site_history;

/* Says whether it has begun. If not, errno has the cause. */
int start_summing(void);
void stop_summing(void);
/* Made at first use. NULL without memory. */
site_history *history_of(uint64_t site);
/* With which its bursts are sampled. Its children have the same, since each sample takes some of their time. */
int64_t period_for(const site_history *site);
/* Gives the samples so far to the running burst, which has taken so long. */
void end_summed_burst(int64_t ns);
/* The samples since then were in a call, and are dropped. With NULL, so are the next. */
void begin_summed_burst(site_history *site);
int is_in_burst(void);
/* By a clock that the nodes share. */
int64_t date_ns(void);
/* The rank has stood still since this date. */
void note_pause(int64_t start_ns);
/* Writes all that has been sampled, and fills `mappings`. Only during a call. */
int write_samples(void);

#pragma GCC visibility pop

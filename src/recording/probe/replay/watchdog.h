/* A thread in each rank of a replay. It says when its rank stands still, and ends the rank when the job must stop.
 *
 * One rank that waits proves nothing, so `record` calls it a stall only when all have said so. Notes are plain files,
 * because what is written to a mapping may not be seen on other hosts.
 */
#pragma once
#include "../core/base.h"

#include <stdatomic.h>

#pragma GCC visibility push(hidden)

/* What the watchdog sees. */
typedef struct {
    _Atomic uint64_t steps;
    /* The name of the latest. It is NULL until the watchdog runs. */
    const char *_Atomic call;
    _Atomic int is_waiting, is_finished;
    /* The longest that the leader took from one call to the next. */
    _Atomic int64_t longest_ns;
} rank_progress;

extern rank_progress progress;

static inline void show_progress(void) {
    uint64_t steps = atomic_load_explicit(&progress.steps, memory_order_relaxed);
    atomic_store_explicit(&progress.steps, steps + 1, memory_order_relaxed);
}

/* In a call that starts the runtime. Says whether it runs. */
int start_watchdog(const char *call_name);
void stop_watchdog(void);

#pragma GCC visibility pop

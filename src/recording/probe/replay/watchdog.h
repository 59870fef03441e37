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
    /* Some thread has taken a step since the watchdog last looked. */
    _Atomic int has_moved;
    /* The name of the latest. It is NULL until the watchdog runs. */
    const char *_Atomic call;
    _Atomic int is_waiting, is_finished;
    /* The longest that the leader took from one call to the next. */
    _Atomic int64_t longest_ns;
} rank_progress;

extern rank_progress progress;

/* All threads come here at every step, so it writes only if that is news. */
static inline void show_progress(void) {
    if (!atomic_load_explicit(&progress.has_moved, memory_order_relaxed)) progress.has_moved = 1;
}

/* Starts the watchdog, unless it is running. Says whether it is now. */
int watch_progress(const char *call_name);
void stop_watchdog(void);

#pragma GCC visibility pop

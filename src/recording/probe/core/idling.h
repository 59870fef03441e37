/* Takes the time without work out of a burst: short visits to a runtime, and for some threads their sleep. */
#pragma once
#include "base.h"
#include "clock.h"
#include "counting.h"

#pragma GCC visibility push(hidden)

/* From now on, time in which this thread does not run is idle. That is for threads that wait for each other in ways that the
 * probe does not see. */
void watch_sleep(thread_state *thread);
int64_t measure_sleep(thread_state *thread, int64_t time_ns);

/* How long the thread has slept since this was last asked. */
static inline int64_t sleep_until(thread_state *thread, int64_t time_ns) { return thread->is_sleep_watched ? measure_sleep(thread, time_ns) : 0; }

/* The thread leaves the program's code, and its counters stop. Gives the time. */
static inline int64_t pause_burst(void) {
    pause_counters();
    this_thread.is_in_call = 1;
    int64_t time_ns = now_ns();
    this_thread.idle_ns += sleep_until(&this_thread, time_ns);
    return time_ns;
}

/* It goes on with the same burst. */
void continue_burst(int64_t paused_ns);

#pragma GCC visibility pop

/* Takes the time without work out of a burst: short visits to a runtime, and for some threads their sleep. */
#pragma once
#include "base.h"
#include "clock.h"
#include "counting.h"

#pragma GCC visibility push(hidden)

/* Threads wait for each other in ways that the probe does not see. So all sleep of a created thread is idle. The first may as well
 * be reading a file, which is useful, so its sleep is idle only as far as created threads have run meanwhile. */
void watch_sleep(thread_state *thread, int idle_sleep);
int64_t measure_idle_sleep(thread_state *thread, int64_t time_ns);

/* How much of its sleep has been idle, since that was last asked. */
static inline int64_t sleep_until(thread_state *thread, int64_t time_ns) { return thread->idle_sleep ? measure_idle_sleep(thread, time_ns) : 0; }
/* After time that is in a burst. */
static inline void take_sleep_as_idle(int64_t time_ns) { this_thread.idle_ns += sleep_until(&this_thread, time_ns); }
/* After time that is in no burst, or idle anyway. */
static inline void skip_sleep(int64_t time_ns) { sleep_until(&this_thread, time_ns); }

/* The thread leaves the program's code, and its counters stop. Gives the time. */
static inline int64_t pause_burst(void) {
    pause_counters();
    this_thread.is_in_call = 1;
    int64_t time_ns = now_ns();
    take_sleep_as_idle(time_ns);
    return time_ns;
}

/* The same, unless it is in a call and so has left already. */
static inline int64_t pause_unless_in_call(void) { return this_thread.is_in_call ? now_ns() : pause_burst(); }

/* It is back in the program's code, and its counters go on. */
static inline void let_run(void) {
    this_thread.is_in_call = 0;
    resume_own_counters();
}

/* It goes on with the same burst. */
void continue_burst(int64_t paused_ns);

#pragma GCC visibility pop

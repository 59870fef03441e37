#include "sleeps.h"

#include <sched.h>
#include <unistd.h>

#include "calls.h"

/* The body of a wrapper. */
#define SLEEPS(name, ...) { \
    if (!is_between_polls()) return NEXT(name)(__VA_ARGS__); \
    int64_t start_ns = begin_sleep(); \
    __auto_type result = NEXT(name)(__VA_ARGS__); \
    note_sleep(start_ns); \
    return result; \
}

unsigned sleep(unsigned seconds) SLEEPS(sleep, seconds)
int usleep(useconds_t microseconds) SLEEPS(usleep, microseconds)
int nanosleep(const struct timespec *time, struct timespec *rest) SLEEPS(nanosleep, time, rest)

static int yield_between_polls(void) SLEEPS(sched_yield)

/* The threads of a pool yield in a loop while they wait for work. */
int sched_yield(void) {
    static THREAD_LOCAL int64_t last_ns;
    if (!this_thread.idle_sleep || !is_watching() || is_between_polls()) return yield_between_polls();
    const int64_t paused_ns = pause_burst();
    if (is_tight(paused_ns - last_ns)) this_thread.idle_ns += paused_ns - last_ns - reading_cost_ns();
    int result = NEXT(sched_yield)();
    last_ns = now_ns();
    continue_burst(paused_ns);
    return result;
}

int sleep_by_clock(clockid_t clock, int flags, const struct timespec *time, struct timespec *rest)
    SLEEPS(clock_nanosleep, clock, flags, time, rest)

__attribute__((weak)) int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *rest) {
    return sleep_by_clock(clock, flags, time, rest);
}

#include "idling.h"

/* The processor's clock takes a system call, so it is read at most this often. A sleep that is missed is shorter. */
enum { MIN_INTERVAL_NS = 20000 };

void watch_sleep(thread_state *thread) {
    if (thread->is_sleep_watched) return;
    thread->compared_ns = now_ns();
    thread->compared_cpu_ns = clock_ns(thread->cpu_clock);
    thread->is_sleep_watched = 1;
}

int64_t measure_sleep(thread_state *thread, int64_t time_ns) {
    int64_t elapsed_ns = time_ns - thread->compared_ns;
    if (elapsed_ns < MIN_INTERVAL_NS) return 0;
    int64_t cpu_ns = clock_ns(thread->cpu_clock);
    int64_t slept_ns = elapsed_ns - (cpu_ns - thread->compared_cpu_ns);
    thread->compared_ns = time_ns;
    thread->compared_cpu_ns = cpu_ns;
    return slept_ns > 0 ? slept_ns : 0;
}

void continue_burst(int64_t paused_ns) {
    int64_t time_ns = now_ns();
    this_thread.idle_ns += time_ns - paused_ns + reading_cost_ns();
    sleep_until(&this_thread, time_ns);
    this_thread.is_in_call = 0;
    resume_own_counters();
}

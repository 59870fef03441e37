#include "idling.h"

#include "threads.h"

/* The processor's clock takes a system call, so it is read at most this often. A sleep that is missed is shorter. */
enum { MIN_INTERVAL_NS = 20000 };
/* The other threads' clocks take a system call each. Their work up to this long ago can make a sleep pass for idle. */
enum { MAX_AGE_OF_OTHERS_NS = 10000000 };

void watch_sleep(thread_state *thread, int idle_sleep) {
    thread->compared_ns = now_ns();
    thread->compared_cpu_ns = clock_ns(thread->cpu_clock);
    thread->idle_sleep = idle_sleep;
}

static int64_t measure_sleep(thread_state *thread, int64_t time_ns) {
    int64_t elapsed_ns = time_ns - thread->compared_ns;
    if (elapsed_ns < MIN_INTERVAL_NS) return 0;
    int64_t cpu_ns = clock_ns(thread->cpu_clock);
    int64_t slept_ns = elapsed_ns - (cpu_ns - thread->compared_cpu_ns);
    thread->compared_ns = time_ns;
    thread->compared_cpu_ns = cpu_ns;
    return slept_ns > 0 ? slept_ns : 0;
}

int64_t measure_idle_sleep(thread_state *thread, int64_t time_ns) {
    const int64_t slept_ns = measure_sleep(thread, time_ns);
    if (thread->idle_sleep == ALL_SLEEP) return slept_ns;
    if (slept_ns < MIN_INTERVAL_NS && time_ns - thread->others_read_ns < MAX_AGE_OF_OTHERS_NS) return 0;
    const int64_t earlier_ns = thread->others_cpu_ns;
    thread->others_cpu_ns = cpu_time_of_created_threads();
    thread->others_read_ns = time_ns;
    const int64_t beside_ns = thread->others_cpu_ns > earlier_ns ? thread->others_cpu_ns - earlier_ns : 0;
    return beside_ns < slept_ns ? beside_ns : slept_ns;
}

void continue_burst(int64_t paused_ns) {
    int64_t time_ns = now_ns();
    this_thread.idle_ns += time_ns - paused_ns + reading_cost_ns();
    skip_sleep(time_ns);
    let_run();
}

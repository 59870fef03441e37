#include "pacing.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

#include "../core/clock.h"
#include "helper.h"

/* A sample takes up to 25 microseconds in a virtual machine, so this gap costs under 3%. It doubles after each stage. */
enum { LATER_PERIOD_NS = 4 * FIRST_PERIOD_NS, SAMPLES_IN_STAGE = 16000, MAX_DOUBLINGS = 6 };
/* A counter's rate is judged by so many samples. Its period falls only after so long, lest the next busy phase flood the ring. */
enum { SAMPLES_FOR_RATE = 32 };
#define QUIET_NS NS_PER_SECOND
enum { SLOWDOWN_IF_THROTTLED = 16 };

/* No core counts more events in a second, nor more misses. They are not round, so that no period is in step with a loop. */
#define MAX_EVENTS_PER_SECOND INT64_C(21236000000)
#define MAX_MISSES_PER_SECOND (MAX_EVENTS_PER_SECOND / 10)
/* The kernel never stops its own events. */
enum { LEAST_PERIOD_OF_FAULTS = 13 };
/* The kernel counts overflows by its tick, and below this a single one can be too many. */
enum { MIN_OVERFLOWS_PER_SECOND = 2000 };
/* A clock stays this far below the rate that the kernel allows. */
enum { MARGIN_OF_RATE = 2 };

/* On a core without a tick the kernel never forgets an overflow, and so stops every event sooner or later. */
static int has_tickless_cores(void) {
    FILE *list = fopen("/sys/devices/system/cpu/nohz_full", "re");
    if (!list) return 0;
    const int first = fgetc(list);
    fclose(list);
    return isdigit(first);
}

/* What the kernel allows. It lowers that where overflows are slow, as in a virtual machine. */
static long overflows_per_second(void) {
    long rate = 0;
    FILE *file = fopen("/proc/sys/kernel/perf_event_max_sample_rate", "re");
    if (!file) return 0;
    if (fscanf(file, "%ld", &rate) != 1) rate = 0;
    fclose(file);
    return rate;
}

int may_sample_processor(void) { return overflows_per_second() >= MIN_OVERFLOWS_PER_SECOND && !has_tickless_cores(); }

int64_t allowed_period_ns(int64_t period_ns) {
    static _Atomic long rate = NONE;
    if (rate == NONE) rate = overflows_per_second();
    return rate > 0 ? MAX(period_ns, MARGIN_OF_RATE * NS_PER_SECOND / rate) : period_ns;
}

static int is_prime(int64_t number) {
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return 0;
    return 1;
}

/* With such a period the overflows visit every instruction of a loop alike. */
static int64_t prime_from(int64_t number) {
    while (!is_prime(number)) number++;
    return number;
}

static int is_clock(const struct perf_event_attr *event) {
    return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CPU_CLOCK || event->config == PERF_COUNT_SW_TASK_CLOCK);
}

int64_t first_period_of(const counter *c) {
    if (!c->term_count) return 0;
    /* The samples of a difference would be mostly noise, and those in the kernel name no function of the program. */
    for (const term *own = c->terms; own < c->terms + c->term_count; own++)
        if (own->weight < 0 || !own->event.exclude_kernel || is_clock(&own->event)) return 0;
    if (c->terms[0].event.type == PERF_TYPE_SOFTWARE) return LEAST_PERIOD_OF_FAULTS;
    if (!may_sample_processor()) return 0;
    const int64_t most = c->traits & COUNTS_MISSES ? MAX_MISSES_PER_SECOND : MAX_EVENTS_PER_SECOND;
    return prime_from(most / MAX(overflows_per_second(), MIN_OVERFLOWS_PER_SECOND));
}

static void set_period(source *s, int64_t period) {
    if (!system_call(SYS_ioctl, s->file, PERF_EVENT_IOC_PERIOD, &period)) s->period = period;
}

/* The time that should lie between its next samples. */
static int64_t gap_ns_of(const source *s) {
    if (s->count < s->brisk_count) return FIRST_PERIOD_NS;
    return (int64_t)LATER_PERIOD_NS << MIN(s->count / SAMPLES_IN_STAGE, MAX_DOUBLINGS);
}

void pace_clock(source *clock) {
    if (clock->count >= clock->brisk_count && gap_ns_of(clock) > clock->period) set_period(clock, gap_ns_of(clock));
}

void restart_clock(source *clock, int64_t period_ns, int64_t brisk_count) {
    clock->count = 0;
    clock->brisk_count = brisk_count;
    if (MAX(period_ns, clock->least_period) != clock->period) set_period(clock, MAX(period_ns, clock->least_period));
}

void pace_counter(source *counted, int sharers, int64_t time_ns) {
    const int64_t elapsed_ns = time_ns - counted->since_ns;
    const int is_quiet = elapsed_ns > QUIET_NS;
    if (elapsed_ns <= 0 || (counted->recent_count < SAMPLES_FOR_RATE && !is_quiet)) return;
    /* All counters together get twice as many samples as the time. */
    const double gap_ns = (double)gap_ns_of(counted) * MAX(sharers, 2) / 2;
    const double excess = (double)counted->recent_count * gap_ns / (double)elapsed_ns;
    if (excess > 2) {
        set_period(counted, prime_from((int64_t)((double)counted->period * excess)));
    } else if (excess < 0.5) {
        if (!is_quiet) return;
        if (counted->period > counted->least_period) set_period(counted, prime_from(MAX(counted->period / 2, counted->least_period)));
    }
    counted->recent_count = 0;
    counted->since_ns = time_ns;
}

void slow_down(source *throttled) {
    throttled->is_throttled = 0;
    throttled->least_period = prime_from(MIN(throttled->least_period * SLOWDOWN_IF_THROTTLED, MAX_EVENTS_PER_SECOND));
    set_period(throttled, MAX(throttled->period, throttled->least_period));
}

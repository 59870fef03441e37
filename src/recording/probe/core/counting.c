#include "counting.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "calls.h"
#include "cancelling.h"
#include "heapless.h"
#include "ownership.h"
#include "sets.h"

enum { TRIED_READINGS = 32, PRCTL_ARGUMENTS = 4 };

/* As a wrapper enters and leaves the probe, with nothing in between. */
__attribute__((noinline)) static void rehearse(void) {
    call c;
    if (!is_watching()) return;
    pause_counters();
    /* The compiler must keep a frame, as it does for a wrapper. */
    __asm__ volatile("" : : "r"(&c) : "memory");
    resume_counters();
}

/* The least that each input rises from resuming to pausing, and the least time of that. It fails while another user has the counters. */
static int64_t find_least(meter *m, int with_wrapper, int64_t least[MAX_INPUTS]) {
    int64_t least_ns = INT64_MAX;
    for (int i = 0; i < MAX_INPUTS; i++) least[i] = INT64_MAX;
    for (int round = 0; round < TRIED_READINGS; round++) {
        set_sums(m, 0);
        int64_t start_ns = now_ns();
        resume_counters();
        if (with_wrapper) rehearse();
        pause_counters();
        int64_t ns = now_ns() - start_ns;
        if (ns < least_ns) least_ns = ns;
        if (m->perf.count && m->sums[0] == UNKNOWN) return UNKNOWN;
        for (int i = 0; i < MAX_INPUTS; i++)
            if (m->sums[i] != UNKNOWN && m->sums[i] < least[i]) least[i] = m->sums[i];
    }
    return least_ns;
}

/* A burst holds one pair of readings, and a wrapper's way out and in. With a wrapper between them, the readings are two pairs. */
static void find_costs(meter *m) {
    int64_t bare[MAX_INPUTS], wrapped[MAX_INPUTS];
    this_thread.is_in_call = 0;
    int64_t bare_ns = find_least(m, 0, bare);
    m->has_costs = bare_ns != UNKNOWN && find_least(m, 1, wrapped) != UNKNOWN;
    this_thread.is_in_call = 1;
    if (!m->has_costs) return;
    m->cost_ns = bare_ns;
    for (int i = 0; i < MAX_INPUTS; i++) m->costs[i] = wrapped[i] == INT64_MAX || wrapped[i] < bare[i] ? 0 : wrapped[i] - bare[i];
}

void define_gauges(void) {
    const meter *m = this_thread.meter;
    for (int i = 0; m && i < m->count; i++) {
        const int place = counted_set.members[i];
        if (is_falling(m, i) && !settings.counters[place].wraps_around) define_fault(place, (outcome_of_opening){GAUGE, ""});
    }
}

static void stop_counters(void) {
    PUT_OFF_CANCELLING;
    meter *m = this_thread.meter;
    if (!m) return;
    define_gauges();
    NOTIFY(counters_end);
    /* Another thread may be reading it. */
    lock_threads();
    this_thread.meter = NULL;
    unlock_threads();
    close_meter(m);
    give_pages_back(m, sizeof *m);
}

void forget_counters(void) {
    int has_used_papi = this_thread.meter && this_thread.meter->papi_count;
    stop_counters();
    if (has_used_papi) leave_papi();
}

/* NULL if it cannot count. */
static meter *new_meter(pid_t thread) {
    if (!counted_set.count) return NULL;
    meter *m = take_pages(sizeof *m);
    if (!m) return give_up();
    outcome_of_opening outcome = open_meter(m, &counted_set, thread);
    if (!outcome.fault) return m;
    define_fault(counted_set.members[m->count], outcome);
    close_meter(m);
    give_pages_back(m, sizeof *m);
    return NULL;
}

void start_counters(void) {
    PUT_OFF_CANCELLING;
    meter *m = this_thread.meter = new_meter(0);
    NOTIFY(counters_start, &this_thread, 0, m);
    if (!m) return;
    find_costs(m);
    /* Nothing is known of the burst that has just ended. */
    set_sums(m, UNKNOWN);
}

void start_counters_of(thread_state *other, pid_t id) {
    PUT_OFF_CANCELLING;
    const meter *own = this_thread.meter;
    meter *m = new_meter(id);
    NOTIFY(counters_start, other, id, m);
    if (!m) return;
    /* It may sleep through its whole burst. */
    m->pulse = NONE;
    m->has_costs = 1;
    if (own && own->perf.count == m->perf.count) {
        memcpy(m->costs, own->costs, sizeof m->costs);
        m->cost_ns = own->cost_ns;
    }
    resume_meter(m);
    __atomic_store_n(&other->meter, m, __ATOMIC_RELEASE);
}

void clear_counts(void) { if (this_thread.meter) set_sums(this_thread.meter, 0); }

static int have_breakpoints_moved(const meter *m) {
    term now[MAX_TERMS];
    for (int member = 0; member < m->count; member++) {
        const counter *c = &settings.counters[counted_set.members[member]];
        const recipe *own = &m->recipes[member];
        if (c->source != FROM_BREAKPOINT) continue;
        int count = breakpoints_of(c, now);
        if (count != NONE && count != own->term_count) return 1;
        for (int i = 0; i < count; i++)
            if (now[i].event.bp_addr != m->perf.events[own->inputs[i]].bp_addr) return 1;
    }
    return 0;
}

/* Moves the breakpoints into the libraries that have been loaded since. Says whether any has moved. */
static int follow_libraries(void) {
    meter *m = this_thread.meter;
    uint64_t libraries = state_of_libraries();
    if (libraries == m->libraries) return 0;
    m->libraries = libraries;
    if (!have_breakpoints_moved(m)) return 0;
    /* The new meter would not know that this one's breakpoints have run out. */
    renew_allowance(&m->hits, &m->perf, &m->paused.perf, now_ns());
    int64_t sums[MAX_INPUTS];
    int events = m->perf.count;
    memcpy(sums, m->sums, sizeof sums);
    stop_counters();
    start_counters();
    m = this_thread.meter;
    if (m && m->perf.count == events) memcpy(m->sums, sums, sizeof sums);
    return 1;
}

/* The C library's start-up code calls this for every library that is loaded, before its constructors. To stand before
 * dlopen would change where that looks for files. A program that is built with -pg has its own, which comes first. */
void __gmon_start__(void);
void __gmon_start__(void) {
    if (!is_watching() || !settings.counter_count) return;
    pause_counters();
    this_thread.is_in_call = 1;
    define_loaded_modules();
    if (this_thread.meter) follow_libraries();
    this_thread.is_in_call = 0;
    resume_counters();
}

/* A program can turn off all its thread's counters, to leave a part out of a profile by `perf`. Ours must go on. */
int prctl(int option, ...) {
    unsigned long values[PRCTL_ARGUMENTS];
    va_list rest;
    va_start(rest, option);
    for (int i = 0; i < PRCTL_ARGUMENTS; i++) values[i] = va_arg(rest, unsigned long);
    va_end(rest);
    int result = NEXT(prctl)(option, values[0], values[1], values[2], values[3]);
    if (option != PR_TASK_PERF_EVENTS_DISABLE) return result;
    if (this_thread.meter) start_perf(&this_thread.meter->perf);
    NOTIFY(events_were_disabled);
    return result;
}

static void note_bits(uint32_t *noted, uint32_t bits) {
    if (bits & ~*noted) __atomic_or_fetch(noted, bits, __ATOMIC_RELAXED);
}

static void log_values(const meter *m, int64_t time_ns, void (*write)(const void *record)) {
    uint32_t known = 0, risen = 0;
    for (int first = 0; first < m->count; first += VALUES_IN_RECORD) {
        counts_record entry = {.kind = COUNTS, .first_counter = first, .time_ns = time_ns};
        for (int member = first; member < first + VALUES_IN_RECORD && member < m->count; member++) {
            int64_t value = entry.values[member - first] = value_of(m, member);
            if (value != UNKNOWN) known |= UINT32_C(1) << member;
            if (value > 0) risen |= UINT32_C(1) << member;
        }
        write(&entry);
    }
    note_bits(&process.header->known_counters, known);
    note_bits(&process.header->risen_counters, risen);
}

void log_counts(int64_t time_ns) {
    if (!this_thread.meter) return;
    renew_allowance(&this_thread.meter->hits, &this_thread.meter->perf, &this_thread.meter->paused.perf, time_ns);
    /* Another thread has loaded the library, so this one may have missed calls. */
    int has_missed_calls = follow_libraries();
    meter *m = this_thread.meter;
    if (!m) return;
    const int is_spoiled = __atomic_exchange_n(&m->is_spoiled, 0, __ATOMIC_RELAXED);
    if (has_missed_calls || is_spoiled || !m->has_costs) set_sums(m, UNKNOWN);
    log_values(m, time_ns, add_event);
    if (!m->has_costs) find_costs(m);
    set_sums(m, 0);
}

void define_counts(const meter *m, int is_paused, int64_t time_ns) {
    static meter copy;
    if (!m) return;
    copy = *m;
    /* Only its own thread can read what PAPI counts. */
    if (!is_paused) {
        for (int i = 0; i < copy.papi_count; i++) copy.sums[FIRST_OF_PAPI + i] = UNKNOWN;
        copy.papi_count = 0;
    }
    /* The kernel's clock for a group only ever rises, so it tells which reading came last. */
    if (!is_paused && copy.paused.perf.enabled_ns <= copy.resumed.perf.enabled_ns) pause_meter(&copy);
    renew_allowance(&copy.hits, &copy.perf, &copy.paused.perf, time_ns);
    const int has_missed_calls = state_of_libraries() != copy.libraries && have_breakpoints_moved(&copy);
    if (has_missed_calls || copy.is_spoiled || !copy.has_costs) set_sums(&copy, UNKNOWN);
    log_values(&copy, time_ns, define);
}

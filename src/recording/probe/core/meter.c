#include "meter.h"

#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "log.h"

enum { TIMED_READINGS = 32 };

void close_meter(meter *m) {
    close_perf(&m->perf);
    close_papi(&m->papi);
}

outcome_of_opening open_meter(meter *m, const int chosen[], int count) {
    memset(m, 0, sizeof *m);
    for (; m->count < count; m->count++) {
        counter *wanted = &settings.counters[chosen[m->count]];
        outcome_of_opening outcome =
            wanted->source == FROM_PAPI ? add_to_papi(&m->papi, wanted, m->count) : add_to_perf(&m->perf, wanted, m->count);
        if (outcome.fault) return outcome;
    }
    start_perf(&m->perf);
    return start_papi_sets(&m->papi);
}

void resume_meter(meter *m) {
    read_papi(&m->papi, m->resumed.values);
    m->resumed.off_ns = read_perf(&m->perf, m->resumed.values);
}

void pause_meter(meter *m) {
    reading now;
    now.off_ns = read_perf(&m->perf, now.values);
    read_papi(&m->papi, now.values);
    if (now.off_ns != m->resumed.off_ns)
        for (int i = 0; i < m->perf.count; i++) now.values[m->perf.places[i]] = UNKNOWN;
    for (int i = 0; i < m->count; i++) {
        int is_known = m->sums[i] != UNKNOWN && now.values[i] != UNKNOWN && m->resumed.values[i] != UNKNOWN;
        uint64_t change = (uint64_t)now.values[i] - (uint64_t)m->resumed.values[i];
        m->sums[i] = is_known ? (int64_t)((uint64_t)m->sums[i] + change) : UNKNOWN;
    }
}

static void time_meter(meter *m) {
    m->cost_ns = INT64_MAX;
    for (int i = 0; i < TIMED_READINGS; i++) {
        int64_t start_ns = now_ns();
        resume_meter(m);
        pause_meter(m);
        int64_t ns = now_ns() - start_ns;
        if (ns < m->cost_ns) m->cost_ns = ns;
    }
}

void define_fault(int counter_place, outcome_of_opening outcome) {
    define_text(&(fault_record){.kind = FAULT, .counter = counter_place, .cause = outcome.fault}, outcome.detail);
}

void stop_counters(void) {
    if (!this_thread.meter) return;
    close_meter(this_thread.meter);
    free(this_thread.meter);
    this_thread.meter = NULL;
}

void forget_counters(void) {
    int has_used_papi = this_thread.meter && this_thread.meter->papi.count;
    stop_counters();
    if (has_used_papi) leave_papi();
}

void start_counters(void) {
    int all[MAX_SET];
    const int count = settings.counter_count;
    if (!count || count > MAX_SET) return;
    meter *m = this_thread.meter = malloc(sizeof *m);
    if (!m) return (void)give_up();
    for (int i = 0; i < count; i++) all[i] = i;
    outcome_of_opening outcome = open_meter(m, all, count);
    if (outcome.fault) {
        define_fault(m->count < count ? m->count : 0, outcome);
        stop_counters();
        return;
    }
    time_meter(m);
    /* Nothing is known of the burst that has just ended. */
    for (int i = 0; i < count; i++) m->sums[i] = UNKNOWN;
}

void log_counts(int64_t time_ns) {
    meter *m = this_thread.meter;
    uint32_t risen = 0;
    if (!m) return;
    for (int first = 0; first < m->count; first += VALUES_IN_RECORD) {
        counts_record entry = {.kind = COUNTS, .first_counter = first, .time_ns = time_ns};
        for (int i = 0; i < VALUES_IN_RECORD && first + i < m->count; i++) entry.values[i] = m->sums[first + i];
        add_event(&entry);
    }
    for (int i = 0; i < m->count; i++) {
        if (m->sums[i] && m->sums[i] != UNKNOWN) risen |= UINT32_C(1) << i;
        m->sums[i] = 0;
    }
    if (risen & ~process.header->risen_counters) __atomic_or_fetch(&process.header->risen_counters, risen, __ATOMIC_RELAXED);
}

#include "meter.h"

#include <stdlib.h>
#include <string.h>

#include "lanes.h"

enum { MIN_RISES_PER_FALL = 100 };

void close_meter(meter *m) {
    close_perf(&m->perf);
    close_papi(&m->papi);
}

static outcome_of_opening add_terms(meter *m, recipe *own, const term terms[], int count) {
    outcome_of_opening outcome = OPENED;
    for (; own->term_count < count && !outcome.fault; own->term_count++) {
        own->weights[own->term_count] = terms[own->term_count].weight;
        outcome = add_to_perf(&m->perf, &terms[own->term_count].event, own->sample_period, &own->inputs[own->term_count]);
    }
    return outcome;
}

/* A node's units have few slots, so only one thread opens their counters. Where the launcher does not say which rank is the
 * node's first, each does, and the reader keeps the lowest. Slurm comes last, because another launcher may run within its job. */
static int stands_for_node(void) {
    static const char *const LOCAL_RANKS[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID",
                                              "FLUX_TASK_LOCAL_ID", "SLURM_LOCALID"};
    const char *local_rank = NULL;
    for (size_t i = 0; i < LENGTH(LOCAL_RANKS) && !local_rank; i++) local_rank = getenv(LOCAL_RANKS[i]);
    return !local_rank || !atoi(local_rank);
}

int scope_of(const counter *c) {
    if (c->is_per_node) return OF_NODE;
    return c->source != FROM_BREAKPOINT && !c->term_count ? OF_PROCESS : OF_THREAD;
}

static outcome_of_opening add_counter(meter *m, recipe *own, const counter *wanted) {
    term breakpoints[MAX_TERMS];
    if (wanted->lookup.fault) return wanted->lookup;
    if (scope_of(wanted) != OF_THREAD && (m->perf.thread || !is_on_first_lane())) return OPENED;
    if (wanted->is_per_node && !stands_for_node()) return OPENED;
    if (wanted->source == FROM_BREAKPOINT) return add_terms(m, own, breakpoints, breakpoints_of(wanted, breakpoints));
    if (!wanted->term_count) {
        *own = (recipe){.term_count = 1, .inputs = {FIRST_OF_PAPI + m->papi_count}, .weights = {1}};
        return add_to_papi(&m->papi, wanted, m->papi_count++);
    }
    own->sample_period = wanted->sample_period;
    outcome_of_opening outcome = add_terms(m, own, wanted->terms, wanted->term_count);
    m->is_fine_grained |= wanted->terms[0].event.type != PERF_TYPE_SOFTWARE;
    if (wanted->traits & ALWAYS_RISES) m->pulse = own->inputs[0];
    return outcome;
}

static outcome_of_opening add_counters(meter *m, const counter_set *set, int are_breakpoints) {
    for (m->count = 0; m->count < set->count; m->count++) {
        const counter *wanted = &settings.counters[set->members[m->count]];
        if ((wanted->source == FROM_BREAKPOINT) != are_breakpoints) continue;
        outcome_of_opening outcome = add_counter(m, &m->recipes[m->count], wanted);
        if (outcome.fault) return outcome;
    }
    return OPENED;
}

static int first_of_papi(const meter *m) {
    int member = 0;
    while (member + 1 < m->count && m->recipes[member].inputs[0] < FIRST_OF_PAPI) member++;
    return member;
}

outcome_of_opening open_meter(meter *m, const counter_set *set, pid_t thread) {
    memset(m, 0, sizeof *m);
    m->perf.thread = thread;
    m->pulse = NONE;
    m->libraries = state_of_libraries();
    /* Breakpoints come last. The group would stop with one that led it. */
    outcome_of_opening outcome = add_counters(m, set, 0);
    if (!outcome.fault) outcome = add_counters(m, set, 1);
    if (outcome.fault) return outcome;
    start_perf(&m->perf);
    m->hits = first_allowance(&m->perf);
    outcome = start_papi_sets(&m->papi);
    if (outcome.fault) m->count = first_of_papi(m);
    return outcome;
}

/* Between the two readings of the group, these must always run the same instructions. */

void resume_meter(meter *m) {
    if (m->papi_count) read_papi(&m->papi, m->resumed.papi);
    read_perf(&m->perf, &m->resumed.perf);
}

void resume_own_part(meter *m) {
    memcpy(m->resumed.papi, m->paused.papi, (size_t)m->papi_count * sizeof *m->paused.papi);
    read_perf(&m->perf, &m->resumed.perf);
}

static void add_change(meter *m, int input, int64_t from, int64_t to) {
    if (m->sums[input] == UNKNOWN) return;
    int64_t change = (int64_t)((uint64_t)to - (uint64_t)from);
    if (change > 0) change -= change < m->costs[input] ? change : m->costs[input];
    m->sums[input] = (int64_t)((uint64_t)m->sums[input] + (uint64_t)change);
}

/* Not if another user had the counters, or the thread ran on a core that lacks them. */
static int has_counted_throughout(const meter *m) {
    const perf_reading *from = &m->resumed.perf, *to = &m->paused.perf;
    if (from->count != m->perf.count || to->count != m->perf.count) return 0;
    if (to->enabled_ns - to->running_ns != from->enabled_ns - from->running_ns) return 0;
    return m->pulse == NONE || to->values[m->pulse] != from->values[m->pulse];
}

void pause_meter(meter *m) {
    read_perf(&m->perf, &m->paused.perf);
    if (m->papi_count) read_papi(&m->papi, m->paused.papi);
    int is_whole = has_counted_throughout(m);
    for (int i = 0; i < m->perf.count; i++) {
        if (!is_whole) m->sums[i] = UNKNOWN;
        add_change(m, i, m->resumed.perf.values[i], m->paused.perf.values[i]);
    }
    for (int i = 0; i < m->papi_count; i++) {
        int64_t from = m->resumed.papi[i], to = m->paused.papi[i];
        int is_known = from != UNKNOWN && to != UNKNOWN;
        m->rises[i] += is_known && to > from;
        m->falls[i] += is_known && to < from;
        if (!is_known || to < from) m->sums[FIRST_OF_PAPI + i] = UNKNOWN;
        add_change(m, FIRST_OF_PAPI + i, from, to);
    }
}

int64_t value_of(const meter *m, int member) {
    const recipe *own = &m->recipes[member];
    uint64_t value = 0;
    for (int i = 0; i < own->term_count; i++) {
        if (m->sums[own->inputs[i]] == UNKNOWN) return UNKNOWN;
        value += (uint64_t)own->weights[i] * (uint64_t)m->sums[own->inputs[i]];
    }
    return own->term_count ? (int64_t)value : UNKNOWN;
}

int leaves_samples(const meter *m, int member) {
    const recipe *own = &m->recipes[member];
    int has_all = own->sample_period != 0;
    for (int i = 0; i < own->term_count && has_all; i++) has_all = m->perf.periods[own->inputs[i]] != 0;
    return has_all;
}

void set_sums(meter *m, int64_t value) {
    for (int i = 0; i < m->perf.count; i++) m->sums[i] = value;
    for (int i = 0; i < m->papi_count; i++) m->sums[FIRST_OF_PAPI + i] = value;
}

int is_falling(const meter *m, int member) {
    int place = m->recipes[member].inputs[0] - FIRST_OF_PAPI;
    return place >= 0 && m->falls[place] > 1 && m->falls[place] * MIN_RISES_PER_FALL > m->rises[place];
}

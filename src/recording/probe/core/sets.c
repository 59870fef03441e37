#include "sets.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "clock.h"
#include "log.h"
#include "papi_names.h"

/* Another user may hold the counters only for a moment. The wait is for all counters together. */
enum { MAX_NAPS = 100, NAP_MICROSECONDS = 10000 };

counter_set counted_set;

static struct {
    counter_set anchors, *sets;
    int set_count, slots, naps, is_refused;
    /* Why not even instructions are counted, if they can be opened. No other event of the processor is then believed. */
    int standstill;
} plan;

void define_fault(int counter_place, outcome_of_opening outcome) {
    define_text(&(fault_record){.kind = FAULT, .counter = counter_place, .cause = outcome.fault}, outcome.detail);
}

static void refuse(int place, outcome_of_opening outcome) {
    define_fault(place, outcome);
    plan.is_refused = 1;
}

/* The kernel puts a group on the processor as it starts, if there is room. */
static outcome_of_opening try_set(const counter_set *set) {
    static meter tried;
    outcome_of_opening outcome = open_meter(&tried, set, 0);
    if (!outcome.fault) {
        resume_meter(&tried);
        pause_meter(&tried);
        if (tried.perf.count && tried.sums[0] == UNKNOWN) outcome = (outcome_of_opening){BUSY, ""};
    }
    close_meter(&tried);
    return outcome;
}

static int is_on_efficiency_core(void) {
    FILE *list = fopen("/sys/bus/event_source/devices/cpu_atom/cpus", "re");
    int own = sched_getcpu(), is_listed = 0;
    if (!list) return 0;
    for (int first, last, fields; (fields = fscanf(list, "%d-%d", &first, &last)) > 0; fgetc(list))
        is_listed |= first <= own && own <= (fields == 2 ? last : first);
    fclose(list);
    return is_listed;
}

static outcome_of_opening try_alone(int place) {
    const counter_set alone = {.count = 1, .members = {place}};
    outcome_of_opening outcome = try_set(&alone);
    for (; outcome.fault == BUSY && plan.naps < MAX_NAPS; plan.naps++) {
        usleep(NAP_MICROSECONDS);
        outcome = try_set(&alone);
    }
    if (outcome.fault == BUSY && is_on_efficiency_core()) outcome.fault = EFFICIENCY_CORE;
    return outcome;
}

static int must_be_counted(const counter *c) { return c->role == WANTED || c->role == ANCHOR; }

static int is_countable(int place) {
    const counter *c = &settings.counters[place];
    outcome_of_opening alone = try_alone(place);
    int is_taken = alone.fault == BUSY || alone.fault == EFFICIENCY_CORE;
    if (is_taken && c->role == DEFAULT_INSTRUCTIONS) plan.standstill = alone.fault;
    if (!alone.fault && c->term_count && c->terms[0].event.type != PERF_TYPE_SOFTWARE) alone.fault = plan.standstill;
    /* "All that can be counted" must not quietly become "all that are free now". */
    int is_only_taken = (is_taken && c->term_count == 1) || (alone.fault && alone.fault == plan.standstill);
    int is_missed = must_be_counted(c) || ((c->role == OPTIONAL || c->role == FALLBACK) && is_only_taken);
    if (alone.fault && alone.fault != NOT_LOADED && is_missed) refuse(place, alone);
    /* The NMI watchdog holds a counter for good, so a preset that needs them all is no reason to refuse. */
    if (is_taken && !is_missed && c->role == OPTIONAL) define_fault(place, (outcome_of_opening){LEFT_OUT, ""});
    return !alone.fault;
}

/* Adds the counter if it fits in a set of that many slots. */
static int joins(counter_set *set, int place, int slots) {
    counter_set larger = *set;
    if (set->count >= slots) return 0;
    larger.members[larger.count++] = place;
    if (try_set(&larger).fault) return 0;
    *set = larger;
    return 1;
}

static counter_set without_role(const counter_set *set, int role) {
    counter_set rest = {0};
    for (int i = 0; i < set->count; i++)
        if (settings.counters[set->members[i]].role != role) rest.members[rest.count++] = set->members[i];
    return rest;
}

static int has_role(const counter_set *set, int role) { return without_role(set, role).count < set->count; }

static int has_name(const counter_set *set, const char *name) {
    for (int i = 0; i < set->count; i++)
        if (!strcasecmp(settings.counters[set->members[i]].name, name)) return 1;
    return 0;
}

/* A default anchor is taken only if it works and leaves a slot free. */
static void choose_anchors(void) {
    for (int place = 0; place < settings.counter_count; place++) {
        int role = settings.counters[place].role;
        int is_default = role == DEFAULT_INSTRUCTIONS || role == DEFAULT_CYCLES;
        if (role == ANCHOR && is_countable(place) && !joins(&plan.anchors, place, plan.slots)) refuse(place, (outcome_of_opening){NO_ROOM, ""});
        if (is_default && !has_role(&plan.anchors, role) && is_countable(place)) joins(&plan.anchors, place, plan.slots - 1);
    }
}

/* The default anchors give way to a counter that needs their room, cycles first. Says whether it has found a set. */
static int starts_set(int place) {
    const counter_set without_cycles = without_role(&plan.anchors, DEFAULT_CYCLES);
    counter_set starts[] = {plan.anchors, without_cycles, without_role(&without_cycles, DEFAULT_INSTRUCTIONS)};
    for (size_t i = 0; i < LENGTH(starts); i++) {
        if (!joins(&starts[i], place, plan.slots)) continue;
        plan.sets[plan.set_count++] = starts[i];
        return 1;
    }
    return 0;
}

/* Says whether the counter has found a set. */
static int place_counter(int place) {
    const counter *c = &settings.counters[place];
    if (has_name(&plan.anchors, c->name) || !is_countable(place)) return 0;
    for (int set = 0; set < plan.set_count; set++)
        if (joins(&plan.sets[set], place, plan.slots)) return 1;
    if (starts_set(place)) return 1;
    if (must_be_counted(c)) refuse(place, (outcome_of_opening){NO_ROOM, ""});
    return 0;
}

/* Gives how many such counters have found a set. */
static int place_all(int role, int scope) {
    int placed = 0;
    for (int place = 0; place < settings.counter_count; place++) {
        const counter *c = &settings.counters[place];
        if (c->role == role && c->is_per_node == (scope == OF_NODE)) placed += place_counter(place);
    }
    return placed;
}

static void define_set(const counter_set *set, int number) {
    for (const int *place = set->members; place < set->members + set->count; place++)
        define(&(chosen_record){.kind = CHOSEN, .counter = *place, .set = number, .scope = scope_of(&settings.counters[*place])});
}

void choose_sets(void) {
    const char *slots = setting("slots");
    plan.slots = slots && atoi(slots) < MAX_SET ? atoi(slots) : MAX_SET;
    plan.sets = calloc((size_t)settings.counter_count, sizeof *plan.sets);
    if (!plan.sets) return (void)give_up();
    look_up_papi_names();
    look_up_functions();
    choose_anchors();
    place_all(WANTED, OF_THREAD);
    if (!place_all(OPTIONAL, OF_THREAD)) place_all(FALLBACK, OF_THREAD);
    /* Only one rank of a node tries these. They come last, so that the others' places are the same on all ranks. */
    place_all(WANTED, OF_NODE);
    if (plan.is_refused) {
        publish_definitions();
        leave_note(name_for_rank("refuses").text, "");
        wait_to_be_ended();
    }
    if (!plan.set_count) plan.sets[plan.set_count++] = plan.anchors;
    for (int set = 0; set < plan.set_count; set++) define_set(&plan.sets[set], set);
    counted_set = plan.sets[0];
    free(plan.sets);
}

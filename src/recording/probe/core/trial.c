#include "trial.h"

#include <stdlib.h>
#include <strings.h>

#include "clock.h"
#include "log.h"
#include "meter.h"

/* Long enough for the kernel to show that it cannot keep a group on the processor. */
enum { TRIAL_NS = 200000 };

typedef struct {
    int count;
    /* Places in the settings. */
    int members[MAX_SET];
} counter_set;

static outcome_of_opening try_set(const counter_set *set) {
    static meter tried;
    outcome_of_opening outcome = open_meter(&tried, set->members, set->count);
    if (!outcome.fault) {
        resume_meter(&tried);
        for (int64_t until_ns = now_ns() + TRIAL_NS; now_ns() < until_ns;) {}
        pause_meter(&tried);
        for (int i = 0; i < set->count; i++)
            if (tried.sums[i] == UNKNOWN) outcome = (outcome_of_opening){UNCOUNTABLE, "the processor has no free counter"};
    }
    close_meter(&tried);
    return outcome;
}

static outcome_of_opening try_alone(int place) { return try_set(&(counter_set){.count = 1, .members = {place}}); }

/* Adds the counter if it fits in a set of that many slots. */
static int joins(counter_set *set, int place, int slots) {
    counter_set larger = *set;
    if (set->count >= slots) return 0;
    larger.members[larger.count++] = place;
    if (try_set(&larger).fault) return 0;
    *set = larger;
    return 1;
}

static void define_choice(int place, int set) { define(&(chosen_record){.kind = CHOSEN, .counter = place, .set = set}); }

static int has_role(const counter_set *set, int role) {
    for (int i = 0; i < set->count; i++)
        if (settings.counters[set->members[i]].role == role) return 1;
    return 0;
}

static int has_name(const counter_set *set, const char *name) {
    for (int i = 0; i < set->count; i++)
        if (!strcasecmp(settings.counters[set->members[i]].name, name)) return 1;
    return 0;
}

/* Logs the fault of a counter that cannot be counted even alone. */
static int is_countable(int place) {
    outcome_of_opening alone = try_alone(place);
    if (alone.fault) define_fault(place, alone);
    return !alone.fault;
}

static void define_no_room(int place) { define_fault(place, (outcome_of_opening){NO_ROOM, ""}); }

/* A default anchor is taken only if it works and leaves a slot free. */
static counter_set choose_anchors(void) {
    counter_set anchors = {0};
    for (int place = 0; place < settings.counter_count; place++) {
        int role = settings.counters[place].role;
        if (role == ANCHOR && is_countable(place) && !joins(&anchors, place, settings.trial_slots)) define_no_room(place);
        if (role > ANCHOR && !has_role(&anchors, role)) joins(&anchors, place, settings.trial_slots - 1);
    }
    for (int i = 0; i < anchors.count; i++) define_choice(anchors.members[i], NONE);
    return anchors;
}

void choose_sets(void) {
    const counter_set anchors = choose_anchors();
    counter_set *sets = calloc((size_t)settings.counter_count, sizeof *sets);
    int set_count = 0;
    if (!sets) return (void)give_up();
    for (int place = 0; place < settings.counter_count; place++) {
        const counter *wanted = &settings.counters[place];
        if (wanted->role != WANTED || has_name(&anchors, wanted->name) || !is_countable(place)) continue;
        sets[set_count] = anchors;
        int set = 0;
        while (set <= set_count && !joins(&sets[set], place, settings.trial_slots)) set++;
        if (set > set_count) define_no_room(place);
        else define_choice(place, set);
        if (set == set_count) set_count++;
    }
    free(sets);
}

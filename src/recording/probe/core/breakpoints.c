#include "breakpoints.h"

#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "clock.h"
#include "files.h"
#include "log.h"
#include "modules.h"

#define ANSWER "functions"
/* `record` answers within half of this, also if some ranks never appear. */
enum { MAX_WAIT_FOR_ANSWER_S = 120 };
/* A hit takes up to 8 microseconds in a virtual machine, so these cost at most 1% of the time. */
enum { HITS_PER_GRANT = 128, NS_PER_GRANT = 100000000 };
enum { INSTRUCTION_BYTES = 4 };

/* A line of the answer: where one copy of a counter's function lies. */
typedef struct target {
    struct target *next;
    int counter, how;
    unsigned long long offset;
    char *symbol;
    struct stat file;
    /* Where the loader has found the symbol, while the file lay at that bias. */
    uintptr_t found, found_bias;
} target;

/* In the order in which their files are to be tried. */
static target *targets;
static int has_library_targets;
/* This run gives the times, so its breakpoints give way. */
static int spares_time;

static int is_file_of(const target *t, const char *file) {
    struct stat status;
    return !stat(file, &status) && is_same_file(&status, &t->file);
}

/* NULL for a file that this host does not have. */
static target *read_target(const char *text) {
    target t = {0};
    char file[PATH_MAX];
    if (sscanf(text, "%d %d %llu %ms %4095[^\n]", &t.counter, &t.how, &t.offset, &t.symbol, file) != 5 || stat(file, &t.file)) return NULL;
    target *copy = malloc(sizeof t);
    return copy ? memcpy(copy, &t, sizeof t) : give_up();
}

static void read_targets(void) {
    FILE *file = fopen(path_of(ANSWER).text, "re");
    if (!file) return;
    char *text = NULL;
    size_t capacity = 0;
    target **last = &targets;
    while (getline(&text, &capacity, file) > 0) {
        target *t = *last = read_target(text);
        if (!t) continue;
        last = &t->next;
        has_library_targets |= !is_file_of(t, "/proc/self/exe");
        if (t->counter >= 0 && t->counter < settings.counter_count) settings.counters[t->counter].lookup = OPENED;
    }
    free(text);
    fclose(file);
}

void look_up_functions(void) {
    int is_needed = 0;
    for (counter *c = settings.counters; c < settings.counters + settings.counter_count; c++) {
        if (c->source != FROM_BREAKPOINT) continue;
        c->lookup = (outcome_of_opening){NOT_LOADED, ""};
        is_needed = 1;
    }
    if (!is_needed) return;
    spares_time = setting("spare") != NULL;
    if (!await_file(ANSWER, IS_THERE, 0)) {
        publish_definitions();
        leave_note(name_for_rank("asks").text, "");
        await_file(ANSWER, IS_THERE, MAX_WAIT_FOR_ANSWER_S);
    }
    read_targets();
}

typedef struct {
    const target *sought;
    uintptr_t bias;
} file_search;

static int try_file(struct dl_phdr_info *loaded, size_t size, void *data) {
    file_search *search = data;
    (void)size;
    search->bias = loaded->dlpi_addr;
    return is_file_of(search->sought, file_of(loaded));
}

static term breakpoint_at(uintptr_t address) {
    term added = {.event = {.type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_X, .bp_addr = address, .exclude_kernel = 1}, .weight = 1};
#ifdef __x86_64__
    added.event.bp_len = sizeof(long);
#else
    added.event.bp_len = HW_BREAKPOINT_LEN_4;
#endif
    if (spares_time) added.event.sample_period = HITS_PER_GRANT;
    return added;
}

/* Each has an address of its own, in memory that is never executed. */
static term idle_breakpoint(int place, int copy) {
    static const _Alignas(INSTRUCTION_BYTES) char UNUSED[MAX_SET][MAX_TERMS][INSTRUCTION_BYTES];
    return breakpoint_at((uintptr_t)UNUSED[place % MAX_SET][copy]);
}

/* The loader is asked only once, because a new thread must not wait for it. */
static uintptr_t address_of(target *t, uintptr_t bias) {
    if (t->how != BY_SYMBOL) return bias + t->offset;
    if (!t->found || t->found_bias != bias) t->found = (uintptr_t)dlsym(RTLD_DEFAULT, t->symbol);
    t->found_bias = bias;
    return t->found;
}

int breakpoints_of(const counter *c, term terms[MAX_TERMS]) {
    const int place = (int)(c - settings.counters);
    target *first = NULL;
    file_search search = {0};
    int is_loaded = 0, count = 0;
    /* The first file that is loaded, or else the last, which is the library if there is one. */
    for (target *t = targets; t && !is_loaded; t = t->next) {
        if (t->counter != place || (first && is_same_file(&first->file, &t->file))) continue;
        search.sought = first = t;
        is_loaded = dl_iterate_phdr(try_file, &search);
    }
    for (target *t = first; t && t->counter == place && is_same_file(&first->file, &t->file) && count < MAX_TERMS; t = t->next) {
        uintptr_t address = is_loaded ? address_of(t, search.bias) : 0;
        if (is_loaded && (t->how == STRIPPED || !address)) return NONE;
        terms[count] = is_loaded ? breakpoint_at(address) : idle_breakpoint(place, count);
        count++;
    }
    return count;
}

static int read_state(struct dl_phdr_info *loaded, size_t size, void *state) {
    (void)size;
    *(uint64_t *)state = loaded->dlpi_adds + loaded->dlpi_subs;
    return 1;
}

uint64_t state_of_libraries(void) {
    uint64_t state = 0;
    if (has_library_targets) dl_iterate_phdr(read_state, &state);
    return state;
}

static int is_breakpoint(const perf_group *group, int place) { return group->events[place].type == PERF_TYPE_BREAKPOINT; }

int64_t hits_in(const perf_group *group) {
    perf_reading reading;
    int64_t hits = 0;
    if (!targets) return 0;
    read_perf(group, &reading);
    for (int i = 0; i < reading.count; i++) hits += is_breakpoint(group, i) ? reading.values[i] : 0;
    return hits;
}

static void tell_breakpoints(const perf_group *group, unsigned long order, int64_t value) {
    for (int i = 0; spares_time && i < group->count; i++)
        if (is_breakpoint(group, i)) ioctl(group->files[i], order, (int)value);
}

allowance first_allowance(const perf_group *group) {
    tell_breakpoints(group, PERF_EVENT_IOC_REFRESH, 1);
    return (allowance){.start_ns = now_ns(), .grants = 1};
}

void renew_allowance(allowance *own, const perf_group *group, const perf_reading *reading, int64_t time_ns) {
    if (!targets || own->is_spent) return;
    for (int i = 0; i < reading->count; i++) own->is_spent |= is_breakpoint(group, i) && reading->values[i] >= own->grants * HITS_PER_GRANT;
    if (own->is_spent) {
        note_flag(SLOWED);
        tell_breakpoints(group, PERF_EVENT_IOC_DISABLE, 0);
        return;
    }
    int64_t due = 1 + (time_ns - own->start_ns) / NS_PER_GRANT - own->grants;
    if (due <= 0) return;
    tell_breakpoints(group, PERF_EVENT_IOC_REFRESH, due);
    own->grants += due;
}

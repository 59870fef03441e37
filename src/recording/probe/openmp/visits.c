#include "visits.h"

#include <string.h>

#include "../core/modules.h"

int64_t site_of_call(uintptr_t caller) {
    const frame *own = in_openmp.innermost;
    return own && is_in_probe(caller) ? own->site : logged_site_key();
}

/* The analyses take a thread's k-th barrier to meet the others' k-th, so one that only this thread has is left out. */
static int is_barrier_of_one(const char *name) {
    const frame *own = in_openmp.innermost;
    return own && (own->is_trivial || own->serial_depth) && !strcmp(name, BARRIER);
}

visit begin_visit(const char *name, uintptr_t caller) {
    if (!is_watching()) return (visit){0};
    NOTIFY(burst_ends);
    in_openmp.paused_ns = pause_burst();
    in_openmp.where = PAUSED;
    if (!this_thread.lane) start_thread();
    if (!name || is_barrier_of_one(name)) return (visit){.is_watched = 1, .name = TASK};
    const visit own = {.is_watched = 1, .name = name, .site = site_of_call(caller)};
    end_paused_burst(own.name, own.site);
    return own;
}

void end_paused_burst(const char *name, int64_t site) {
    if (in_openmp.where == PAUSED) end_burst_in(name, site, in_openmp.paused_ns);
    in_openmp.where = IN_CALL;
}

/* A site within a region does not reach the region's callers. */
static uint64_t key_of_return(const char *name, int64_t site) {
    const frame *own = in_openmp.innermost;
    return site ? mix(mix(hash_of_text(name), (uint64_t)site), own ? (uint64_t)own->site : 0) : 0;
}

void back_to_program(const char *name, int64_t site) {
    const int has_only_paused = in_openmp.where == PAUSED;
    in_openmp.where = IN_PROGRAM;
    if (has_only_paused) continue_burst(in_openmp.paused_ns);
    else return_as(name, site, next_piece());
    NOTIFY(visit_ends, key_of_return(name, site));
}

void end_visit(const visit *own) { if (own->is_watched) back_to_program(own->name, own->site); }

void call_back(data_function *function, void *into, void *from) {
    const int is_counted = in_openmp.where != IN_PROGRAM;
    if (is_counted) resume_own_counters();
    function(into, from);
    if (is_counted) pause_counters();
}

static void run_callback(void *into, void *from) {
    frame *own = in_openmp.innermost;
    own->has_called_back = 1;
    call_back(own->callback, into, from);
}

data_function *counted_callback(data_function *function) {
    frame *own = in_openmp.innermost;
    if (!own || !function || in_openmp.where == IN_PROGRAM) return function;
    own->callback = function;
    own->has_called_back = 0;
    return run_callback;
}

int has_called_back(void) { return in_openmp.innermost && in_openmp.innermost->has_called_back; }

#include "papi_sets.h"

#include "papi_library.h"

static outcome_of_opening papi_outcome(int error) {
    if (error == PAPI_OK) return OPENED;
    const char *detail = papi.strerror(error);
    return (outcome_of_opening){error == PAPI_EPERM ? FORBIDDEN : UNCOUNTABLE, detail ? detail : ""};
}

static papi_set *set_of_component(papi_sets *all, int component) {
    for (int i = 0; i < all->count; i++)
        if (all->sets[i].component == component) return &all->sets[i];
    papi_set *added = &all->sets[all->count++];
    *added = (papi_set){.component = component, .handle = PAPI_NULL};
    papi.create_eventset(&added->handle);
    return added;
}

outcome_of_opening add_to_papi(papi_sets *all, const counter *wanted, int place) {
    papi_set *set = set_of_component(all, wanted->papi_component);
    int error = papi.add_event(set->handle, wanted->papi_code);
    if (!error) set->places[set->count++] = place;
    return papi_outcome(error);
}

outcome_of_opening start_papi_sets(const papi_sets *all) {
    int error = PAPI_OK;
    for (int i = 0; !error && i < all->count; i++) error = papi.start(all->sets[i].handle);
    return papi_outcome(error);
}

/* A program that loads PAPI late can shut it down. Our handles then mean nothing, also if it is started again. */
static int is_usable(void) {
    static int is_lost;
    if (!papi.is_initialized()) is_lost = 1;
    return !is_lost;
}

/* A library's own counter reads -1 until the library has registered it, which a program without ranks does after our start. */
static int64_t count_of(long long reading) { return reading == -1 ? 0 : reading; }

void read_papi(const papi_sets *all, int64_t values[]) {
    long long reading[MAX_SET];
    for (const papi_set *set = all->sets; set < all->sets + all->count; set++) {
        int is_read = is_usable() && papi.read(set->handle, reading) == PAPI_OK;
        for (int i = 0; i < set->count; i++) values[set->places[i]] = is_read ? count_of(reading[i]) : UNKNOWN;
    }
}

void close_papi(papi_sets *all) {
    long long ignored[MAX_SET];
    while (all->count && is_usable()) {
        papi_set *set = &all->sets[--all->count];
        papi.stop(set->handle, ignored);
        papi.cleanup_eventset(set->handle);
        papi.destroy_eventset(&set->handle);
    }
}

void leave_papi(void) {
    if (is_usable()) papi.unregister_thread();
}

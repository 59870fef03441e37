#include "papi_sets.h"

#include <pthread.h>
#include <stdio.h>

#include "files.h"
#include "perf_group.h"

enum { PAPI_OK = 0, PAPI_EINVAL = -1, PAPI_EPERM = -15, PAPI_NULL = -1 };
/* The versions that are tried, from the newest. */
enum { NEWEST_PAPI = 9, OLDEST_PAPI = 5, MAX_PAPI_MINOR = 9 };

static struct {
    int (*library_init)(int version);
    int (*thread_init)(unsigned long (*thread_id)(void));
    int (*unregister_thread)(void);
    int (*event_name_to_code)(const char *name, int *code);
    int (*get_event_component)(int code);
    int (*create_eventset)(int *set);
    int (*add_event)(int set, int code);
    int (*start)(int set);
    int (*read)(int set, long long values[]);
    int (*stop)(int set, long long values[]);
    int (*cleanup_eventset)(int set);
    int (*destroy_eventset)(int *set);
    char *(*strerror)(int error);
    int is_ready;
} papi;

/* The plain name comes only with PAPI's headers. */
static void *open_papi(void) {
    char name[NAME_BYTES];
    void *library = dlopen("libpapi.so", RTLD_NOW);
    for (int major = NEWEST_PAPI; !library && major >= OLDEST_PAPI; major--) {
        for (int minor = MAX_PAPI_MINOR; !library && minor >= 0; minor--) {
            snprintf(name, sizeof name, "libpapi.so.%d.%d", major, minor);
            library = dlopen(name, RTLD_NOW);
        }
        snprintf(name, sizeof name, "libpapi.so.%d", major);
        if (!library) library = dlopen(name, RTLD_NOW);
    }
    return library;
}

/* PAPI starts only for a caller that names its version. */
static int start_papi(void) {
    for (int major = NEWEST_PAPI; major >= OLDEST_PAPI; major--) {
        for (int minor = MAX_PAPI_MINOR; minor >= 0; minor--) {
            int result = papi.library_init(major << 24 | minor << 16);
            if (result != PAPI_EINVAL) return result > 0;
        }
    }
    return 0;
}

static unsigned long own_thread_id(void) { return (unsigned long)pthread_self(); }

static void load_papi(void) {
    void *library = open_papi();
    if (!library) return;
#define FIND(name) if (!(papi.name = (__typeof__(papi.name))dlsym(library, "PAPI_" #name))) return
    FIND(library_init);
    FIND(thread_init);
    FIND(unregister_thread);
    FIND(event_name_to_code);
    FIND(get_event_component);
    FIND(create_eventset);
    FIND(add_event);
    FIND(start);
    FIND(read);
    FIND(stop);
    FIND(cleanup_eventset);
    FIND(destroy_eventset);
    FIND(strerror);
#undef FIND
    papi.is_ready = start_papi() && papi.thread_init(own_thread_id) == PAPI_OK;
}

/* Where perf_event_open is forbidden, PAPI turns its component off and then knows none of its events. */
static outcome_of_opening papi_outcome(int error, int fault) {
    if (error == PAPI_OK) return (outcome_of_opening){NO_FAULT, ""};
    const char *detail = papi.strerror(error);
    return (outcome_of_opening){error == PAPI_EPERM || is_perf_forbidden() ? FORBIDDEN : fault, detail ? detail : ""};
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
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int code;
    pthread_once(&once, load_papi);
    if (!papi.is_ready) return (outcome_of_opening){NO_PAPI, ""};
    int error = papi.event_name_to_code(wanted->name, &code);
    if (error) return papi_outcome(error, UNKNOWN_NAME);
    papi_set *set = set_of_component(all, papi.get_event_component(code));
    error = papi.add_event(set->handle, code);
    if (!error) set->places[set->count++] = place;
    return papi_outcome(error, UNCOUNTABLE);
}

outcome_of_opening start_papi_sets(const papi_sets *all) {
    int error = PAPI_OK;
    for (int i = 0; !error && i < all->count; i++) error = papi.start(all->sets[i].handle);
    return papi_outcome(error, UNCOUNTABLE);
}

void read_papi(const papi_sets *all, int64_t values[]) {
    long long reading[MAX_SET];
    for (const papi_set *set = all->sets; set < all->sets + all->count; set++) {
        int is_read = papi.read(set->handle, reading) == PAPI_OK;
        for (int i = 0; i < set->count; i++) values[set->places[i]] = is_read ? reading[i] : UNKNOWN;
    }
}

void close_papi(papi_sets *all) {
    long long ignored[MAX_SET];
    while (all->count) {
        papi_set *set = &all->sets[--all->count];
        papi.stop(set->handle, ignored);
        papi.cleanup_eventset(set->handle);
        papi.destroy_eventset(&set->handle);
    }
}

void leave_papi(void) { papi.unregister_thread(); }

#include "papi_library.h"

#include <pthread.h>
#include <stdio.h>

#include "files.h"

/* The versions that are tried, from the newest. */
enum { NEWEST_PAPI = 9, OLDEST_PAPI = 5, MAX_PAPI_MINOR = 9 };

papi_library papi;
static int was_started_by_probe;

/* The plain name comes only with PAPI's headers. */
static void *load_library(void) {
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

static int find_functions(void *library) {
#define FIND(name) if (!(papi.name = (__typeof__(papi.name))dlsym(library, "PAPI_" #name))) return 0
    FIND(library_init);
    FIND(is_initialized);
    FIND(shutdown);
    FIND(thread_init);
    FIND(unregister_thread);
    FIND(event_name_to_code);
    FIND(get_event_info);
    FIND(get_event_component);
    FIND(get_component_index);
    FIND(get_component_info);
    FIND(create_eventset);
    FIND(add_event);
    FIND(start);
    FIND(read);
    FIND(stop);
    FIND(cleanup_eventset);
    FIND(destroy_eventset);
    FIND(strerror);
#undef FIND
    papi.encode = (__typeof__(papi.encode))dlsym(library, "pfm_get_os_event_encoding");
    return 1;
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

int open_papi(void) {
    papi.is_shared = find_functions(RTLD_DEFAULT);
    if (!papi.is_shared) {
        void *library = load_library();
        if (!library || !find_functions(library)) return 0;
    }
    if (papi.is_initialized()) return papi.is_shared = 1;
    return was_started_by_probe = start_papi();
}

static unsigned long own_thread_id(void) { return (unsigned long)pthread_self(); }

void finish_with_names(void) {
    if (!was_started_by_probe) return;
    if (papi.is_shared) papi.shutdown();
    else papi.thread_init(own_thread_id);
}

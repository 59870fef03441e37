#include "runtimes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../core/loading.h"
#include "../core/modules.h"
#include "frames.h"

/* As the loader gives it for a symbol that it cannot find. */
enum { STATUS_WITHOUT_SYMBOL = 127 };

extern __attribute__((visibility("hidden"))) const char *__start_burstlake_openmp[], *__stop_burstlake_openmp[];
#define NAMES __start_burstlake_openmp
#define NAME_COUNT ((size_t)(__stop_burstlake_openmp - __start_burstlake_openmp))

/* A table is filled whole by the first thread that needs it, which is a team's master. Its workers must not ask the loader:
 * the master may hold the loader's lock, in a library's constructor. */
typedef struct table {
    struct table *next;
    const module *caller;
    void *functions[];
} table;

/* Of the runtimes that came with the executable. They stand before any other. */
static table *at_start;
static table *_Atomic of_callers;

static table *new_table(const module *caller) {
    table *added = calloc(1, sizeof *added + NAME_COUNT * sizeof *added->functions);
    if (added) added->caller = caller;
    return added;
}

LOADS(runtime, load_runtimes) {
    at_start = dlsym(RTLD_NEXT, "omp_get_thread_num") ? new_table(NULL) : NULL;
    for (size_t i = 0; at_start && i < NAME_COUNT; i++) at_start->functions[i] = dlsym(RTLD_NEXT, NAMES[i]);
    /* The program must not find our error there. */
    dlerror();
}

static void *open_library(const module *m) { return m && m->position ? dlopen(m->file, RTLD_LAZY | RTLD_NOLOAD) : NULL; }

/* The loader first looks in what was global when it loaded the caller, and then in what the caller needs. */
static void *find_for(const module *caller, void *library, const char *name) {
    void *global = dlsym(RTLD_NEXT, name);
    void *own = library ? dlsym(library, name) : NULL;
    const module *holder = global && own ? module_at((uintptr_t)global) : NULL;
    return !own || (holder && holder->position < caller->position) ? global : own;
}

/* The tables point into it, so it must never be unloaded. */
static void *keep_loaded(void *function) {
    static const module *last;
    const module *holder = function ? module_at((uintptr_t)function) : NULL;
    if (holder && holder != last) open_library(last = holder);
    return function;
}

static table *table_of(const module *caller) {
    for (table *own = of_callers; own; own = own->next)
        if (own->caller == caller) return own;
    table *added = new_table(caller);
    if (!added) return NULL;
    void *library = open_library(caller);
    for (size_t i = 0; i < NAME_COUNT; i++) added->functions[i] = keep_loaded(find_for(caller, library, NAMES[i]));
    if (library) dlclose(library);
    dlerror();
    added->next = of_callers;
    while (!atomic_compare_exchange_weak(&of_callers, &added->next, added)) continue;
    return added;
}

static int do_nothing(void) { return 1; }

/* For a caller that leaves it to another library to bring a runtime. */
static void *find_anywhere(const char *name) {
    struct link_map *map = NULL;
    void *function = NULL;
    dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &map);
    for (; map && !function; map = map->l_next) {
        void *library = map->l_name[0] ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        function = library ? dlsym(library, name) : NULL;
        function = is_in_probe((uintptr_t)function) ? NULL : keep_loaded(function);
        if (library) dlclose(library);
    }
    dlerror();
    if (function) return function;
    /* A program may use a lock only if a weak symbol shows it a runtime. It has found the probe's, and has none to guard against. */
    if (!strncmp(name, "omp_", strlen("omp_"))) return do_nothing;
    fprintf(stderr, "symbol lookup error: undefined symbol: %s\n", name);
    _exit(STATUS_WITHOUT_SYMBOL);
}

static void *find_late(size_t place, uintptr_t code) {
    load_probe();
    if (at_start && at_start->functions[place]) return at_start->functions[place];
    table *own = table_of(module_at(code_of_caller(code)));
    if (!own) return find_anywhere(NAMES[place]);
    if (!own->functions[place]) own->functions[place] = find_anywhere(NAMES[place]);
    return own->functions[place];
}

void *function_of_runtime(const char *const *name, uintptr_t code) {
    const size_t place = (size_t)(name - NAMES);
    void *function = at_start ? at_start->functions[place] : NULL;
    return function ? function : find_late(place, code);
}

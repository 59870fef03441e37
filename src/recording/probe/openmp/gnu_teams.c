/* The regions, barriers and critical sections of code that GCC has compiled. LLVM's and Intel's runtimes have these functions too. */
#include "regions.h"
#include "sharing.h"
#include "visits.h"

#include <stdbool.h>

typedef void outlined(void *data);

typedef struct {
    region team;
    outlined *body;
    void *data;
    __typeof__(&omp_get_thread_num) own_number;
    __typeof__(&omp_get_num_threads) team_size;
} gnu_region;

/* What the runtime is given in place of the program's data. It finds a region's task reductions in the first word of that. */
typedef struct {
    void *first_word;
    gnu_region *shared;
} parcel;

static void run_member(void *data) {
    gnu_region *shared = ((parcel *)data)->shared;
    member own;
    begin_member(&own, &shared->team, shared->own_number(), shared->team_size());
    shared->body(shared->data);
    end_member(&own);
}

static parcel begin(gnu_region *shared, outlined *body, void *data, uintptr_t caller, uint64_t first_loop) {
    begin_region(&shared->team, (uintptr_t)body, caller, first_loop);
    shared->body = body;
    shared->data = data;
    shared->own_number = REAL_FOR(omp_get_thread_num, body);
    shared->team_size = REAL_FOR(omp_get_num_threads, body);
    return (parcel){.shared = shared};
}

#define FORKS(symbol, first_loop, parameters, arguments) \
    STANDS_BEFORE(void, symbol, (outlined *body, void *data, unsigned threads, SPREAD parameters)) { \
        gnu_region shared; \
        parcel given = begin(&shared, body, data, CALLER, first_loop); \
        REAL_FOR(symbol, body)(run_member, &given, threads, SPREAD arguments); \
        end_region(&shared.team); \
    }

#define SHAPE shape_of_loop(first, end, step)
#define FORKS_LOOP(schedule) \
    FORKS(GOMP_parallel_loop_##schedule, SHAPE, (long first, long end, long step, long size, unsigned flags), (first, end, step, size, flags))
#define FORKS_RUNTIME_LOOP(schedule) \
    FORKS(GOMP_parallel_loop_##schedule, SHAPE, (long first, long end, long step, unsigned flags), (first, end, step, flags))

FORKS(GOMP_parallel, 0, (unsigned flags), (flags))
FORKS(GOMP_parallel_sections, shape_of_loop(0, count, 1), (unsigned count, unsigned flags), (count, flags))
FORKS(GOMP_parallel_loop_static, 0, (long first, long end, long step, long size, unsigned flags), (first, end, step, size, flags))
FORKS_LOOP(dynamic)
FORKS_LOOP(guided)
FORKS_LOOP(nonmonotonic_dynamic)
FORKS_LOOP(nonmonotonic_guided)
FORKS_RUNTIME_LOOP(runtime)
FORKS_RUNTIME_LOOP(nonmonotonic_runtime)
FORKS_RUNTIME_LOOP(maybe_nonmonotonic_runtime)

STANDS_BEFORE(unsigned, GOMP_parallel_reductions, (outlined *body, void *data, unsigned threads, unsigned flags)) {
    gnu_region shared;
    parcel given = begin(&shared, body, data, CALLER, 0);
    given.first_word = *(void **)data;
    unsigned size = REAL_FOR(GOMP_parallel_reductions, body)(run_member, &given, threads, flags);
    end_region(&shared.team);
    return size;
}

VISITS(BARRIER, GOMP_barrier, (void), ())
VISITS(BARRIER, GOMP_loop_end, (void), ())
VISITS(BARRIER, GOMP_sections_end, (void), ())
VISITS(BARRIER, GOMP_workshare_task_reduction_unregister, (bool is_cancelled), (is_cancelled))
VISITS_FOR(bool, BARRIER, GOMP_barrier_cancel, (void), ())
VISITS_FOR(bool, BARRIER, GOMP_loop_end_cancel, (void), ())
VISITS_FOR(bool, BARRIER, GOMP_sections_end_cancel, (void), ())

VISITS(LOCK, GOMP_critical_start, (void), ())
VISITS(LOCK, GOMP_critical_end, (void), ())
VISITS(LOCK, GOMP_critical_name_start, (void **name), (name))
VISITS(LOCK, GOMP_critical_name_end, (void **name), (name))
VISITS(LOCK, GOMP_atomic_start, (void), ())
VISITS(LOCK, GOMP_atomic_end, (void), ())
VISITS(LOCK, GOMP_ordered_start, (void), ())
VISITS(LOCK, GOMP_ordered_end, (void), ())

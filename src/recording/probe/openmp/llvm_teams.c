/* The regions, barriers and critical sections of LLVM's runtime. */
#include "llvm.h"
#include "regions.h"
#include "visits.h"

#include <stdarg.h>

/* It has an argument for each variable that the region shares. */
typedef void outlined(int32_t *thread, int32_t *number, ...);

int __kmp_invoke_microtask(outlined *body, int thread, int number, int count, void *arguments[], void **exit_frame);
int omp_get_team_num(void);
int omp_get_num_teams(void);

typedef struct {
    region team;
    outlined *body;
    int count;
    void **arguments;
    int (*own_number)(void), (*team_size)(void);
} llvm_region;

#define EIGHT_POINTERS void *, void *, void *, void *, void *, void *, void *, void *
typedef void spread_outlined(int32_t *thread, int32_t *number, EIGHT_POINTERS, EIGHT_POINTERS, EIGHT_POINTERS, EIGHT_POINTERS);

static void run_member(int32_t *thread, int32_t *number, llvm_region *shared) {
    member own;
    void *exit_frame;
    begin_member(&own, &shared->team, shared->own_number(), shared->team_size());
    if (shared->count <= SPREAD_WORDS) ((spread_outlined *)(void *)shared->body)(thread, number, WORDS_OF(shared->arguments));
    else REAL_FOR(__kmp_invoke_microtask, shared->body)(shared->body, *thread, *number, shared->count, shared->arguments, &exit_frame);
    end_member(&own);
}

#define FORKS(symbol, number_of_thread, count_of_threads) \
    STANDS_BEFORE(void, symbol, (void *place, int32_t count, outlined *body, ...)) { \
        void *arguments[count > SPREAD_WORDS ? count : SPREAD_WORDS]; \
        llvm_region shared = {.body = body, .count = count, .arguments = arguments}; \
        va_list rest; \
        begin_region(&shared.team, (uintptr_t)body, CALLER, 0); \
        va_start(rest, body); \
        for (size_t i = 0; i < LENGTH(arguments); i++) arguments[i] = i < (size_t)count ? va_arg(rest, void *) : NULL; \
        va_end(rest); \
        shared.own_number = REAL_FOR(number_of_thread, body); \
        shared.team_size = REAL_FOR(count_of_threads, body); \
        REAL_FOR(symbol, body)(place, 1, (outlined *)(void *)run_member, &shared); \
        end_region(&shared.team); \
    }

FORKS(__kmpc_fork_call, omp_get_thread_num, omp_get_num_threads)
FORKS(__kmpc_fork_teams, omp_get_team_num, omp_get_num_teams)

/* Most functions with a construct call this. The first call sets the runtime up, which is other work in every run. */
STANDS_BEFORE(int32_t, __kmpc_global_thread_num, (void *place)) {
    static int is_set_up;
    const visit own = is_set_up ? (visit){0} : begin_visit(NULL, CALLER);
    int32_t thread = REAL_FOR(__kmpc_global_thread_num, CALLER)(place);
    if (!is_set_up) is_set_up = 1;
    end_visit(&own);
    return thread;
}

/* The compiler calls the region's function itself between these two. */
#define CHANGES_SERIAL_DEPTH(symbol, change) \
    STANDS_BEFORE(void, symbol, (WHO)) { \
        const visit own = begin_visit(NULL, CALLER); \
        REAL_FOR(symbol, CALLER)(place, thread); \
        if (own.is_watched && in_openmp.innermost) in_openmp.innermost->serial_depth += change; \
        end_visit(&own); \
    }

CHANGES_SERIAL_DEPTH(__kmpc_serialized_parallel, 1)
CHANGES_SERIAL_DEPTH(__kmpc_end_serialized_parallel, -1)

VISITS(BARRIER, __kmpc_barrier, (WHO), (place, thread))
VISITS_FOR(int32_t, BARRIER, __kmpc_cancel_barrier, (WHO), (place, thread))
VISITS(BARRIER, __kmpc_copyprivate, (WHO, size_t bytes, void *data, data_function *copy, int32_t has_won),
       (place, thread, bytes, data, counted_callback(copy), has_won))

/* A large team combines its values in a barrier. A small one does so after this call, and then waits at the reduction's end. */
#define REDUCES(symbol) \
    VISITS_FOR(int32_t, BARRIER, symbol, (WHO, int32_t count, size_t bytes, void *data, data_function *combine, void *lock), \
               (place, thread, count, bytes, data, counted_callback(combine), lock))

REDUCES(__kmpc_reduce)
REDUCES(__kmpc_reduce_nowait)
/* In a large team only the master comes here, to let the others go. */
VISITS(has_called_back() ? NULL : BARRIER, __kmpc_end_reduce, (WHO, void *lock), (place, thread, lock))
VISITS(NULL, __kmpc_end_reduce_nowait, (WHO, void *lock), (place, thread, lock))

VISITS(LOCK, __kmpc_critical, (WHO, void *lock), (place, thread, lock))
VISITS(LOCK, __kmpc_critical_with_hint, (WHO, void *lock, uintptr_t hint), (place, thread, lock, hint))
VISITS(LOCK, __kmpc_end_critical, (WHO, void *lock), (place, thread, lock))
VISITS(LOCK, __kmpc_ordered, (WHO), (place, thread))
VISITS(LOCK, __kmpc_end_ordered, (WHO), (place, thread))

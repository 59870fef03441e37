/* OpenMP's own functions for locks, which all runtimes have. Fortran's names end in an underscore. */
#include "visits.h"

/* A try that fails is a poll: how many there are is left to chance. */
static int try_lock(int (*real)(void *), void *lock, uintptr_t caller) {
    const visit own = begin_visit(NULL, caller);
    const int result = real(lock);
    if (!own.is_watched) return result;
    if (result) {
        const int64_t site = site_of_call(caller);
        end_paused_burst(LOCK, site);
        back_to_program(LOCK, site);
    } else {
        in_openmp.where = IN_PROGRAM;
        return_from_failed_poll(in_openmp.paused_ns);
    }
    return result;
}

/* A program without a runtime may take any of ours for a sign that it has them all. */
#define PASSES_ON(symbol) STANDS_BEFORE(void, symbol, (void *lock)) { REAL_FOR(symbol, CALLER)(lock); }

#define LOCKS(ending) \
    PASSES_ON(omp_init_##ending) \
    PASSES_ON(omp_destroy_##ending) \
    VISITS(LOCK, omp_set_##ending, (void *lock), (lock)) \
    VISITS(LOCK, omp_unset_##ending, (void *lock), (lock)) \
    STANDS_BEFORE(int, omp_test_##ending, (void *lock)) { return try_lock(REAL_FOR(omp_test_##ending, CALLER), lock, CALLER); }

LOCKS(lock)
LOCKS(lock_)
LOCKS(nest_lock)
LOCKS(nest_lock_)

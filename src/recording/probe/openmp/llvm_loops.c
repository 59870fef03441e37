/* The loops and `single` constructs of LLVM's runtime. Its sections, and its static schedules, are the same in every run. */
#include "llvm.h"
#include "sharing.h"
#include "visits.h"

/* The schedules of ordered loops lie in these two ranges, once the bits of the modifiers are taken off. */
enum { MODIFIER_BITS = 3 << 29, FIRST_ORDERED = 65, LAST_ORDERED = 72, NO_MERGE = 128 };

static int is_ordered(int32_t schedule) {
    const int32_t plain = schedule & ~MODIFIER_BITS & ~NO_MERGE;
    return FIRST_ORDERED <= plain && plain <= LAST_ORDERED;
}

#define DISPATCHES(ending, index, difference) \
    STANDS_BEFORE(void, __kmpc_dispatch_init_##ending, (WHO, int32_t schedule, index first, index last, difference step, difference size)) { \
        const visit own = begin_visit(NULL, CALLER); \
        REAL_FOR(__kmpc_dispatch_init_##ending, CALLER)(place, thread, schedule, first, last, step, size); \
        if (own.is_watched && (is_ordered(schedule) || is_in_free_loop())) begin_free_loop(CALLER); \
        else if (own.is_watched) begin_loop(shape_of_loop((int64_t)first, (int64_t)last, step), step, CALLER); \
        end_visit(&own); \
    } \
    \
    int __kmpc_dispatch_next_##ending(WHO, int32_t *is_last, index *first, index *last, difference *step); \
    \
    static int deal_##ending(const dealer *own, chunk *given) { \
        index first = 0, last = 0; \
        difference step = 0; \
        int is_dealt = ((__typeof__(&__kmpc_dispatch_next_##ending))own->real)(own->place, own->thread, &given->is_last, &first, &last, &step); \
        given->first = (int64_t)first; \
        given->end = (int64_t)last; \
        given->stride = step; \
        return is_dealt; \
    } \
    \
    int __kmpc_dispatch_next_##ending(WHO, int32_t *is_last, index *first, index *last, difference *step) { \
        const dealer next = {deal_##ending, REAL_FOR(__kmpc_dispatch_next_##ending, CALLER), place, thread}; \
        chunk given = {0}; \
        if (!next_chunk(&next, &given)) return 0; \
        *first = (index)given.first; \
        *last = (index)given.end; \
        if (is_last) *is_last = given.is_last; \
        if (step) *step = (difference)given.stride; \
        return 1; \
    } \
    \
    /* An iteration of an ordered loop waits here for its turn, if it has not done so yet. */ \
    VISITS(NULL, __kmpc_dispatch_fini_##ending, (WHO), (place, thread))

DISPATCHES(4, int32_t, int32_t)
DISPATCHES(4u, uint32_t, int32_t)
DISPATCHES(8, int64_t, int64_t)
DISPATCHES(8u, uint64_t, int64_t)

STANDS_BEFORE(void, __kmpc_doacross_init, (WHO, int32_t depth, const void *bounds)) {
    const visit own = begin_visit(NULL, CALLER);
    REAL_FOR(__kmpc_doacross_init, CALLER)(place, thread, depth, bounds);
    if (own.is_watched) begin_free_loop(CALLER);
    end_visit(&own);
}

STANDS_BEFORE(void, __kmpc_doacross_fini, (WHO)) {
    const visit own = begin_visit(NULL, CALLER);
    REAL_FOR(__kmpc_doacross_fini, CALLER)(place, thread);
    if (own.is_watched) end_loop();
    end_visit(&own);
}

VISITS(LOCK, __kmpc_doacross_wait, (WHO, const int64_t *iteration), (place, thread, iteration))

STANDS_BEFORE(int32_t, __kmpc_single, (WHO)) {
    const visit own = begin_visit(NULL, CALLER);
    const contest single = own.is_watched ? begin_single(CALLER) : (contest){0};
    int32_t has_won = REAL_FOR(__kmpc_single, CALLER)(place, thread);
    end_single(single, has_won != 0);
    end_visit(&own);
    return has_won;
}

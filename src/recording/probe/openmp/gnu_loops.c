/* The loops, sections and `single` constructs of code that GCC has compiled.
 *
 * Each function for loops comes twice: for `long`, and with `ull` for an unsigned type of that size and a direction. */
#include "sharing.h"
#include "visits.h"

#include <stdarg.h>
#include <stdbool.h>

typedef bool chunk_function(int64_t *first, int64_t *end);

static int deal_iterations(const dealer *own, chunk *given) { return ((chunk_function *)own->real)(&given->first, &given->end); }

static bool hand_over(int is_dealt, const chunk *given, int64_t *first, int64_t *end) {
    if (!is_dealt) return false;
    *first = given->first;
    *end = given->end;
    return true;
}

static bool next_iterations(chunk_function *real, int64_t *first, int64_t *end) {
    chunk given = {0};
    return hand_over(next_chunk(&(dealer){.deal = deal_iterations, .real = real}, &given), &given, first, end);
}

static bool first_iterations(chunk_function *next, int is_dealt, int64_t *first, int64_t *end) {
    chunk given = is_dealt ? (chunk){.first = *first, .end = *end} : (chunk){0};
    return hand_over(first_chunk(&(dealer){.deal = deal_iterations, .real = next}, is_dealt, &given), &given, first, end);
}

#define BOUNDS int64_t from, int64_t to, int64_t step
#define CHUNK int64_t *first, int64_t *end
/* Of the forms that OpenMP 5 has added. Without `first` they only set the loop up, for a static schedule. */
#define EXTRAS uintptr_t *reductions, void **memory

#define DEALS(symbol) STANDS_BEFORE(bool, symbol, (CHUNK)) { return next_iterations(REAL_FOR(symbol, CALLER), first, end); }

#define STARTS(symbol, next, parameters, arguments) \
    STANDS_BEFORE(bool, symbol, parameters) { \
        const visit own = begin_visit(NULL, CALLER); \
        bool is_dealt = REAL_FOR(symbol, CALLER) arguments; \
        if (own.is_watched && first) { \
            begin_loop(shape_of_loop(from, to, step), step, CALLER); \
            is_dealt = first_iterations(REAL_FOR(next, CALLER), is_dealt, first, end); \
        } \
        end_visit(&own); \
        return is_dealt; \
    }

#define SCHEDULE(name, size_parameter, size_argument) \
    DEALS(GOMP_loop_##name##_next) \
    DEALS(GOMP_loop_ull_##name##_next) \
    STARTS(GOMP_loop_##name##_start, GOMP_loop_##name##_next, (BOUNDS, SPREAD size_parameter CHUNK), \
           (from, to, step, SPREAD size_argument first, end)) \
    STARTS(GOMP_loop_ull_##name##_start, GOMP_loop_ull_##name##_next, (bool is_up, BOUNDS, SPREAD size_parameter CHUNK), \
           (is_up, from, to, step, SPREAD size_argument first, end))

SCHEDULE(static, (int64_t size,), (size,))
SCHEDULE(dynamic, (int64_t size,), (size,))
SCHEDULE(guided, (int64_t size,), (size,))
SCHEDULE(nonmonotonic_dynamic, (int64_t size,), (size,))
SCHEDULE(nonmonotonic_guided, (int64_t size,), (size,))
SCHEDULE(runtime, (), ())
SCHEDULE(nonmonotonic_runtime, (), ())
SCHEDULE(maybe_nonmonotonic_runtime, (), ())

/* The function for a schedule that is chosen at run time goes on with a loop of any schedule. */
STARTS(GOMP_loop_start, GOMP_loop_runtime_next, (BOUNDS, long schedule, int64_t size, CHUNK, EXTRAS),
       (from, to, step, schedule, size, first, end, reductions, memory))
STARTS(GOMP_loop_ull_start, GOMP_loop_ull_runtime_next, (bool is_up, BOUNDS, long schedule, int64_t size, CHUNK, EXTRAS),
       (is_up, from, to, step, schedule, size, first, end, reductions, memory))

static void note_iterations(int is_dealt, const int64_t *first, const int64_t *end) {
    note_free_chunk(is_dealt, is_dealt ? &(chunk){.first = *first, .end = *end} : NULL);
}

#define STARTS_FREE(symbol, parameters, arguments) \
    STANDS_BEFORE(bool, symbol, parameters) { \
        const visit own = begin_visit(LOCK, CALLER); \
        bool is_dealt = REAL_FOR(symbol, CALLER) arguments; \
        if (own.is_watched && first) { \
            begin_free_loop(CALLER); \
            note_iterations(is_dealt, first, end); \
        } \
        end_visit(&own); \
        return is_dealt; \
    }

/* It waits until the chunks before the thread's last are done. */
#define DEALS_IN_ORDER(symbol) \
    STANDS_BEFORE(bool, symbol, (CHUNK)) { \
        const visit own = begin_visit(LOCK, CALLER); \
        bool is_dealt = REAL_FOR(symbol, CALLER)(first, end); \
        if (own.is_watched) note_iterations(is_dealt, first, end); \
        end_visit(&own); \
        return is_dealt; \
    }

#define NEST unsigned depth, int64_t *counts

#define FREE_SCHEDULE(ending, parameters, arguments) \
    STARTS_FREE(GOMP_loop_ordered_##ending, (BOUNDS, SPREAD parameters), (from, to, step, SPREAD arguments)) \
    STARTS_FREE(GOMP_loop_ull_ordered_##ending, (bool is_up, BOUNDS, SPREAD parameters), (is_up, from, to, step, SPREAD arguments)) \
    STARTS_FREE(GOMP_loop_doacross_##ending, (NEST, SPREAD parameters), (depth, counts, SPREAD arguments)) \
    STARTS_FREE(GOMP_loop_ull_doacross_##ending, (NEST, SPREAD parameters), (depth, counts, SPREAD arguments))

FREE_SCHEDULE(static_start, (int64_t size, CHUNK), (size, first, end))
FREE_SCHEDULE(dynamic_start, (int64_t size, CHUNK), (size, first, end))
FREE_SCHEDULE(guided_start, (int64_t size, CHUNK), (size, first, end))
FREE_SCHEDULE(runtime_start, (CHUNK), (first, end))
FREE_SCHEDULE(start, (long schedule, int64_t size, CHUNK, EXTRAS), (schedule, size, first, end, reductions, memory))

#define ORDERED(name) DEALS_IN_ORDER(GOMP_loop_ordered_##name##_next) DEALS_IN_ORDER(GOMP_loop_ull_ordered_##name##_next)
ORDERED(static)
ORDERED(dynamic)
ORDERED(guided)
ORDERED(runtime)

/* These have an index for each loop of the nest, and only the runtime knows how many that is. So the most are passed on. */
#define WAITS_FOR_ITERATION(symbol) \
    STANDS_BEFORE(void, symbol, (int64_t first, ...)) { \
        int64_t others[SPREAD_WORDS]; \
        va_list rest; \
        va_start(rest, first); \
        for (int i = 0; i < SPREAD_WORDS; i++) others[i] = va_arg(rest, int64_t); \
        va_end(rest); \
        const visit own = begin_visit(LOCK, CALLER); \
        REAL_FOR(symbol, CALLER)(first, WORDS_OF(others)); \
        end_visit(&own); \
    }

WAITS_FOR_ITERATION(GOMP_doacross_wait)
WAITS_FOR_ITERATION(GOMP_doacross_ull_wait)

VISITS(NULL, GOMP_loop_end_nowait, (void), ())
VISITS(NULL, GOMP_sections_end_nowait, (void), ())

/* Sections are numbered from 1. */
static int deal_section(const dealer *own, chunk *given) {
    given->end = given->first = ((unsigned (*)(void))own->real)();
    return given->first != 0;
}

STANDS_BEFORE(unsigned, GOMP_sections_next, (void)) {
    chunk given = {0};
    return next_chunk(&(dealer){.deal = deal_section, .real = REAL_FOR(GOMP_sections_next, CALLER)}, &given) ? (unsigned)given.first : 0;
}

static unsigned first_section(unsigned count, unsigned number, uintptr_t caller) {
    chunk given = {.first = number, .end = number};
    begin_loop(shape_of_loop(0, count, 1), 1, caller);
    const dealer next = {.deal = deal_section, .real = REAL_FOR(GOMP_sections_next, caller)};
    return first_chunk(&next, number != 0, &given) ? (unsigned)given.first : 0;
}

#define STARTS_SECTIONS(symbol, parameters, arguments) \
    STANDS_BEFORE(unsigned, symbol, parameters) { \
        const visit own = begin_visit(NULL, CALLER); \
        unsigned number = REAL_FOR(symbol, CALLER) arguments; \
        if (own.is_watched) number = first_section(count, number, CALLER); \
        end_visit(&own); \
        return number; \
    }

STARTS_SECTIONS(GOMP_sections_start, (unsigned count), (count))
STARTS_SECTIONS(GOMP_sections2_start, (unsigned count, EXTRAS), (count, reductions, memory))

STANDS_BEFORE(bool, GOMP_single_start, (void)) {
    const visit own = begin_visit(NULL, CALLER);
    const contest single = own.is_watched ? begin_single(CALLER) : (contest){0};
    bool has_won = REAL_FOR(GOMP_single_start, CALLER)();
    end_single(single, has_won);
    end_visit(&own);
    return has_won;
}

/* The winner gets NULL at once. The others wait here for its data, and it waits for them when it hands that over. A barrier
 * follows, so neither is logged as one: only some of the threads would have each. */
STANDS_BEFORE(void *, GOMP_single_copy_start, (void)) {
    const visit own = begin_visit(NULL, CALLER);
    const contest single = own.is_watched ? begin_single(CALLER) : (contest){0};
    void *data = REAL_FOR(GOMP_single_copy_start, CALLER)();
    end_single(single, !data);
    end_visit(&own);
    return data;
}

VISITS(NULL, GOMP_single_copy_end, (void *data), (data))

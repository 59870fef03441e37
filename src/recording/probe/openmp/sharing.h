/* The constructs that give work to whichever thread asks first: loops with a dynamic schedule, sections and `single`. */
#pragma once
#include "../core/base.h"
#include "steering.h"

#pragma GCC visibility push(hidden)

/* One of the runtime's functions that give a thread its next chunk. */
typedef struct dealer {
    /* Calls it, and says whether it has given one. */
    int (*deal)(const struct dealer *own, chunk *given);
    void *real;
    /* What LLVM's runtime wants with every call. */
    void *place;
    int32_t thread;
} dealer;

/* It is never 0. */
static inline uint64_t shape_of_loop(int64_t first, int64_t end, int64_t step) {
    return mix(mix(mix(0, (uint64_t)first), (uint64_t)end), (uint64_t)step) | 1;
}

/* Within a visit, once the runtime has set a loop up. `caller` is the wrapper's. */
void begin_loop(uint64_t shape, int64_t stride, uintptr_t caller);
/* The same for a loop whose iterations wait for each other. Made to take other chunks than it was dealt, it would hang. */
void begin_free_loop(uintptr_t caller);
int is_in_free_loop(void);
/* Within a visit of a lock's kind, in which such a loop has been dealt a chunk or none. */
void note_free_chunk(int is_dealt, const chunk *given);
/* Only for a loop that the runtime does not end by dealing no chunk. */
void end_loop(void);
/* Within the visit that sets it up, if the runtime has dealt at once. Gives what the program is to get in place of that. */
int first_chunk(const dealer *next, int is_dealt, chunk *given);
int next_chunk(const dealer *next, chunk *given);

/* Within a visit, around the runtime's call that lets the first thread into a `single`. */
typedef struct { int is_steered, is_to_win; } contest;
contest begin_single(uintptr_t caller);
void end_single(contest own, int has_won);

#pragma GCC visibility pop

/* Logs which thread gets which chunk, section and `single`, and gives a follower's threads the same. */
#include "../openmp/steering.h"
#include "steps.h"

#define CHUNKS "a chunk of a loop"

/* A chunk's step has its first iteration. A step with the length comes before it, where that is not the last one's. */
enum { MAX_STEPS_OF_CHUNK = 2 };

static void meet(const char *construct, uint64_t shape) { pass_construct(construct, mix(hash_of_text(construct), shape) | 1); }

static int may_fault(void) { return is_near_new_page(MAX_STEPS_OF_CHUNK); }

static void log_chunk(const chunk *given) {
    if (!given) return (void)write_step(NO_CHUNK, 0);
    const int64_t own_length = (int64_t)((uint64_t)given->end - (uint64_t)given->first);
    int64_t *length = length_of_chunks();
    if (own_length != *length) write_step(CHUNK_LENGTH, *length = own_length);
    write_step(given->is_last ? LAST_CHUNK : CHUNK, given->first);
}

static int logged_chunk(chunk *given) {
    if (is_next(NO_CHUNK)) return !take_step(CHUNKS, NO_CHUNK);
    int64_t *length = length_of_chunks();
    if (is_next(CHUNK_LENGTH)) *length = take_step(CHUNKS, CHUNK_LENGTH)->value;
    given->is_last = is_next(LAST_CHUNK);
    given->first = take_step(CHUNKS, given->is_last ? LAST_CHUNK : CHUNK)->value;
    given->end = (int64_t)((uint64_t)given->first + (uint64_t)*length);
    return 1;
}

LOADS(client, load_teams) {
    if (own_part() == LEADS) team_steering = (openmp_steering){.meets = meet, .may_fault = may_fault, .took = log_chunk};
    if (own_part() != FOLLOWS) return;
    team_steering = (openmp_steering){.meets = meet, .may_fault = may_fault, .chunk_for_thread = logged_chunk, .has_strayed = leave_the_log};
}

#include "sharing.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "visits.h"

#define SINGLE "a single construct"

/* NULL if the thread's constructs bind to a team that has no frame. */
static frame *own_frame(void) {
    frame *own = in_openmp.innermost;
    return own && own->team && !own->serial_depth ? own : NULL;
}

/* A library with a runtime of its own knows nothing of the team that calls it. */
static int is_of_team(const frame *own, uintptr_t caller) {
    return own && REAL_FOR(omp_get_thread_num, caller) == REAL_FOR(omp_get_thread_num, own->code);
}

/* NULL if the loop is not its team's. */
static frame *frame_for_loop(uintptr_t caller) {
    frame *own = own_frame();
    if (!own || is_of_team(own, caller)) return own;
    own->foreign_loops++;
    return NULL;
}

void begin_loop(uint64_t shape, int64_t stride, uintptr_t caller) {
    frame *own = frame_for_loop(caller);
    if (!own) return;
    own->current = (loop){.is_replayed = own->is_steered, .stride = stride};
    if (own->is_steered) team_steering.meets("a loop", shape);
}

void begin_free_loop(uintptr_t caller) {
    frame *own = frame_for_loop(caller);
    if (!own) return;
    own->current = (loop){.is_free = 1};
    own->free_loops++;
}

int is_in_free_loop(void) {
    const frame *own = own_frame();
    return own && own->current.is_free && !own->foreign_loops;
}

void end_loop(void) {
    frame *own = own_frame();
    if (own && own->foreign_loops) own->foreign_loops--;
    else if (own) own->current = (loop){0};
}

/* NULL unless the thread is in a loop that is replayed. */
static loop *replayed_loop(void) {
    frame *own = own_frame();
    return own && own->current.is_replayed && !own->foreign_loops ? &own->current : NULL;
}

void note_free_chunk(int is_dealt, const chunk *given) {
    frame *own = own_frame();
    if (!is_dealt) return end_loop();
    if (!is_in_free_loop() || !own->identity) return;
    const uint64_t of_loop = mix(own->team->identity, (uint64_t)own->free_loops);
    own->current.identity_of_chunk = mix(of_loop, shape_of_loop(given->first, given->end, 0)) | 1;
    own->current.parts = 0;
}

static int next_free_chunk(const dealer *next, chunk *given) {
    const visit turn = begin_visit(LOCK, 0);
    const int is_dealt = next->deal(next, given);
    note_free_chunk(is_dealt, given);
    end_visit(&turn);
    return is_dealt;
}

static int passed_on(int is_dealt) {
    if (!is_dealt) end_loop();
    return is_dealt;
}

/* LLVM's runtime frees a loop only once it has told every thread that nothing is left. */
static void drain(const dealer *next, loop *own) {
    chunk unused;
    const int was_counting = in_openmp.where == IN_PROGRAM;
    const int64_t paused_ns = was_counting ? pause_burst() : 0;
    while (!own->is_spent) own->is_spent = !next->deal(next, &unused);
    if (was_counting) continue_burst(paused_ns);
}

static int follow(const dealer *next, loop *own, chunk *given) {
    const int is_dealt = team_steering.chunk_for_thread(given);
    given->stride = own->stride;
    if (!is_dealt) drain(next, own);
    return passed_on(is_dealt);
}

static int lead(int is_dealt, const chunk *given) {
    team_steering.took(is_dealt ? given : NULL);
    return passed_on(is_dealt);
}

int first_chunk(const dealer *next, int is_dealt, chunk *given) {
    loop *own = replayed_loop();
    if (!own) return passed_on(is_dealt);
    own->is_spent = !is_dealt;
    return team_steering.took ? lead(is_dealt, given) : follow(next, own, given);
}

static int deal_to_thread(const dealer *next, loop *own, chunk *given) {
    if (!own) return passed_on(next->deal(next, given));
    return team_steering.took ? lead(next->deal(next, given), given) : follow(next, own, given);
}

/* A chunk takes the runtime some tens of nanoseconds, and a pause far longer. So there is one only if a counter would see them. */
int next_chunk(const dealer *next, chunk *given) {
    if (!is_watching()) return next->deal(next, given);
    if (is_in_free_loop()) return next_free_chunk(next, given);
    loop *own = replayed_loop();
    if (counts_instructions() || process.visits_for_chunks || (own && team_steering.may_fault())) {
        const visit pause = begin_visit(NULL, 0);
        const int is_dealt = deal_to_thread(next, own, given);
        end_visit(&pause);
        return is_dealt;
    }
    this_thread.is_in_call = 1;
    const int is_dealt = deal_to_thread(next, own, given);
    this_thread.is_in_call = 0;
    return is_dealt;
}

/* In a replay the others let the leading run's winner go first, so that the runtime itself chooses it. */
contest begin_single(uintptr_t caller) {
    frame *own = own_frame();
    chunk unused;
    if (!is_of_team(own, caller) || !own->is_steered) return (contest){0};
    own->singles++;
    team_steering.meets(SINGLE, 0);
    if (team_steering.took) return (contest){.is_steered = 1};
    const int is_to_win = team_steering.chunk_for_thread(&unused);
    while (!is_to_win && own->team->singles_won < own->singles) syscall(SYS_sched_yield);
    return (contest){.is_steered = 1, .is_to_win = is_to_win};
}

void end_single(contest own, int has_won) {
    if (!own.is_steered) return;
    if (team_steering.took) return team_steering.took(has_won ? &(chunk){0} : NULL);
    if (has_won != own.is_to_win) team_steering.has_strayed(SINGLE);
    if (has_won) own_frame()->team->singles_won++;
}

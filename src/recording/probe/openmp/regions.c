#include "regions.h"

#include "steering.h"
#include "visits.h"

void begin_region(region *team, uintptr_t code, uintptr_t caller, uint64_t first_loop) {
    const frame *outer = in_openmp.innermost;
    const int was_in_call = this_thread.is_in_call;
    const visit start = begin_visit(NULL, caller);
    *team = (region){.code = code, .is_watched = start.is_watched, .was_in_call = was_in_call, .first_loop = first_loop};
    team->outer_level = in_openmp.level;
    team->outer_whereabouts = start.is_watched ? IN_PROGRAM : in_openmp.where;
    /* The threads that the runtime creates now are its own. */
    this_thread.is_in_call = 1;
    if (!team->is_watched) return;
    team->master = this_thread.lane;
    team->site = site_of_call(caller);
    team->identity = identity_of_child();
    team->is_nested = outer != NULL;
    team->is_in_task = outer && (outer->is_in_task || outer->current.is_free);
    if (!team->is_nested) end_paused_burst(FORK, team->site);
}

void end_region(const region *team) {
    in_openmp.level = team->outer_level;
    if (team->is_watched || in_openmp.where != IN_PROGRAM) return back_to_program(JOIN, team->site);
    in_openmp.where = team->outer_whereabouts;
    this_thread.is_in_call = team->was_in_call;
}

static void steer(frame *own, int size) {
    own->is_steered = own->identity && !own->is_in_task && !own->is_trivial;
    if (!own->is_steered) return;
    team_steering.meets("a parallel region", mix((uint64_t)size, own->team->first_loop));
    /* One thread has nothing to share. */
    own->is_steered = size > 1;
    own->current.is_replayed = own->is_steered && own->team->first_loop;
}

static void begin_unwatched(member *own) {
    const frame *in_region = &own->in_region;
    in_openmp.where = IN_PROGRAM;
    this_thread.is_in_call = in_region->team->was_in_call;
    if (in_region->number && !process.header) own->early_start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void begin_member(member *own, region *team, int number, int size) {
    frame *in_region = &own->in_region;
    *own = (member){.in_region = {.code = team->code, .site = team->site, .team = team, .number = number}};
    /* In a task a team is not steered, so what falls to each of its threads is left to chance. */
    const int is_foreseen = team->identity && (!team->is_in_task || size == 1);
    in_region->identity = is_foreseen ? mix(team->identity, ~(uint64_t)number) | 1 : 0;
    in_region->is_in_task = team->is_in_task;
    in_region->is_trivial = team->is_nested && size == 1;
    in_openmp.level = team->outer_level + (size > 1);
    push_frame(in_region);
    if (!team->is_watched) return begin_unwatched(own);
    if (number) {
        if (!move_to_lane(lane_of_member(team->master, in_openmp.level, number))) return begin_unwatched(own);
        this_thread.is_in_call = 1;
        in_openmp.where = IN_CALL;
    }
    if (!in_region->is_trivial) end_paused_burst(FORK, team->site);
    steer(in_region, size);
    back_to_program(FORK, team->site);
}

void end_member(const member *own) {
    const frame *in_region = &own->in_region;
    /* The recording may have begun within the region. */
    if (in_region->team->is_watched || this_thread.lane) {
        const visit end = begin_visit(NULL, 0);
        if (end.is_watched && !in_region->is_trivial) end_paused_burst(JOIN, in_region->site);
    }
    if (own->early_start_ns) note_early_work(clock_ns(CLOCK_THREAD_CPUTIME_ID) - own->early_start_ns);
    this_thread.is_in_call = 1;
    pop_frame(in_region);
}

#include "steps.h"

#include <stdio.h>

#include "../core/life.h"
#include "../core/log.h"
#include "../core/settings.h"
#include "watchdog.h"

static part played;

static THREAD_LOCAL struct {
    logfile log;
    step *first, *latest;
    int64_t latest_ns;
} leader;

static THREAD_LOCAL struct {
    step *next, *end;
    /* How many polls of the series at `next` have failed so far. */
    int64_t failures;
    int64_t calls;
} follower;

static THREAD_LOCAL step *step_of_call;
/* Stands in once the log has ended, so that a call always has a step. */
static THREAD_LOCAL step no_step = {.value = UNKNOWN};

part own_part(void) { return played; }

step *own_step(void) { return step_of_call; }

/* Several threads can leave at once, and only the first says where. */
void leave_the_log(const char *call_name) {
    static atomic_flag has_left = ATOMIC_FLAG_INIT;
    char text[2 * NAME_BYTES];
    this_thread.is_in_call = 1;
    snprintf(text, sizeof text, "%s %lld\n", call_name, (long long)follower.calls);
    if (!atomic_flag_test_and_set(&has_left)) leave_note(name_for_rank("left").text, text);
    wait_to_be_ended();
}

step *write_step(uint64_t check, int64_t value) {
    step *place = claim(&leader.log, sizeof *place);
    if (!place) return &no_step;
    *place = (step){check, value};
    return leader.latest = place;
}

int is_next(uint64_t check) { return follower.next < follower.end && follower.next->check == check; }

step *take_step(const char *call_name, uint64_t check) {
    if (played == LEADS) return write_step(check, UNKNOWN);
    if (!is_next(check)) leave_the_log(call_name);
    show_progress();
    return follower.next++;
}

void settle(const char *call_name, step *taken, int64_t value) {
    if (played == LEADS) taken->value = value;
    else if (taken->value != UNKNOWN && taken->value != value) leave_the_log(call_name);
}

int take_failed_poll(void) {
    if (!is_next(FAILED_POLLS)) return 0;
    show_progress();
    if (++follower.failures >= follower.next->value) {
        follower.failures = 0;
        follower.next++;
    }
    return 1;
}

static void take_step_of(const call *c) {
    const char *name = c->called->name;
    step_of_call = take_step(name, mix(hash_of_text(name), c->addressees) | 1);
}

static void start_leading(void) {
    leader.log.name = name_for_thread("outcomes");
    leader.log.is_pinned = 1;
    leader.first = write_step(FIRST_STEP, 0);
}

/* Keeps the longest time between two calls' entries, by which a follower tells a stall from work. */
static void log_pace(const call *c) {
    int64_t gap_ns = c->enter_ns - leader.latest_ns;
    if (leader.latest_ns && gap_ns > leader.first->value) leader.first->value = gap_ns;
    leader.latest_ns = c->enter_ns;
}

/* The call that starts the runtime has no beginning, and its own time is no gap. */
static void start_pace(const call *c) { if (!leader.latest_ns) leader.latest_ns = c->exit_ns; }

static void log_failed_poll(void) {
    if (leader.latest && leader.latest->check == FAILED_POLLS) leader.latest->value++;
    else write_step(FAILED_POLLS, 1);
}

static void start_following(void) {
    size_t bytes = 0;
    follower.next = (step *)map_file(path_of(name_for_thread("outcomes").text).text, &bytes);
    follower.end = follower.next + bytes / sizeof(step);
    if (!is_next(FIRST_STEP)) return;
    if (this_thread.number == 1) progress.longest_ns = follower.next->value;
    follower.next++;
}

static void follow_call(const call *c) {
    const int is_watched = progress.call && !progress.is_finished;
    if (!is_watched && !start_watchdog(c->called->name)) leave_the_log(c->called->name);
    take_step_of(c);
    follower.calls++;
    progress.call = c->called->name;
    progress.is_waiting = 1;
}

static void end_waiting(const call *c) { if (c->is_entered) progress.is_waiting = 0; }

/* Ending the runtime can take long on a large job, and the log does not say how long. */
static void allow_long_end(void) { progress.is_waiting = 0; }

/* Requests that the replay has changed are under way, and without the wrappers they would give the program wrong data. */
static void break_off(void) { if (progress.call && !progress.is_finished) leave_the_log(progress.call); }

LOADS(runtime, load_replay) {
    static client leading = {
        .thread_starts = start_leading,
        .call_begins = log_pace,
        .call_entered = take_step_of,
        .poll_failed = log_failed_poll,
        .call_ends = start_pace,
    };
    static client following = {
        .thread_starts = start_following,
        .call_entered = follow_call,
        .call_ends = end_waiting,
        .work_ends = allow_long_end,
        .process_finishes = stop_watchdog,
        .record_breaks_off = break_off,
    };
    if (setting("lead")) played = LEADS;
    if (setting("follow")) played = FOLLOWS;
    if (played != RUNS_FREE) add_client(played == LEADS ? &leading : &following);
}

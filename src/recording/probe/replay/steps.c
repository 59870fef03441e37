#include "steps.h"

#include <stdio.h>
#include <stdlib.h>

#include "../core/life.h"
#include "../core/settings.h"
#include "watchdog.h"

/* No machine has smaller pages. */
enum { MIN_PAGE_BYTES = 4096 };

static part played;

/* A lane's place in its log. */
typedef struct {
    struct {
        logfile log;
        step *first, *latest;
        int64_t latest_ns;
    } leader;
    struct {
        step *next, *end;
        /* How many polls of the series at `next` have failed so far. */
        int64_t failures;
        int64_t calls;
    } follower;
    int64_t length_of_chunks;
} cursor;

static THREAD_LOCAL step *step_of_call;
/* Stands in once the log has ended, so that a call always has a step. */
static THREAD_LOCAL step no_step = {.value = UNKNOWN};
/* That of the first lane, whose pace is the rank's. */
static cursor first_cursor;

part own_part(void) { return played; }

step *own_step(void) { return step_of_call; }

static file_name name_of_log(void) { return name_for_thread(is_on_first_lane() ? 0 : this_thread.lane->identity, "outcomes"); }

static void start_leading(cursor *own) {
    own->leader.log.name = name_of_log();
    own->leader.log.is_pinned = 1;
    own->leader.first = write_step(FIRST_STEP, 0);
    own->leader.latest_ns = now_ns();
}

static void start_following(cursor *own) {
    size_t bytes = 0;
    own->follower.next = (step *)map_file(path_of(name_of_log().text).text, &bytes);
    own->follower.end = own->follower.next + bytes / sizeof(step);
    if (!is_next(FIRST_STEP)) return;
    if (is_on_first_lane()) progress.longest_ns = own->follower.next->value;
    own->follower.next++;
}

static cursor *open_cursor(void) {
    static cursor without_memory;
    cursor *own = is_on_first_lane() ? &first_cursor : calloc(1, sizeof *own);
    this_thread.lane->of_client = own ? own : &without_memory;
    if (!own) give_up();
    else if (played == LEADS) start_leading(own);
    else start_following(own);
    return this_thread.lane->of_client;
}

static inline cursor *own_cursor(void) { return this_thread.lane->of_client ? this_thread.lane->of_client : open_cursor(); }

/* Several threads can leave at once, and only the first says where. */
void leave_the_log(const char *call_name) {
    static atomic_flag has_left = ATOMIC_FLAG_INIT;
    char text[2 * NAME_BYTES];
    const cursor *own = this_thread.lane ? this_thread.lane->of_client : NULL;
    this_thread.is_in_call = 1;
    snprintf(text, sizeof text, "%s %lld\n", call_name, own ? (long long)own->follower.calls : 0);
    if (!atomic_flag_test_and_set(&has_left)) leave_note(name_for_rank("left").text, text);
    wait_to_be_ended();
}

step *write_step(uint64_t check, int64_t value) {
    cursor *own = own_cursor();
    step *place = claim(&own->leader.log, sizeof *place);
    if (!place) return &no_step;
    *place = (step){check, value};
    return own->leader.latest = place;
}

int is_next(uint64_t check) {
    const cursor *own = own_cursor();
    return own->follower.next < own->follower.end && own->follower.next->check == check;
}

step *take_step(const char *call_name, uint64_t check) {
    if (played == LEADS) return write_step(check, UNKNOWN);
    if (!is_next(check)) leave_the_log(call_name);
    show_progress();
    return own_cursor()->follower.next++;
}

void settle(const char *call_name, step *taken, int64_t value) {
    if (played == LEADS) taken->value = value;
    else if (taken->value != UNKNOWN && taken->value != value) leave_the_log(call_name);
}

int take_failed_poll(void) {
    cursor *own = own_cursor();
    if (!is_next(FAILED_POLLS)) return 0;
    show_progress();
    if (++own->follower.failures >= own->follower.next->value) {
        own->follower.failures = 0;
        own->follower.next++;
    }
    return 1;
}

int is_near_new_page(int steps) {
    const cursor *own = own_cursor();
    const size_t offset = (played == LEADS ? own->leader.log.used : (uintptr_t)own->follower.next) % MIN_PAGE_BYTES;
    return !offset || offset + (size_t)steps * sizeof(step) > MIN_PAGE_BYTES;
}

int64_t *length_of_chunks(void) { return &own_cursor()->length_of_chunks; }

static void take_step_of(const call *c) {
    const char *name = c->called->name;
    this_thread.lane->has_called = 1;
    step_of_call = take_step(name, mix(hash_of_text(name), c->addressees) | 1);
}

/* Keeps the first lane's longest time between two steps, by which a follower tells a stall from work. */
static void log_pace_at(int64_t time_ns) {
    if (!first_cursor.leader.first) return;
    int64_t gap_ns = time_ns - first_cursor.leader.latest_ns;
    if (gap_ns > first_cursor.leader.first->value) first_cursor.leader.first->value = gap_ns;
    first_cursor.leader.latest_ns = time_ns;
}

static void log_pace(const call *c) { if (is_on_first_lane()) log_pace_at(c->enter_ns); }

/* A program without ranks has no last call. */
static void log_last_pace(void) { if (process.is_alone) log_pace_at(now_ns()); }

static void open_first_cursor(void) { own_cursor(); }

static void log_failed_poll(void) {
    step *latest = own_cursor()->leader.latest;
    if (latest && latest->check == FAILED_POLLS) latest->value++;
    else write_step(FAILED_POLLS, 1);
}

static void begin_following(const char *name) {
    if (!watch_progress(name)) leave_the_log(name);
}

static void follow_call(const call *c) {
    begin_following(c->called->name);
    take_step_of(c);
    own_cursor()->follower.calls++;
    progress.call = c->called->name;
    progress.is_waiting = 1;
}

void pass_construct(const char *name, uint64_t check) {
    this_thread.lane->has_called = 1;
    if (played == FOLLOWS) begin_following(name);
    take_step(name, check);
    if (played == FOLLOWS) own_cursor()->follower.calls++;
    if (!is_on_first_lane()) return;
    if (played == LEADS) log_pace_at(now_ns());
    else progress.call = name;
}

static void end_waiting(const call *c) { if (c->is_entered) progress.is_waiting = 0; }

/* Ending the runtime can take long on a large job, and the log does not say how long. */
static void allow_long_end(void) { progress.is_waiting = 0; }

/* Requests that the replay has changed are under way, and without the wrappers they would give the program wrong data. */
static void break_off(void) { if (progress.call && !progress.is_finished) leave_the_log(progress.call); }

LOADS(runtime, load_replay) {
    static client leading = {
        .process_starts = open_first_cursor,
        .call_begins = log_pace,
        .call_entered = take_step_of,
        .poll_failed = log_failed_poll,
        .work_ends = log_last_pace,
    };
    static client following = {
        .process_starts = open_first_cursor,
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

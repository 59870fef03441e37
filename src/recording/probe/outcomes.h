/* The log of outcomes. The leading run writes a step for every call, and a following run takes them one by one.
 *
 * A follower that meets another call than the log has leaves a note, and ends the job. `record` then repeats the run.
 */

/* The checks of steps that are no call. A call's check is odd, and 0 ends a log. */
enum { FIRST_STEP = 2, FAILED_POLLS = 4, DETAIL = 6 };
/* The outcome of a request that was cancelled. That of a receive is otherwise its source, and that of a send 0. */
#define WAS_CANCELLED (UNKNOWN + 1)
/* A replay goes on for as long as this file is there. */
#define PERMIT "go"
/* EX_TEMPFAIL. A script must not take a trial, or a replay that was ended, for a run that has finished. */
enum { STATUS_OF_EARLY_END = 75 };

typedef struct {
    /* Which call it is, and with whom. */
    uint64_t check;
    /* The first step has the longest time between two others. */
    int64_t value;
} step;

THREAD_LOCAL struct {
    logfile log;
    step *first, *latest;
    int64_t latest_ns;
} leader;

THREAD_LOCAL struct {
    step *next, *end;
    /* How many polls of the series at `next` have failed so far. */
    int64_t failures;
    int64_t calls;
} follower;

/* What the watchdog sees. */
static struct {
    _Atomic uint64_t steps;
    const char *_Atomic call;
    _Atomic int is_waiting, is_finished;
    int64_t longest_ns;
} progress;

/* Stands in where there is no log, so that a call always has a step. */
THREAD_LOCAL step no_step = {.value = UNKNOWN};

static void leave_own_note(const char *ending, const char *text) {
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%d.%s", rank, ending);
    leave_note(name, text);
}

/* The other ranks would wait for this one for ever, so their watchdogs end them too. */
__attribute__((noreturn)) static void leave_the_log(const char *call) {
    char text[2 * NAME_BYTES];
    snprintf(text, sizeof text, "%s %lld\n", call, (long long)follower.calls);
    leave_own_note("left", text);
    path permit = path_of(PERMIT);
    unlink(permit.text);
    _exit(STATUS_OF_EARLY_END);
}

static step *write_step(uint64_t check, int64_t value) {
    step *place = claim(&leader.log, sizeof *place);
    if (!place) return &no_step;
    *place = (step){check, value};
    return leader.latest = place;
}

static int is_next(uint64_t check) { return follower.next < follower.end && follower.next->check == check; }

static void show_progress(void) {
    uint64_t steps = atomic_load_explicit(&progress.steps, memory_order_relaxed);
    atomic_store_explicit(&progress.steps, steps + 1, memory_order_relaxed);
}

static step *take_step(const char *call, uint64_t check) {
    if (is_leading) return write_step(check, UNKNOWN);
    if (!is_following) return &no_step;
    if (!is_next(check)) leave_the_log(call);
    show_progress();
    return follower.next++;
}

/* The leader logs an outcome, and a follower holds its own against that. */
static void settle(const char *call, step *taken, int64_t value) {
    if (is_leading) taken->value = value;
    else if (is_following && taken->value != UNKNOWN && taken->value != value) leave_the_log(call);
}

static void log_failed_poll(void) {
    if (leader.latest && leader.latest->check == FAILED_POLLS) leader.latest->value++;
    else write_step(FAILED_POLLS, 1);
}

/* Whether the leader's poll failed here. */
static int take_failed_poll(void) {
    if (!is_next(FAILED_POLLS)) return 0;
    show_progress();
    if (++follower.failures >= follower.next->value) {
        follower.failures = 0;
        follower.next++;
    }
    return 1;
}

/* Keeps the longest time between two calls' entries, by which a follower tells a stall from work. */
static void log_pace(int64_t time_ns) {
    int64_t gap_ns = time_ns - leader.latest_ns;
    if (leader.latest_ns && gap_ns > leader.first->value) leader.first->value = gap_ns;
    leader.latest_ns = time_ns;
}

static void open_outcomes(void) {
    snprintf(leader.log.name, sizeof leader.log.name, "%d.%d.outcomes", rank, thread_number - 1);
    if (is_leading) {
        leader.log.is_pinned = 1;
        leader.first = write_step(FIRST_STEP, 0);
    } else if (is_following) {
        size_t bytes = 0;
        path full = path_of(leader.log.name);
        follower.next = (step *)map_file(full.text, &bytes);
        follower.end = follower.next + bytes / sizeof(step);
        if (!is_next(FIRST_STEP)) return;
        if (thread_number == 1) progress.longest_ns = follower.next->value;
        follower.next++;
    }
}

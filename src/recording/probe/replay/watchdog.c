#include "watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "../core/clock.h"
#include "../core/files.h"
#include "../core/process.h"
#include "../core/threads.h"

enum { WATCH_INTERVAL_S = 1 };
/* The hits of breakpoints can slow the work down this many times more than other counters. */
enum { SLOWDOWN_BY_HITS = 500, MANY_HITS_PER_SECOND = 5000 };

/* How long a rank may stand still: some seconds, and some times the longest that it did in the leading run. */
typedef struct { int64_t seconds, times; } patience;

static const patience IN_CALL = {5, 2};
/* Other counters can slow the work down a lot. */
static const patience AT_WORK = {30, 10};

rank_progress progress;
/* The runtime can be started again while the watchdog of its last life still sleeps. */
static _Atomic int starts;

static int is_overdue(int64_t still_ns) {
    patience allowed = progress.is_waiting ? IN_CALL : AT_WORK;
    return still_ns > allowed.seconds * NS_PER_SECOND + allowed.times * progress.longest_ns;
}

/* Whether breakpoints have taken a good part of the last nap. */
static int is_taking_hits(void) {
    static int64_t earlier_hits;
    const int64_t hits = hits_of_all_threads(), added_hits = hits - earlier_hits;
    earlier_hits = hits;
    return !progress.is_waiting && added_hits > MANY_HITS_PER_SECOND * WATCH_INTERVAL_S;
}

static void *watch(void *unused) {
    char text[2 * NAME_BYTES];
    const file_name name = name_for_rank("still");
    const path permit = path_of(PERMIT), note = path_of(name.text);
    /* Counted in naps, so that the time for which a job is suspended is left out. */
    int64_t still_ns = 0;
    int has_note = 0;
    const int own_start = starts;
    this_thread.is_in_call = 1;
    while (!progress.is_finished && starts == own_start) {
        sleep(WATCH_INTERVAL_S);
        if (access(permit.text, F_OK) && errno == ENOENT) _exit(STATUS_OF_EARLY_END);
        int64_t nap_ns = WATCH_INTERVAL_S * NS_PER_SECOND / (is_taking_hits() ? SLOWDOWN_BY_HITS : 1);
        still_ns = atomic_exchange(&progress.has_moved, 0) ? 0 : still_ns + nap_ns;
        int is_still = is_overdue(still_ns);
        if (is_still && !has_note) {
            snprintf(text, sizeof text, "%s %s\n", progress.call, progress.is_waiting ? "in" : "after");
            leave_note(name.text, text);
        }
        if (!is_still && has_note) unlink(note.text);
        has_note = is_still;
    }
    return unused;
}

static int is_watching_progress(void) { return progress.call && !progress.is_finished; }

static int start_watchdog(const char *call_name) {
    if (progress.is_finished) unlink(path_of(name_for_rank("finished").text).text);
    progress.call = call_name;
    progress.is_finished = 0;
    starts++;
    return !start_own_thread(watch);
}

int watch_progress(const char *call_name) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    if (is_watching_progress()) return 1;
    pthread_mutex_lock(&mutex);
    int is_running = is_watching_progress() || start_watchdog(call_name);
    pthread_mutex_unlock(&mutex);
    return is_running;
}

void stop_watchdog(void) {
    if (progress.is_finished) return;
    progress.is_finished = 1;
    leave_note(name_for_rank("finished").text, "");
}

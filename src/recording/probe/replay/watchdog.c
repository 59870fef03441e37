#include "watchdog.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "../core/files.h"
#include "../core/life.h"

enum { WATCH_INTERVAL_S = 1 };

/* How long a rank may stand still: some seconds, and some times the longest that it did in the leading run. */
typedef struct { int64_t seconds, times; } patience;

static const patience IN_CALL = {5, 2};
/* Other counters can slow the work down a lot. */
static const patience AT_WORK = {30, 10};

rank_progress progress;

static int is_overdue(int64_t still_ns) {
    patience allowed = progress.is_waiting ? IN_CALL : AT_WORK;
    return still_ns > allowed.seconds * NS_PER_SECOND + allowed.times * progress.longest_ns;
}

static void *watch(void *unused) {
    char text[2 * NAME_BYTES];
    const file_name name = name_for_rank("still");
    const path permit = path_of(PERMIT), note = path_of(name.text);
    uint64_t steps = 0;
    /* Counted in naps, so that the time for which a job is suspended is left out. */
    int64_t still_ns = 0;
    int has_note = 0;
    this_thread.is_in_call = 1;
    while (!progress.is_finished) {
        sleep(WATCH_INTERVAL_S);
        if (access(permit.text, F_OK) && errno == ENOENT) _exit(STATUS_OF_EARLY_END);
        still_ns = steps == progress.steps ? still_ns + WATCH_INTERVAL_S * NS_PER_SECOND : 0;
        steps = progress.steps;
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

int start_watchdog(const char *call_name) {
    progress.call = call_name;
    return !start_own_thread(watch);
}

void stop_watchdog(void) {
    if (progress.is_finished) return;
    progress.is_finished = 1;
    leave_note(name_for_rank("finished").text, "");
}

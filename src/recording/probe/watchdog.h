/* A thread in each rank of a replay. It says when its rank stands still, and ends the rank when the job must stop.
 *
 * One rank that waits proves nothing, so `record` calls it a stall only when all have said so. Notes are plain files,
 * because what is written to a mapping may not be seen on other hosts.
 */

enum { WATCH_INTERVAL_S = 1 };

/* How long a rank may stand still: some seconds, and some times the longest that it did in the leading run. */
typedef struct { int64_t seconds, times; } patience;

static const patience IN_CALL = {5, 2};
/* Other counters can slow the work down a lot. */
static const patience AT_WORK = {30, 10};

static int is_overdue(int64_t still_ns) {
    patience allowed = progress.is_waiting ? IN_CALL : AT_WORK;
    return still_ns > allowed.seconds * NS_PER_SECOND + allowed.times * progress.longest_ns;
}

static void *watch(void *unused) {
    char name[NAME_BYTES], text[2 * NAME_BYTES];
    snprintf(name, sizeof name, "%d.still", rank);
    const path permit = path_of(PERMIT), note = path_of(name);
    uint64_t steps = 0;
    /* Counted in naps, so that the time for which a job is suspended is left out. */
    int64_t still_ns = 0;
    int has_note = 0;
    is_in_call = 1;
    while (!progress.is_finished) {
        sleep(WATCH_INTERVAL_S);
        if (access(permit.text, F_OK) && errno == ENOENT) _exit(STATUS_OF_EARLY_END);
        still_ns = steps == progress.steps ? still_ns + WATCH_INTERVAL_S * NS_PER_SECOND : 0;
        steps = progress.steps;
        int is_still = is_overdue(still_ns);
        if (is_still && !has_note) {
            snprintf(text, sizeof text, "%s %s\n", progress.call, progress.is_waiting ? "in" : "after");
            leave_note(name, text);
        }
        if (!is_still && has_note) unlink(note.text);
        has_note = is_still;
    }
    return unused;
}

/* The program's signals must not come to this thread. */
static void start_watchdog(void) {
    sigset_t all, before;
    pthread_t thread;
    progress.call = "MPI_Init";
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, watch, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) leave_the_log("MPI_Init");
    pthread_detach(thread);
}

static void stop_watchdog(void) {
    progress.is_finished = 1;
    leave_own_note("finished", "");
}

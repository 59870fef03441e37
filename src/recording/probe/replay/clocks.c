#include "clocks.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#include "../core/log.h"
#include "../core/ownership.h"
#include "../core/sleeps.h"
#include "steps.h"
#include "watchdog.h"

enum { MAX_EARLY_READINGS = 4096 };

/* The readings before MPI_Init, where seeds are often taken. The leader keeps them until it is known to be a rank. */
static struct {
    step kept[MAX_EARLY_READINGS];
    const step *logged;
    size_t count, logged_count;
    file_name name;
} early;
static THREAD_LOCAL int is_before_init;
/* For the clocks by which one can sleep: how far each was ahead of what the program last saw of it. */
static THREAD_LOCAL int64_t lead_ns[CLOCK_MONOTONIC + 1];

/* std::chrono reads the clocks for the program, even where MPI needs that library too. */
static int is_in_program(uintptr_t address) {
    const module *m = module_at(address);
    return m && (is_of_program(m) || (is_early(m) && is_named(m->file, "libstdc++")));
}

/* Before MPI_Init, only the launcher can say which rank this is. */
static const char *rank_from_launcher(void) {
    static const char *const VARIABLES[] = {"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < LENGTH(VARIABLES); i++)
        if (getenv(VARIABLES[i])) return getenv(VARIABLES[i]);
    return "";
}

static void end_early_clocks(void) { is_before_init = 0; }

static void log_early_clocks(void) {
    logfile log = {.name = early.name};
    for (size_t i = 0; own_part() == LEADS && i < early.count; i++) {
        step *place = claim(&log, sizeof *place);
        if (place) *place = early.kept[i];
    }
}

static int64_t early_reading(uint64_t check, int64_t value) {
    if (own_part() == LEADS && early.count < MAX_EARLY_READINGS) early.kept[early.count++] = (step){check, value};
    int is_logged = early.count < early.logged_count && early.logged[early.count].check == check;
    return is_logged ? early.logged[early.count++].value : value;
}

/* After MPI_Finalize nobody waits for this rank, so it may leave the log. */
static int64_t logged_reading(const char *name, uint64_t check, int64_t value) {
    if (own_part() == LEADS) write_step(check, value);
    if (own_part() == LEADS || (progress.is_finished && !is_next(check))) return value;
    return take_step(name, check)->value;
}

int64_t as_logged(const char *name, uint64_t check, uintptr_t caller, int64_t value) {
    int is_watched = is_before_init || (process.is_on && this_thread.lane && this_thread.lane->has_called && !this_thread.is_adrift);
    if (!is_watched || this_thread.is_in_call || own_part() == RUNS_FREE) return value;
    pause_counters();
    this_thread.is_in_call = 1;
    if (is_in_program(caller)) value = is_before_init ? early_reading(check, value) : logged_reading(name, check, value);
    this_thread.is_in_call = 0;
    resume_counters();
    return value;
}

time_t time(time_t *copy) {
    time_t seconds = as_logged("time", TIME, CALLER, NEXT(time)(NULL));
    if (copy) *copy = seconds;
    return seconds;
}

/* C libraries disagree on the type of the second argument, so it is defined under another name. */
int own_gettimeofday(struct timeval *time, void *zone) __asm__("gettimeofday");
int own_gettimeofday(struct timeval *time, void *zone) {
    struct timeval now;
    int result = NEXT(gettimeofday)(&now, zone);
    if (result || !time) return result;
    int64_t ns = as_logged("gettimeofday", TIME_OF_DAY, CALLER, now.tv_sec * NS_PER_SECOND + now.tv_usec * NS_PER_MICROSECOND);
    *time = (struct timeval){ns / NS_PER_SECOND, ns % NS_PER_SECOND / NS_PER_MICROSECOND};
    return result;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = NEXT(clock_gettime)(clock, time);
    /* A negative id has the number of a process or a thread in it. */
    if (result || clock < 0) return result;
    int64_t ns = as_logged("clock_gettime", SYSTEM_CLOCK + 2 * (uint64_t)clock, CALLER, ns_of(*time));
    if (ns != ns_of(*time) && clock <= CLOCK_MONOTONIC) lead_ns[clock] = ns_of(*time) - ns;
    *time = timespec_of(ns);
    return result;
}

/* A deadline that the program has worked out from a replayed time is moved to the true clock. */
int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *rest) {
    int is_deadline = (flags & TIMER_ABSTIME) && time && clock >= 0 && clock <= CLOCK_MONOTONIC;
    if (!is_deadline || this_thread.is_in_call || !is_in_program(CALLER)) return sleep_by_clock(clock, flags, time, rest);
    struct timespec moved = timespec_of(ns_of(*time) + lead_ns[clock]);
    return sleep_by_clock(clock, flags, &moved, rest);
}

LOADS(client, load_clocks) {
    static client clocks = {.before_start = end_early_clocks, .process_starts = log_early_clocks};
    if (!process.folder[0]) return;
    /* The first answer needs the loader, which a signal handler that reads a clock must not enter. */
    is_in_program((uintptr_t)&process);
    unsigned long long key = mix(hash_of_text(process.program), hash_of_text(rank_from_launcher()));
    snprintf(early.name.text, sizeof early.name.text, "early-%llx.outcomes", key);
    size_t bytes = 0;
    if (own_part() == FOLLOWS) early.logged = map_file(path_of(early.name.text).text, &bytes);
    early.logged_count = bytes / sizeof(step);
    is_before_init = 1;
    add_client(&clocks);
}

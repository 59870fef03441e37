#include "life.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "log.h"
#include "modules.h"
#include "settings.h"
#include "sites.h"
#include "trial.h"

enum { HOST_BYTES = 256 };

/* How the process was started. */
static struct {
    int64_t time_ns;
    char directory[PATH_MAX];
    char **arguments;
    /* A forked child has another. */
    pid_t pid;
} start;

LOADS_CORE static void load(int count, char **arguments) {
    const char *order = getenv("BURSTLAKE_PROBE");
    if (!order || !strchr(order, ':')) return;
    process.is_tracing = !strncmp(order, "trace:", strlen("trace:"));
    process.is_summing = !process.is_tracing;
    start.time_ns = now_ns();
    snprintf(process.folder, sizeof process.folder, "%s", strchr(order, ':') + 1);
    read_settings();
    if (readlink("/proc/self/exe", process.program, sizeof process.program - 1) < 0) process.program[0] = 0;
    if (!getcwd(start.directory, sizeof start.directory)) strcpy(start.directory, ".");
    /* The program may reorder its own list. */
    start.arguments = calloc((size_t)count + 1, sizeof *arguments);
    if (start.arguments) memcpy(start.arguments, arguments, (size_t)count * sizeof *arguments);
}

void restart_alone(void) {
    const char *others = getenv("BURSTLAKE_OTHER_PRELOAD");
    /* A trial must not become a whole run. */
    if (settings.trial_slots) _exit(STATUS_OF_EARLY_END);
    unsetenv("BURSTLAKE_PROBE");
    setenv("LD_PRELOAD", others ? others : "", 1);
    if (!chdir(start.directory)) execv(process.program, start.arguments);
}

call begin_first_call(function *called) {
    this_thread.is_in_call = 1;
    /* By these, `record` sees whether the program is still that of the earlier runs. */
    if (settings.trial_slots) note_loaded_modules();
    NOTIFY(before_start);
    return (call){.called = called, .enter_ns = now_ns(), .bytes = NONE};
}

/* A forked child shares the mappings of the logs, and is no rank. */
static void stop_in_child(void) { process.is_on = 0; }

int open_process(int rank, int ranks) {
    header_record header = {.kind = HEADER, .version = VERSION, .start_ns = start.time_ns, .ranks = ranks};
    char host[HOST_BYTES] = "";
    process.rank = rank;
    if (!open_rank_logs()) {
        leave_note("another-job", "");
        return 0;
    }
    gethostname(host, sizeof host - 1);
    header.flags = process.is_tracing ? TRACING : 0;
    header.host = (int64_t)hash_of_text(host);
    header.epoch_ns = clock_ns(CLOCK_REALTIME) - now_ns();
    start.pid = getpid();
    process.is_on = prepare_threads() && !pthread_atfork(NULL, NULL, stop_in_child);
    process.header = add_to_profile(&header);
    define_text(&(text_piece_record){.kind = NODE}, host);
    return process.header != NULL;
}

void abandon_first_call(void) { this_thread.is_in_call = 0; }

void run_trial(void) {
    define_modules();
    choose_sets();
    process.header->flags |= FINALIZED;
}

void end_first_call(call *c) {
    if (process.is_tracing) prepare_sites();
    if (settings.counter_count) touch_own_code();
    NOTIFY(process_starts);
    start_thread();
    addresses(c, process.rank, process.header->ranks);
    enter(c);
    returned(c);
    end_call(c);
}

void end_work(const call *c) {
    note_call_times(c->enter_ns, c->enter_ns);
    if (this_thread.meter) define_cpu_time();
    stop_counters();
    NOTIFY(work_ends);
}

void finish_process(int has_ended_well) {
    if (has_ended_well) process.header->flags |= FINALIZED;
    NOTIFY(process_finishes);
}

__attribute__((destructor)) static void unload(void) {
    if (!process.header || !process.is_on || start.pid != getpid()) return;
    process.header->end_ns = now_ns();
    NOTIFY(work_ends);
    NOTIFY(process_finishes);
}

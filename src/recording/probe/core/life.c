#include "life.h"

#include <pthread.h>
#include <unistd.h>

#include "loading.h"
#include "log.h"
#include "modules.h"
#include "ownership.h"
#include "sets.h"
#include "sites.h"

enum { HOST_BYTES = 256 };

/* A forked child has another. */
static pid_t pid_of_rank;
/* The time that the logs took to reach the disk, which is not the program's. */
static int64_t sealing_ns;

int can_start(void) {
    load_probe();
    return process.folder[0] && !process.header && !this_thread.is_in_call;
}

call begin_first_call(function *called) {
    this_thread.is_in_call = 1;
    leave_mark("starting");
    note_start_of_runtime();
    NOTIFY(before_start);
    return (call){.called = called, .enter_ns = now_ns(), .bytes = NONE};
}

/* A forked child shares the mappings of the logs, and is no rank. */
static void stop_in_child(void) {
    process.is_on = 0;
    this_thread.meter = NULL;
}

int open_process(int rank, int ranks) {
    header_record header = {.kind = HEADER, .version = VERSION, .start_ns = process.start_ns, .ranks = ranks};
    char host[HOST_BYTES] = "";
    process.rank = rank;
    if (!open_rank_logs()) return 0;
    gethostname(host, sizeof host - 1);
    header.flags = process.is_tracing ? TRACING : 0;
    header.host = (int64_t)hash_of_text(host);
    header.epoch_ns = clock_ns(CLOCK_REALTIME) - now_ns();
    pid_of_rank = getpid();
    process.is_on = prepare_threads() && !pthread_atfork(NULL, NULL, stop_in_child);
    process.header = add_to_profile(&header);
    define_text(&(text_piece_record){.kind = NODE}, host);
    if (!process.header) leave_mark("no-room");
    return process.header != NULL;
}

void abandon_first_call(void) { this_thread.is_in_call = 0; }

void end_first_call(call *c) {
    if (process.is_tracing) prepare_sites();
    if (settings.counter_count) {
        define_loaded_modules();
        choose_sets();
        touch_own_code();
    }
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
    if (settings.counter_count) define_loaded_modules();
    NOTIFY(work_ends);
}

static void seal(void) {
    int64_t start_ns = now_ns();
    this_thread.is_in_call = 1;
    seal_logs();
    this_thread.is_in_call = 0;
    sealing_ns += now_ns() - start_ns;
}

void end_last_call(const call *c, int has_ended_well) {
    process.has_ended_well = has_ended_well;
    NOTIFY(process_finishes);
    end_call(c);
    seal();
}

void resume_work(void) {
    process.has_ended_well = 0;
    process.header->flags &= ~FINALIZED;
    sealing_ns = 0;
    start_counters();
}

__attribute__((destructor)) static void unload(void) {
    if (!process.header || pid_of_rank != getpid()) return;
    if (process.is_on) {
        process.header->end_ns = now_ns() - sealing_ns;
        NOTIFY(work_ends);
        NOTIFY(process_finishes);
    }
    seal();
}

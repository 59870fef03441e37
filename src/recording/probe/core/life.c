#include "life.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "loading.h"
#include "log.h"
#include "modules.h"
#include "ownership.h"
#include "sets.h"
#include "sites.h"

enum { HOST_BYTES = 256, PROCESSOR_BYTES = 1024 };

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
    this_thread.sampler = NULL;
}

static void note_processor(void) {
    char facts[PROCESSOR_BYTES] = "";
    const int file = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    if (read(file, facts, sizeof facts - 1) > 0) leave_note(name_for_rank("processor").text, facts);
    close(file);
}

int open_process(int rank, int ranks) {
    header_record header = {.kind = HEADER, .version = VERSION, .start_ns = process.start_ns, .ranks = ranks};
    char host[HOST_BYTES] = "";
    process.rank = rank;
    if (!open_rank_logs()) return 0;
    gethostname(host, sizeof host - 1);
    header.flags = (process.is_tracing ? TRACING : 0) | (process.is_alone ? ALONE : 0);
    header.host = (int64_t)hash_of_text(host);
    header.epoch_ns = clock_ns(CLOCK_REALTIME) - now_ns();
    process.id = getpid();
    process.is_on = can_follow_threads() && !pthread_atfork(NULL, NULL, stop_in_child);
    process.header = add_to_profile(&header);
    define_text(&(text_piece_record){.kind = NODE}, host);
    if (!process.header) leave_mark("no-room");
    else if (!rank) note_processor();
    return process.header != NULL;
}

void abandon_first_call(void) { this_thread.is_in_call = 0; }

static void start_recording(void) {
    start_first_thread();
    if (process.is_tracing) prepare_sites();
    if (settings.counter_count) {
        define_loaded_modules();
        choose_sets();
        touch_own_code();
    }
    NOTIFY(process_starts);
    if (process.is_tracing) start_counters();
    start_earlier_threads();
}

void end_first_call(call *c) {
    start_recording();
    addresses(c, process.rank, process.header->ranks);
    enter(c);
    returned(c);
    end_call(c);
}

void start_alone(void) {
    this_thread.is_in_call = 1;
    process.is_alone = 1;
    if (!open_process(0, 1)) {
        process.is_alone = 0;
        return abandon_first_call();
    }
    leave_note(name_for_rank("program").text, process.program);
    note_start_of_runtime();
    NOTIFY(before_start);
    start_recording();
    this_thread.lane->has_called = 1;
    process.header->start_ns = now_ns();
    EMIT(edge_record, .kind = THREAD_RUNS, .time_ns = process.header->start_ns);
    open_burst(&this_thread, process.header->start_ns);
    skip_sleep(process.header->start_ns);
    clear_counts();
    this_thread.is_in_call = 0;
    resume_counters();
}

static void stop_recording(int64_t time_ns) {
    NOTIFY(threads_stop);
    end_threads(time_ns);
    define_gauges();
    if (settings.counter_count) define_loaded_modules();
    NOTIFY(work_ends);
}

void end_work(const call *c) { if (!process.is_alone) stop_recording(c->enter_ns); }

static void seal(void) {
    int64_t start_ns = now_ns();
    this_thread.is_in_call = 1;
    seal_logs();
    this_thread.is_in_call = 0;
    sealing_ns += now_ns() - start_ns;
}

void end_last_call(const call *c, int has_ended_well) {
    if (process.is_alone) return end_call(c);
    process.has_ended_well = has_ended_well;
    NOTIFY(process_finishes);
    end_call(c);
    seal();
}

void resume_work(void) {
    if (process.is_alone) return;
    process.has_ended_well = 0;
    process.header->flags &= ~FINALIZED;
    sealing_ns = 0;
}

__attribute__((destructor)) static void unload(void) {
    if (!process.header || process.id != getpid()) return;
    if (process.is_on && process.is_alone) {
        const int64_t time_ns = pause_unless_in_call();
        note_end(time_ns);
        stop_recording(time_ns);
        process.has_ended_well = 1;
        NOTIFY(process_finishes);
    } else if (process.is_on) {
        note_end(now_ns() - sealing_ns);
        NOTIFY(work_ends);
        NOTIFY(process_finishes);
    }
    seal();
    /* Other libraries' destructors may come after this one. */
    if (process.has_ended_well) process.is_on = 0;
}

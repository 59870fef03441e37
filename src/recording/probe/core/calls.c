#include "calls.h"

#include <string.h>

#include "profile.h"
#include "sites.h"

/* All threads share the header, so only the first writes to it at every call. */
enum { MAX_LAG_OF_END_NS = 1000000 };

/* The failed polls since the thread's last logged call. */
static THREAD_LOCAL struct {
    int64_t count, total_ns, since_ns, until_ns;
    /* Since the last of them. */
    int64_t slept_ns;
    /* Whether the event of one was logged, and the latest that was not. */
    int has_logged_one;
    transfer_record latest;
} polls;

/* Logs what the burst has counted, and gives its failed polls. */
static int64_t close_burst(int64_t time_ns) {
    const int64_t failures = polls.count, idle_ns = polls.total_ns + this_thread.idle_ns;
    if (this_thread.is_in_burst) this_thread.work_ns += time_ns - this_thread.burst_start_ns - idle_ns;
    this_thread.is_in_burst = 0;
    this_thread.idle_ns = 0;
    if (polls.latest.kind) add_event(&polls.latest);
    if (idle_ns) EMIT(poll_time_record, .kind = POLL_TIME, .time_ns = time_ns, .total_ns = idle_ns, .since_ns = polls.since_ns);
    log_counts(time_ns);
    NOTIFY(burst_is_logged);
    memset(&polls, 0, sizeof polls);
    return failures;
}

void end_burst_in(const char *name, int64_t site, int64_t time_ns) {
    entry_record entry = {.kind = ENTER_CALL, .time_ns = time_ns, .site = site};
    entry.failed_polls = close_burst(time_ns);
    memcpy(entry.name, name, strnlen(name, sizeof entry.name));
    add_event(&entry);
}

void end_burst_of_thread(int64_t site, int64_t time_ns) {
    close_burst(time_ns);
    EMIT(edge_record, .kind = THREAD_STOPS, .time_ns = time_ns, .site = site);
    note_end(time_ns);
}

void log_entry(const call *c) {
    end_burst_in(c->called->name, c->site ? c->site : logged_site_key(), c->enter_ns);
    NOTIFY(call_entered, c);
}

/* Gives the time that has been slept since the last poll. */
static int64_t count_sleep(void) {
    int64_t slept_ns = polls.slept_ns;
    polls.slept_ns = 0;
    polls.total_ns += slept_ns;
    return slept_ns;
}

void count_as_polling(const call *c) {
    if (!polls.count) polls.since_ns = c->enter_ns;
    int64_t gap_ns = c->enter_ns - polls.until_ns - count_sleep();
    int is_only_gap = polls.count && is_tight(gap_ns);
    polls.count++;
    polls.total_ns += c->exit_ns - c->enter_ns + (is_only_gap ? gap_ns : reading_cost_ns());
    polls.until_ns = c->exit_ns;
}

int found(call *c, int has_found) {
    if (has_found) {
        count_sleep();
        if (!c->is_entered) enter(c);
        return 1;
    }
    count_as_polling(c);
    NOTIFY(poll_failed);
    return 0;
}

int is_between_polls(void) { return process.is_tracing && is_watching() && polls.count && this_thread.idle_sleep != ALL_SLEEP; }

int64_t begin_sleep(void) {
    const int64_t start_ns = now_ns();
    take_sleep_as_idle(start_ns);
    return start_ns;
}

void note_sleep(int64_t start_ns) {
    const int64_t end_ns = now_ns();
    polls.slept_ns += end_ns - start_ns;
    skip_sleep(end_ns);
}

void log_failure(const call *c, transfer_record event, int is_news) {
    if (polls.has_logged_one && !is_news) {
        polls.latest = event;
        polls.latest.time_ns = c->exit_ns;
        return;
    }
    event.time_ns = c->enter_ns;
    add_event(&event);
    polls.has_logged_one = 1;
    polls.latest.kind = END;
}

void end_call(const call *c) {
    if (process.is_summing) add_call_to_profile(c);
    if (c->is_entered && process.is_tracing) {
        EMIT(exit_record, .kind = LEAVE_CALL, .time_ns = c->exit_ns);
        open_burst(&this_thread, c->exit_ns);
    }
    skip_sleep(c->exit_ns);
    note_end(c->exit_ns);
    NOTIFY(call_ends, c);
    this_thread.is_in_call = 0;
    resume_counters();
}

void return_as(const char *name, int64_t site, uint64_t piece) {
    return_record entry = {.kind = RETURN_AS, .time_ns = now_ns(), .site = site, .piece = (int64_t)piece};
    memcpy(entry.name, name, strnlen(name, sizeof entry.name));
    add_event(&entry);
    open_burst(&this_thread, entry.time_ns);
    skip_sleep(entry.time_ns);
    if (is_on_first_lane() || entry.time_ns > process.header->end_ns + MAX_LAG_OF_END_NS) note_end(entry.time_ns);
    let_run();
}

void return_from_failed_poll(int64_t paused_ns) {
    const call poll = {.enter_ns = paused_ns, .exit_ns = now_ns()};
    count_as_polling(&poll);
    skip_sleep(poll.exit_ns);
    let_run();
}

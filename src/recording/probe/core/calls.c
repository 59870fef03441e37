#include "calls.h"

#include <string.h>

#include "log.h"
#include "profile.h"
#include "sites.h"

/* The probe's own code takes about half of this between two polls, so a shorter gap holds no work to speak of. */
enum { TIGHT_GAP_NS = 200 };

/* The failed polls since the thread's last logged call. */
static THREAD_LOCAL struct {
    int64_t count, total_ns, since_ns, until_ns;
    /* Since the last of them. */
    int64_t slept_ns;
    /* Whether the event of one was logged, and the latest that was not. */
    int has_logged_one;
    transfer_record latest;
} polls;

void log_entry(const call *c) {
    if (polls.latest.kind) add_event(&polls.latest);
    if (polls.total_ns)
        EMIT(poll_time_record, .kind = POLL_TIME, .time_ns = c->enter_ns, .total_ns = polls.total_ns, .since_ns = polls.since_ns);
    log_counts(c->enter_ns);
    entry_record entry = {.kind = ENTER_CALL, .time_ns = c->enter_ns, .failed_polls = polls.count};
    entry.site = c->site ? c->site : logged_site_key();
    memcpy(entry.name, c->called->name, strnlen(c->called->name, sizeof entry.name));
    add_event(&entry);
    memset(&polls, 0, sizeof polls);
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
    int is_tight = polls.count && gap_ns <= TIGHT_GAP_NS + 2 * reading_cost_ns();
    polls.count++;
    polls.total_ns += c->exit_ns - c->enter_ns + (is_tight ? gap_ns : reading_cost_ns());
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

int is_between_polls(void) { return process.is_tracing && is_watching() && polls.count; }

void note_sleep(int64_t ns) { polls.slept_ns += ns; }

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
    if (c->is_entered) EMIT(exit_record, .kind = LEAVE_CALL, .time_ns = c->exit_ns);
    if (process.is_tracing) note_call_times(c->enter_ns, c->exit_ns);
    if (c->exit_ns > process.header->end_ns) process.header->end_ns = c->exit_ns;
    NOTIFY(call_ends, c);
    this_thread.is_in_call = 0;
    resume_counters();
}

/* Before a burst that recurs, the rank visits `bottlenecks`, and runs the children that it is told to.
 *
 * A burst ends at OpenMP's runtime too. So a child needs no other thread, and runs the first thread's part of a region alone. */
#include "../core/base.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../core/calls.h"
#include "../core/settings.h"
#include "../core/sites.h"
#include "asking.h"
#include "child.h"
#include "drafts.h"
#include "mappings.h"
#include "pages.h"
#include "rdma.h"
#include "samples.h"

enum { PER_MILLE = 1000, TINY_BURST_NS = 5000 };
/* A visit takes about this long, so a site with more time is worth one whatever its share. */
enum { VISIT_NS = 20000000 };

/* From the settings: how long a site's bursts must be, and how much of the time they must have. */
static long min_burst_ns, min_site_per_mille;

static THREAD_LOCAL int is_sampled;
static int64_t compute_ns;

/* The running burst, or during a call the one before it. */
static struct {
    site_history *history;
    clockid_t clock;
    int64_t start_ns, ns;
    /* Children ran before it, so its caches are cold. Its time is of use only if its pages are writable again. */
    int is_disturbed, is_mended;
} burst;

/* What the rank itself took for the burst that its children ran. */
static void write_own_time(void) {
    int64_t start_ns = date_ns();
    FILE *draft = start_draft();
    if (!draft) return;
    fprintf(draft, "%ld", burst.ns);
    publish(draft, "own");
    note_pause(start_ns);
}

static void remember_burst(void) {
    if (burst.is_disturbed) return;
    size_t place = (size_t)burst.history->undisturbed_bursts++ % REMEMBERED_BURSTS;
    /* There can be billions of tiny ones, and no child runs those. */
    burst.history->latest[place].end_site = burst.ns < TINY_BURST_NS ? 0 : site_key();
    burst.history->latest[place].ns = burst.ns;
}

static void end_burst(void) {
    if (is_child()) report_burst();
    if (!is_sampled || !is_in_burst()) return;
    burst.ns = clock_ns(burst.clock) - burst.start_ns;
    const int program_errno = errno;
    end_summed_burst(burst.ns);
    if (burst.is_mended) write_own_time();
    remember_burst();
    burst.history->bursts++;
    burst.history->longest_ns = MAX(burst.history->longest_ns, burst.ns);
    burst.history->total.ns += burst.ns;
    compute_ns += burst.ns;
    errno = program_errno;
}

static void stop_sampling(void) {
    if (!is_sampled) return;
    end_burst();
    is_sampled = 0;
    stop_summing();
    write_samples();
}

static FILE *start_question(const site_history *history) {
    FILE *question = start_draft();
    if (!question) return NULL;
    fprintf(question, "visit %lu %lu %ld\n", (uint64_t)process.header->host, history->total.site, bytes_of_copy());
    fprintf(question, "free %ld\nprocessor %d\nperiod %ld\n", free_bytes(), sched_getcpu(), period_for(history));
    for (int i = 0; i < MIN(history->undisturbed_bursts, REMEMBERED_BURSTS); i++)
        fprintf(question, "burst %lu %ld\n", history->latest[i].end_site, history->latest[i].ns);
    return question;
}

static void write_findings(FILE *question) {
    const child_result *f = last_findings();
    fprintf(question, "child %d %d %d %ld %ld %ld %lu %lu %lu\n", f->ending, f->detail, f->met_denormals, f->ns, f->samples,
            f->samples_in_loop, f->end_site, f->counts.entries, f->counts.digest);
}

/* Runs the children of one answer, and gives the question that reports on them. Returns in each child too. */
static FILE *run_errands(const site_history *history, const answer *reply) {
    const errand *e = (const errand *)(reply + 1);
    FILE *question = start_question(history);
    if (!question) return NULL;
    for (uint64_t i = 0; i < reply->errand_count; i++) {
        burst.is_disturbed = 1;
        if (!has_written_pages()) run_child(e, 1);
        /* If the scout has failed, its findings say why. */
        if (!is_child() && has_written_pages()) run_child(e, 0);
        if (is_child()) return NULL;
        write_findings(question);
        e = (const errand *)((const char *)(e + 1) + e->image_bytes);
    }
    return question;
}

/* Returns in each child too. */
static void converse(site_history *history) {
    const answer *reply = ask(start_question(history));
    while (reply && reply->errand_count) {
        FILE *question = run_errands(history, reply);
        if (is_child()) return;
        reply = ask(question);
    }
    if (reply && reply->comes_again) history->next_visit = history->bursts + 1;
}

static int is_visit_due(const site_history *history) {
    if (history->bursts < MAX(history->next_visit, BURSTS_BEFORE_VISIT)) return 0;
    int64_t needed_ns = MIN(compute_ns / PER_MILLE * min_site_per_mille, VISIT_NS);
    return history->total.ns >= history->bursts * min_burst_ns && history->total.ns >= needed_ns;
}

/* The children then run where the rank's data is cached. Says whether it has worked, and what was allowed before. */
static int pin_here(cpu_set_t *allowed) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(sched_getcpu(), &only);
    return !sched_getaffinity(0, sizeof *allowed, allowed) && !sched_setaffinity(0, sizeof only, &only);
}

/* One rank of a node at a time, since a child doubles its memory. The others go on. */
static void visit(site_history *history) {
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "node-%lx", (uint64_t)process.header->host);
    path turn = path_of(name);
    history->next_visit = history->bursts + (history->bursts + 1) / 2;
    int64_t start_ns = date_ns();
    if (is_abandoned()) return;
    if (is_fork_unsafe()) return leave_mark("rdma");
    if (mkdir(turn.text, 0777)) return;
    /* The list is made first, lest it take the room that is chosen for a patch. */
    if (make_page_list()) {
        cpu_set_t allowed;
        int is_pinned = pin_here(&allowed);
        if (write_samples()) converse(history);
        if (is_child()) return;
        if (is_pinned) sched_setaffinity(0, sizeof allowed, &allowed);
        drop_page_list();
        burst.is_mended = burst.is_disturbed && take_back_pages();
    }
    rmdir(turn.text);
    note_pause(start_ns);
}

/* Reading the processor time is a system call, which would be most of a tiny burst. */
static clockid_t clock_for(const site_history *history) {
    int is_tiny = history && history->bursts >= REMEMBERED_BURSTS && history->total.ns < history->bursts * TINY_BURST_NS;
    return is_tiny ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
}

static void begin_burst(uint64_t site) {
    const int program_errno = errno, was_in_call = this_thread.is_in_call;
    this_thread.is_in_call = 1;
    burst.history = history_of(site);
    burst.is_disturbed = burst.is_mended = 0;
    if (burst.history && is_visit_due(burst.history)) visit(burst.history);
    if (!is_child()) {
        begin_summed_burst(burst.history);
        burst.clock = clock_for(burst.history);
        burst.start_ns = clock_ns(burst.clock);
    }
    this_thread.is_in_call = was_in_call;
    errno = program_errno;
}

/* There can be billions of quick polls and chunks, so they share one site. */
static uint64_t site_unless_quick(void) { return burst.ns < TINY_BURST_NS ? 0 : site_key(); }

/* The levels of a multigrid cycle share their sites, and only the size of their messages tells them apart. */
static uint64_t size_class(int64_t bytes) { return bytes > 0 ? (uint64_t)__builtin_clzll((uint64_t)bytes) / 2 : 0; }

static void begin_after_call(const call *before) {
    if (is_sampled) begin_burst(before->is_entered ? mix(site_key(), size_class(before->bytes)) : site_unless_quick());
}

static void begin_after_openmp(uint64_t key) { if (is_sampled) begin_burst(key ? key : site_unless_quick()); }

static void start_sampling(void) {
    prepare_sites();
    prepare_asking();
    is_sampled = prepare_children() && start_summing();
    if (!is_sampled) leave_note("no-sampling", strerror(errno));
    if (is_sampled && process.is_alone) begin_burst(0);
}

LOADS(client, load_visits) {
    static client visits = {
        .process_starts = start_sampling,
        .burst_ends = end_burst,
        .call_ends = begin_after_call,
        .visit_ends = begin_after_openmp,
        .work_ends = stop_sampling,
    };
    const char *limits = setting("vary");
    if (!limits || sscanf(limits, "%ld %ld", &min_burst_ns, &min_site_per_mille) != 2) return;
    /* Ranks wait for each other's children, so the times of their calls would mislead. */
    process.is_summing = 0;
    process.visits_for_chunks = 1;
    add_client(&visits);
}

#include "samples.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../core/clock.h"
#include "../core/process.h"
#include "../sampling/sampler.h"
#include "drafts.h"
#include "mappings.h"

/* The loops must be known after three bursts. The period divides no round time. A child's ring must hold a burst's samples. */
enum { BRIEF_PERIOD_NS = 97000, MAX_SAMPLES_IN_BURST = 1000 };
/* A burst that outlasts so many of its periods is thinned out. */
enum { MAX_SAMPLES_OF_PERIOD = 4 * MAX_SAMPLES_IN_BURST };

/* How long this thread has run, and how long it has waited for a core. */
typedef struct { int64_t running_ns, queued_ns; } schedule;

static struct {
    sampler *sampler;
    void *by_address;
    /* Where the running burst began. NULL during a call. */
    site_history *running_site;
    /* Once it has ended: its length, as in a key. */
    uint64_t ended_ns;
    void *by_site;
    /* When the sampling began, and what the other threads had used by then. */
    int64_t start_ns, others_start_ns;
    schedule at_start;
    /* By the clock on the wall: when the running burst began, and how long all earlier ones took. */
    int64_t burst_start_ns, in_bursts_ns;
    /* A line for each time that the rank stood still. */
    struct { FILE *file; char *text; size_t bytes; } pauses;
    /* What `write_entry` writes to. */
    FILE *file;
} samples;

int64_t date_ns(void) { return process.header->epoch_ns + now_ns(); }

static int64_t other_threads_ns(void) { return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID); }

/* Zeros where the kernel keeps no such account. */
static schedule schedule_so_far(void) {
    schedule own = {0};
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    if (!file) return own;
    if (fscanf(file, "%ld %ld", &own.running_ns, &own.queued_ns) != 2) own = (schedule){0};
    fclose(file);
    return own;
}

void note_pause(int64_t start_ns) { fprintf(samples.pauses.file, "pause %ld %ld\n", start_ns, date_ns()); }

static int compare_keys(const void *a, const void *b) { return memcmp(a, b, offsetof(spent_time, ns)); }

/* Adds an entry of zeros if there is none. NULL without memory. */
static void *entry_in(void **tree, spent_time key, size_t bytes) {
    void **node = tfind(&key, tree, compare_keys);
    if (node) return *node;
    spent_time *added = calloc(1, bytes);
    if (!added) return NULL;
    *added = key;
    return tsearch(added, tree, compare_keys) ? added : NULL;
}

static void sum_samples(const sampler *unused, const sample taken[], size_t count) {
    const site_history *site = samples.running_site;
    (void)unused;
    for (size_t i = 0; site && i < count; i++) {
        const spent_time key = {.site = site->total.site, .address = taken[i].address, .burst_ns = samples.ended_ns};
        spent_time *sum = entry_in(&samples.by_address, key, sizeof *sum);
        if (sum) sum->ns += taken[i].weight;
    }
}

site_history *history_of(uint64_t site) { return entry_in(&samples.by_site, (spent_time){.site = site}, sizeof(site_history)); }

int is_in_burst(void) { return samples.running_site != NULL; }

int64_t period_for(const site_history *site) {
    int64_t period_ns = allowed_period_ns(BRIEF_PERIOD_NS);
    while (period_ns * MAX_SAMPLES_IN_BURST < site->longest_ns) period_ns *= 2;
    return period_ns;
}

static void sum_new_samples(void) {
    collect_samples(samples.sampler);
    take_samples(samples.sampler, sum_samples);
}

void end_summed_burst(int64_t ns) {
    samples.in_bursts_ns += now_ns() - samples.burst_start_ns;
    samples.ended_ns = 1;
    while ((int64_t)samples.ended_ns <= ns / 2) samples.ended_ns *= 2;
    sum_new_samples();
    samples.running_site = NULL;
}

void begin_summed_burst(site_history *site) {
    /* A burst that is still running has had no call to end it. */
    if (samples.running_site) end_summed_burst(now_ns() - samples.burst_start_ns);
    else sum_new_samples();
    if (!site) return;
    samples.running_site = site;
    keep_period(samples.sampler, period_for(site), MAX_SAMPLES_OF_PERIOD);
    samples.burst_start_ns = now_ns();
}

int start_summing(void) {
    samples.pauses.file = open_memstream(&samples.pauses.text, &samples.pauses.bytes);
    if (samples.pauses.file) samples.sampler = start_sampler(0, BRIEF_PERIOD_NS, NULL);
    samples.start_ns = date_ns();
    samples.others_start_ns = other_threads_ns();
    samples.at_start = schedule_so_far();
    return samples.sampler != NULL;
}

void stop_summing(void) { end_sampler(samples.sampler); }

static void write_entry(const void *node, VISIT visit, int depth) {
    const spent_time *sum = *(spent_time *const *)node;
    (void)depth;
    if (visit != postorder && visit != leaf) return;
    if (sum->address) fprintf(samples.file, "sample %lu %lu %lu %ld\n", sum->site, sum->address, sum->burst_ns, sum->ns);
    else fprintf(samples.file, "site %lu %ld %ld\n", sum->site, ((const site_history *)sum)->bursts, sum->ns);
}

int write_samples(void) {
    int64_t end_ns = date_ns();
    samples.file = start_draft();
    if (!samples.file) return 0;
    int64_t others_ns = MAX(other_threads_ns() - samples.others_start_ns, 0);
    fprintf(samples.file, "run %ld %ld %ld\n", samples.start_ns, end_ns, others_ns);
    const schedule now = schedule_so_far(), start = samples.at_start;
    const int64_t running_ns = now.running_ns - start.running_ns, queued_ns = now.queued_ns - start.queued_ns;
    fprintf(samples.file, "schedule %ld %ld %ld\n", running_ns, queued_ns, samples.in_bursts_ns);
    fflush(samples.pauses.file);
    fwrite(samples.pauses.text, 1, samples.pauses.bytes, samples.file);
    int has_mappings = list_mappings(samples.file);
    twalk(samples.by_site, write_entry);
    twalk(samples.by_address, write_entry);
    return publish(samples.file, "samples") && has_mappings;
}

#include "samples.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "../core/clock.h"
#include "../core/process.h"
#include "drafts.h"
#include "mappings.h"
#include "sampler.h"

/* A run begins with the short period, so that a brief one has samples too. Neither divides a round time. */
enum { FIRST_PERIOD_NS = 97000, LATER_PERIOD_NS = 997000, FIRST_SAMPLES = 2000 };

static struct {
    sampler sampler;
    /* The ring is emptied by two threads, and this guards the next three. */
    pthread_mutex_t mutex;
    void *by_address;
    int64_t count;
    /* Where the running burst began. NULL during a call. */
    site_history *running_site;
    void *by_site;
    /* When the sampling began, and what the other threads had used by then. */
    int64_t start_ns, others_start_ns;
    /* A line for each time that the rank stood still. */
    struct { FILE *file; char *text; size_t bytes; } pauses;
    /* What `write_entry` writes to. */
    FILE *file;
} samples = {.mutex = PTHREAD_MUTEX_INITIALIZER};

int64_t date_ns(void) { return process.header->epoch_ns + now_ns(); }

static int64_t other_threads_ns(void) { return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID); }

void note_pause(int64_t start_ns) { fprintf(samples.pauses.file, "pause %ld %ld\n", start_ns, date_ns()); }

static int compare_keys(const void *a, const void *b) { return memcmp(a, b, offsetof(spent_time, ns)); }

/* Adds an entry of zeros if there is none. NULL without memory. */
static void *entry_in(void **tree, uint64_t site, uint64_t address, size_t bytes) {
    spent_time key = {site, address, 0};
    void **node = tfind(&key, tree, compare_keys);
    if (node) return *node;
    spent_time *added = calloc(1, bytes);
    if (!added) return NULL;
    *added = key;
    return tsearch(added, tree, compare_keys) ? added : NULL;
}

/* The caller holds the lock. */
static void sum_samples(void) {
    for (uint64_t end = end_of_samples(&samples.sampler), address; (address = take_sample(&samples.sampler, end));) {
        const site_history *site = samples.running_site;
        spent_time *sum = site ? entry_in(&samples.by_address, site->total.site, address, sizeof *sum) : NULL;
        if (sum) sum->ns += samples.sampler.period_ns;
        samples.count += sum != NULL;
    }
    if (samples.count >= FIRST_SAMPLES && samples.sampler.period_ns == FIRST_PERIOD_NS)
        set_period(&samples.sampler, LATER_PERIOD_NS);
}

site_history *history_of(uint64_t site) { return entry_in(&samples.by_site, site, 0, sizeof(site_history)); }

int is_in_burst(void) { return samples.running_site != NULL; }

void switch_site(site_history *next) {
    pthread_mutex_lock(&samples.mutex);
    sum_samples();
    samples.running_site = next;
    pthread_mutex_unlock(&samples.mutex);
}

/* A long burst would overflow the ring. The kernel wakes this thread when that is half full. */
static void *empty_ring(void *unused) {
    struct pollfd ring = {.fd = samples.sampler.file, .events = POLLIN};
    while (poll(&ring, 1, NONE) > 0 && ring.revents == POLLIN) {
        pthread_mutex_lock(&samples.mutex);
        sum_samples();
        pthread_mutex_unlock(&samples.mutex);
    }
    return unused;
}

int start_summing(void) {
    samples.pauses.file = open_memstream(&samples.pauses.text, &samples.pauses.bytes);
    if (!samples.pauses.file || !start_sampler(&samples.sampler, FIRST_PERIOD_NS)) return 0;
    errno = start_own_thread(empty_ring);
    samples.start_ns = date_ns();
    samples.others_start_ns = other_threads_ns();
    return !errno;
}

void stop_summing(void) { ioctl(samples.sampler.file, PERF_EVENT_IOC_DISABLE, 0); }

static void write_entry(const void *node, VISIT visit, int depth) {
    const spent_time *sum = *(spent_time *const *)node;
    (void)depth;
    if (visit != postorder && visit != leaf) return;
    if (sum->address) fprintf(samples.file, "sample %lu %lu %ld\n", sum->site, sum->address, sum->ns);
    else fprintf(samples.file, "site %lu %ld %ld\n", sum->site, ((const site_history *)sum)->bursts, sum->ns);
}

int write_samples(void) {
    int64_t end_ns = date_ns();
    samples.file = start_draft();
    if (!samples.file) return 0;
    int64_t others_ns = MAX(other_threads_ns() - samples.others_start_ns, 0);
    fprintf(samples.file, "run %ld %ld %ld\n", samples.start_ns, end_ns, others_ns);
    fflush(samples.pauses.file);
    fwrite(samples.pauses.text, 1, samples.pauses.bytes, samples.file);
    int has_mappings = list_mappings(samples.file);
    twalk(samples.by_site, write_entry);
    twalk(samples.by_address, write_entry);
    return publish(samples.file, "samples") && has_mappings;
}

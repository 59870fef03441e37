/* Sums where the rank's main thread spends its bursts, by the site at which each begins. */

/* A run begins with the short period, so that a brief one has samples too. Neither divides a round time. */
enum { FIRST_PERIOD_NS = 97000, LATER_PERIOD_NS = 997000, FIRST_SAMPLES = 2000, REMEMBERED_BURSTS = 16 };

typedef struct {
    /* The key in both trees. A site's history has the address 0. */
    uint64_t site, address;
    int64_t ns;
} spent_time;

typedef struct {
    spent_time total;
    int64_t bursts, undisturbed_bursts, next_visit;
    struct { uint64_t end_site; int64_t ns; } latest[REMEMBERED_BURSTS];
} site_history;

static sampler rank_sampler;
static void *sample_tree, *site_tree;
static int64_t sample_count;
/* Where the running burst began. NULL during a call. */
static site_history *running_site;
static pthread_mutex_t samples_mutex = PTHREAD_MUTEX_INITIALIZER;

/* When the sampling began, what the other threads had used by then, and a line for each time that the rank stood still. */
static int64_t sampling_start_ns, others_start_ns;
static struct { FILE *file; char *text; size_t bytes; } pauses;

/* By a clock that the nodes share. */
static int64_t date_ns(void) { return header->epoch_ns + now_ns(); }

static int64_t other_threads_ns(void) { return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID); }

static void note_pause(int64_t start_ns) { fprintf(pauses.file, "pause %ld %ld\n", start_ns, date_ns()); }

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
    for (uint64_t end = end_of_samples(&rank_sampler), address; (address = take_sample(&rank_sampler, end));) {
        spent_time *sum = running_site ? entry_in(&sample_tree, running_site->total.site, address, sizeof *sum) : NULL;
        if (sum) sum->ns += rank_sampler.period_ns;
        sample_count += sum != NULL;
    }
    if (sample_count >= FIRST_SAMPLES && rank_sampler.period_ns == FIRST_PERIOD_NS) set_period(&rank_sampler, LATER_PERIOD_NS);
}

static void switch_site(site_history *next) {
    pthread_mutex_lock(&samples_mutex);
    sum_samples();
    running_site = next;
    pthread_mutex_unlock(&samples_mutex);
}

/* A long burst would overflow the ring. The kernel wakes this thread when that is half full. */
static void *empty_ring(void *unused) {
    struct pollfd ring = {.fd = rank_sampler.file, .events = POLLIN};
    while (poll(&ring, 1, NONE) > 0 && ring.revents == POLLIN) {
        pthread_mutex_lock(&samples_mutex);
        sum_samples();
        pthread_mutex_unlock(&samples_mutex);
    }
    return unused;
}

/* Says whether it has begun. If not, errno has the cause. */
static int start_summing(void) {
    pthread_t thread;
    sigset_t all, before;
    pauses.file = open_memstream(&pauses.text, &pauses.bytes);
    if (!pauses.file || !start_sampler(&rank_sampler, FIRST_PERIOD_NS)) return 0;
    /* The program's signals are not for this thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&thread, NULL, empty_ring, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sampling_start_ns = date_ns();
    others_start_ns = other_threads_ns();
    return !errno;
}

static FILE *samples_file;

static void write_entry(const void *node, VISIT visit, int depth) {
    const spent_time *sum = *(spent_time *const *)node;
    (void)depth;
    if (visit != postorder && visit != leaf) return;
    if (sum->address) fprintf(samples_file, "sample %lu %lu %ld\n", sum->site, sum->address, sum->ns);
    else fprintf(samples_file, "site %lu %ld %ld\n", sum->site, ((const site_history *)sum)->bursts, sum->ns);
}

static path path_of_rank(const char *ending) {
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%d.%s", rank, ending);
    return path_of(name);
}

static FILE *start_draft(void) { return fopen(path_of_rank("draft").text, "we"); }

/* So a reader never sees half a file. Says whether it is there. */
static int publish(FILE *draft, const char *ending) {
    int has_failed = ferror(draft);
    return !(fclose(draft) | has_failed) && !rename(path_of_rank("draft").text, path_of_rank(ending).text);
}

/* Writes all that has been sampled, and fills `mappings`. Only during a call. */
static int write_samples(void) {
    int64_t end_ns = date_ns();
    samples_file = start_draft();
    if (!samples_file) return 0;
    fprintf(samples_file, "run %ld %ld %ld\n", sampling_start_ns, end_ns, MAX(other_threads_ns() - others_start_ns, 0));
    fflush(pauses.file);
    fwrite(pauses.text, 1, pauses.bytes, samples_file);
    int has_mappings = list_mappings(samples_file);
    twalk(site_tree, write_entry);
    twalk(sample_tree, write_entry);
    return publish(samples_file, "samples") && has_mappings;
}

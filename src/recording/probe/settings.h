/* Reads what `record` asks for. src/formats/probe/settings.rs writes it. */

/* As many as the header has bits for. */
enum { MAX_SET = 32 };
enum { FROM_PAPI, FROM_PERF, FROM_BREAKPOINT };
/* A default anchor has a higher role, which it shares with the counters that could stand for it. */
enum { WANTED, ANCHOR };

typedef struct {
    int role, source;
    /* For perf_event_open. A breakpoint's `config` is its address, once that has been looked up. */
    unsigned type;
    unsigned long long config;
    int needs_kernel;
    char *name;
} counter;

static counter *counters;
static int counter_count;
/* Above 0, the job only tries which sets of at most this many counters fit. */
static int trial_slots;
/* The run logs its outcomes, or follows those of another. */
static int is_leading, is_following;
/* For `bottlenecks`: how long a site's bursts must be, and how much of the time they must have. */
static long min_burst_ns, min_site_per_mille;

static void add_counter(counter added) {
    counter *longer = realloc(counters, (size_t)(counter_count + 1) * sizeof added);
    if (!longer) return;
    counters = longer;
    counters[counter_count++] = added;
}

static void read_settings(void) {
    path full = path_of("recording.probe");
    FILE *file = fopen(full.text, "re");
    if (!file) return;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        counter c;
        if (sscanf(line, "counter %d %d %u %llu %d %ms", &c.role, &c.source, &c.type, &c.config, &c.needs_kernel, &c.name) == 6)
            add_counter(c);
        sscanf(line, "trial %d", &trial_slots);
        sscanf(line, "vary %ld %ld", &min_burst_ns, &min_site_per_mille);
        is_leading |= !strcmp(line, "lead\n");
        is_following |= !strncmp(line, "follow ", strlen("follow "));
    }
    free(line);
    fclose(file);
}

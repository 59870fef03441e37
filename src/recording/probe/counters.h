/* Sums a thread's counters over each burst. They are read first on the way into the probe and last on the way out, so
 * neither MPI, nor a poll that fails, nor the probe's own log is counted. */

enum { TIMED_READINGS = 32 };

typedef struct {
    int64_t values[MAX_SET];
    /* If this grows, the kernel multiplexed the perf group. */
    int64_t off_ns;
} reading;

typedef struct {
    int count;
    perf_group perf;
    papi_sets papi;
    reading resumed;
    int64_t sums[MAX_SET];
    /* The least time that resuming and pausing take together. */
    int64_t cost_ns;
} meter;

THREAD_LOCAL meter *own_meter;

static void close_meter(meter *m) {
    close_perf(&m->perf);
    close_papi(&m->papi);
}

/* Starts the counters at these places in `counters`. The meter must be closed even if that fails. */
static outcome_of_opening open_meter(meter *m, const int chosen[], int count) {
    memset(m, 0, sizeof *m);
    for (; m->count < count; m->count++) {
        counter *wanted = &counters[chosen[m->count]];
        outcome_of_opening outcome =
            wanted->source == FROM_PAPI ? add_to_papi(&m->papi, wanted, m->count) : add_to_perf(&m->perf, wanted, m->count);
        if (outcome.fault) return outcome;
    }
    start_perf(&m->perf);
    return start_papi_sets(&m->papi);
}

static void resume_meter(meter *m) {
    read_papi(&m->papi, m->resumed.values);
    m->resumed.off_ns = read_perf(&m->perf, m->resumed.values);
}

static void pause_meter(meter *m) {
    reading now;
    now.off_ns = read_perf(&m->perf, now.values);
    read_papi(&m->papi, now.values);
    if (now.off_ns != m->resumed.off_ns)
        for (int i = 0; i < m->perf.count; i++) now.values[m->perf.places[i]] = UNKNOWN;
    for (int i = 0; i < m->count; i++) {
        int is_known = m->sums[i] != UNKNOWN && now.values[i] != UNKNOWN && m->resumed.values[i] != UNKNOWN;
        uint64_t change = (uint64_t)now.values[i] - (uint64_t)m->resumed.values[i];
        m->sums[i] = is_known ? (int64_t)((uint64_t)m->sums[i] + change) : UNKNOWN;
    }
}

static void pause_counters(void) { if (own_meter) pause_meter(own_meter); }
static void resume_counters(void) { if (own_meter) resume_meter(own_meter); }

/* The readings lie outside a call's times. In a loop of failed polls they would otherwise add up to most of a burst. */
static int64_t reading_cost_ns(void) { return own_meter ? own_meter->cost_ns : 0; }

static void time_meter(meter *m) {
    m->cost_ns = INT64_MAX;
    for (int i = 0; i < TIMED_READINGS; i++) {
        int64_t start_ns = now_ns();
        resume_meter(m);
        pause_meter(m);
        int64_t ns = now_ns() - start_ns;
        if (ns < m->cost_ns) m->cost_ns = ns;
    }
}

static void define_fault(int counter_place, outcome_of_opening outcome) {
    lock();
    define_text((record){.kind = FAULT, .key = counter_place, .fault = outcome.fault}, outcome.detail);
    unlock();
}

static void stop_counters(void) {
    if (!own_meter) return;
    close_meter(own_meter);
    free(own_meter);
    own_meter = NULL;
}

/* Where this fails, the thread's bursts have no values. */
static void start_counters(void) {
    int all[MAX_SET];
    if (!counter_count || counter_count > MAX_SET) return;
    own_meter = malloc(sizeof *own_meter);
    if (!own_meter) return (void)give_up();
    for (int i = 0; i < counter_count; i++) all[i] = i;
    outcome_of_opening outcome = open_meter(own_meter, all, counter_count);
    if (outcome.fault) {
        define_fault(own_meter->count < counter_count ? own_meter->count : 0, outcome);
        stop_counters();
        return;
    }
    time_meter(own_meter);
    /* Nothing is known of the burst that has just ended. */
    for (int i = 0; i < counter_count; i++) own_meter->sums[i] = UNKNOWN;
}

/* Logs the sums of the burst that ends here, and starts on the next. */
static void log_counts(int64_t time_ns) {
    meter *m = own_meter;
    uint32_t risen = 0;
    if (!m) return;
    for (int first = 0; first < m->count; first += VALUES_IN_RECORD) {
        record entry = {.kind = COUNTS, .first_counter = first, .time_ns = time_ns};
        for (int i = 0; i < VALUES_IN_RECORD && first + i < m->count; i++) entry.values[i] = m->sums[first + i];
        emit(entry);
    }
    for (int i = 0; i < m->count; i++) {
        if (m->sums[i] && m->sums[i] != UNKNOWN) risen |= UINT32_C(1) << i;
        m->sums[i] = 0;
    }
    if (risen & ~(uint32_t)header->risen_counters) __atomic_or_fetch(&header->risen_counters, (int32_t)risen, __ATOMIC_RELAXED);
}

/* What every wrapper does: time the call, and count it or log it. */

/* A follower's polls fail without asking MPI, which must still get a turn now and then. */
enum { POLLS_PER_TURN = 16 };
/* The probe's own code takes about half of this between two polls, so a shorter gap holds no work to speak of. */
enum { TIGHT_GAP_NS = 200 };

typedef struct {
    const char *name;
    uint64_t hash;
    /* For each size class with no size first, and then again for calls that received a message. */
    record *cells[2 * SIZE_CLASSES];
} function;

typedef struct {
    function *called;
    int64_t enter_ns, exit_ns, bytes;
    int has_received, is_entered;
    /* A hash of whom it names. */
    uint64_t addressees;
    step *step;
} call;

/* The failed polls since the thread's last logged call. */
THREAD_LOCAL struct {
    int64_t count, total_ns, since_ns, until_ns;
    /* Whether one of MPI_Parrived was logged, and the latest that was not. */
    int has_logged_one;
    record latest;
} polls;

/* A follower's own copy of MPI_COMM_SELF, on which nothing is ever sent. */
static MPI_Comm nowhere;

static inline void begin(call *c, function *called) {
    pause_counters();
    is_in_call = 1;
    end_burst();
    *c = (call){.called = called, .enter_ns = now_ns(), .bytes = NONE};
    if (!thread_number) start_thread();
    if (is_leading) log_pace(c->enter_ns);
}

/* A follower that names others than the leader did has left the log. */
static void addresses(call *c, int peer, int tag) { c->addressees = mix(mix(c->addressees, (uint32_t)peer), (uint32_t)tag); }

static void log_entry(call *c) {
    if (polls.latest.kind) emit(polls.latest);
    if (polls.total_ns)
        emit((record){.kind = POLL_TIME, .time_ns = c->enter_ns, .total_ns = polls.total_ns, .since_ns = polls.since_ns});
    log_counts(c->enter_ns);
    record entry = {.kind = ENTER, .time_ns = c->enter_ns, .failed_polls = polls.count, .site = current_site()};
    strncpy(entry.name, c->called->name, sizeof entry.name - 1);
    emit(entry);
    memset(&polls, 0, sizeof polls);
}

/* Ends the burst. A poll does so only once it has found something. */
static inline void enter(call *c) {
    function *called = c->called;
    c->is_entered = 1;
    if (!is_tracing) return;
    log_entry(c);
    if (!called->hash) called->hash = hash_of_text(called->name);
    c->step = take_step(called->name, mix(called->hash, c->addressees) | 1);
    if (is_following) {
        follower.calls++;
        progress.call = called->name;
        progress.is_waiting = 1;
    }
}

/* Takes the time after the real call, and says whether that succeeded. */
static inline int returned(call *c, int result) {
    c->exit_ns = now_ns();
    return result == MPI_SUCCESS;
}

/* For a follower: whether this poll is the one that finds something. It must then wait for that. */
static int is_due(call *c) {
    int ignored;
    if (!take_failed_poll()) {
        enter(c);
        return 1;
    }
    if (polls.count % POLLS_PER_TURN == 0) REAL(Iprobe)(MPI_ANY_SOURCE, MPI_ANY_TAG, nowhere, &ignored, MPI_STATUS_IGNORE);
    return 0;
}

static int found(call *c, int flag) {
    if (flag && !c->is_entered) enter(c);
    if (flag) return 1;
    if (!polls.count) polls.since_ns = c->enter_ns;
    int64_t gap_ns = c->enter_ns - polls.until_ns;
    int is_tight = polls.count && gap_ns <= TIGHT_GAP_NS + 2 * reading_cost_ns();
    polls.count++;
    polls.total_ns += c->exit_ns - c->enter_ns + (is_tight ? gap_ns : reading_cost_ns());
    polls.until_ns = c->exit_ns;
    if (is_leading) log_failed_poll();
    return 0;
}

static void settle_call(const call *c, int64_t value) { if (is_tracing) settle(c->called->name, c->step, value); }

static void count(const call *c) {
    int size_class = c->bytes < 0 ? NONE : 63 - __builtin_clzll((uint64_t)c->bytes | 1);
    int64_t ns = c->exit_ns - c->enter_ns;
    record **cell = &c->called->cells[c->has_received * SIZE_CLASSES + size_class + 1];
    lock();
    if (!*cell) {
        record fresh = {.kind = CELL, .size_class = (size_class + 1) << 1 | c->has_received, .min_ns = ns};
        strncpy(fresh.name, c->called->name, sizeof fresh.name - 1);
        *cell = append(&profile, fresh);
    }
    if (*cell) {
        (*cell)->calls++;
        (*cell)->total_ns += ns;
        if (ns < (*cell)->min_ns) (*cell)->min_ns = ns;
    }
    unlock();
}

static inline int end(const call *c, int result) {
    if (!is_tracing && COUNTS_CALLS) count(c);
    if (c->is_entered) emit((record){.kind = LEAVE, .time_ns = c->exit_ns});
    if (is_tracing) note_call_times(c->enter_ns, c->exit_ns);
    if (c->exit_ns > header->end_ns) header->end_ns = c->exit_ns;
    if (is_following && c->is_entered) progress.is_waiting = 0;
    begin_burst(!c->is_entered);
    is_in_call = 0;
    resume_counters();
    return result;
}

static inline int is_watching(void) { return is_on && !is_in_call; }

/* Defines MPI_symbol and PMPI_symbol. The block after it is the body of both, and has the call `c` and the function
 * `real`. Fortran's bindings call the PMPI form. So does MPI itself for its files, which are not the program's calls. */
#define WRAP_AS(symbol, label, parameters, arguments) \
    int PMPI_##symbol parameters; \
    static inline int on_##symbol(call *c, __typeof__(&PMPI_##symbol) real, SPREAD parameters); \
    static int watch_##symbol parameters { \
        static function called = {.name = "MPI_" #label}; \
        call c; \
        begin(&c, &called); \
        return end(&c, on_##symbol(&c, REAL(symbol), SPREAD arguments)); \
    } \
    int MPI_##symbol parameters { return is_watching() ? watch_##symbol arguments : REAL(symbol) arguments; } \
    int PMPI_##symbol parameters { \
        return is_watching() && calls_for_program(CALLER) ? watch_##symbol arguments : REAL(symbol) arguments; \
    } \
    static inline int on_##symbol(call *c, __typeof__(&PMPI_##symbol) real, SPREAD parameters)
#define WRAP(symbol, parameters, arguments) WRAP_AS(symbol, symbol, parameters, arguments)

/* For a file that is included once for each type of count. Both forms of a call are logged under the plain name. */
#define WRAP_EXPANDED(...) WRAP_AS(__VA_ARGS__)
#define WRAP_SIZED(label, parameters, arguments) WRAP_EXPANDED(SIZED(label), label, parameters, arguments)

/* The body of a wrapper that only has something to do after a call that succeeded. */
#define AND_THEN(arguments, afterwards) { \
    enter(c); \
    int result = real arguments; \
    if (returned(c, result)) { afterwards; } \
    return result; \
}

static int64_t size_of(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0) PMPI_Type_size_x(type, &size);
    return count * size;
}

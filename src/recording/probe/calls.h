/* What every wrapper does: time the call, and count it or log it. */

typedef struct {
    const char *name;
    /* For each size class with no size first, and then again for calls that received a message. */
    record **cells;
    int64_t enter_ns, exit_ns, bytes;
    int has_received, is_logged;
} call;

static void log_entry(call *c) {
    c->is_logged = 1;
    if (!is_tracing) return;
    if (self.last_poll.kind) emit(self.last_poll);
    record entry = {.kind = ENTER, .time_ns = c->enter_ns, .failed_polls = self.failed_polls};
    strncpy(entry.name, c->name, sizeof entry.name - 1);
    emit(entry);
    self.failed_polls = self.is_polling = self.last_poll.kind = 0;
}

/* A poll is logged only once it has found something. */
static int found(call *c, int flag) {
    if (flag) log_entry(c); else self.failed_polls++;
    return flag;
}

static void count(const call *c) {
    int size_class = c->bytes < 0 ? NONE : 63 - __builtin_clzll((uint64_t)c->bytes | 1);
    int64_t ns = c->exit_ns - c->enter_ns;
    record **cell = &c->cells[c->has_received * SIZE_CLASSES + size_class + 1];
    lock();
    if (!*cell) {
        record fresh = {.kind = CELL, .size_class = (size_class + 1) << 1 | c->has_received, .min_ns = ns};
        strncpy(fresh.name, c->name, sizeof fresh.name - 1);
        *cell = append(&profile, fresh);
    }
    if (*cell) {
        (*cell)->calls++, (*cell)->total_ns += ns;
        if (ns < (*cell)->min_ns) (*cell)->min_ns = ns;
    }
    unlock();
}

static int leave(const call *c, int result) {
    if (!is_tracing) count(c);
    else if (c->is_logged) emit((record){.kind = LEAVE, .time_ns = c->exit_ns});
    if (c->exit_ns > header->end_ns) header->end_ns = c->exit_ns;
    self.is_in_call = 0;
    return result;
}

/* `before` may replace arguments. `after` runs if the call succeeded, and `always` in any case. */
#define WRAP_FULLY(function, parameters, arguments, is_poll, before, after, always) \
    int MPI_##function parameters { \
        static record *cells[2 * SIZE_CLASSES]; \
        if (!is_on || self.is_in_call) return PMPI_##function arguments; \
        self.is_in_call = 1; \
        before; \
        call c = {"MPI_" #function, cells, clock_ns(CLOCK_MONOTONIC), 0, NONE, 0, 0}; \
        if (!(is_poll)) log_entry(&c); \
        int result = PMPI_##function arguments; \
        c.exit_ns = clock_ns(CLOCK_MONOTONIC); \
        if (result == MPI_SUCCESS) { after; } \
        always; \
        return leave(&c, result); \
    }
#define WRAP(function, parameters, arguments, after) WRAP_FULLY(function, parameters, arguments, 0, , after, )
#define OWN_STATUS MPI_Status own; if (status == MPI_STATUS_IGNORE) status = &own

static int64_t size_of(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0) PMPI_Type_size_x(type, &size);
    return count * size;
}

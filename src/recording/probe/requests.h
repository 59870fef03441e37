/* Remembers what each request is for, until it completes. */

typedef struct pending {
    struct pending *next;
    MPI_Request handle;
    /* Its kind is POST_SEND, POST_RECEIVE, PSEND_INIT or PRECV_INIT. */
    record envelope;
    int is_persistent, is_active;
    /* For each partition of a receive: 0, or what was logged for it in this round. */
    char polled[];
} pending;

static pending *table[4096];

static pending **bucket(MPI_Request handle) { return &table[(uint64_t)(uintptr_t)handle * 0x9E3779B97F4A7C15u >> 52]; }

static void keep(pending *p) {
    lock();
    p->next = *bucket(p->handle), *bucket(p->handle) = p;
    unlock();
}

/* A request that may complete is taken out beforehand, because MPI can give its handle to another thread at once. */
static pending *find(MPI_Request handle, int takes_persistent) {
    lock();
    pending **link = bucket(handle);
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    pending *p = *link;
    if (p && (takes_persistent || !p->is_persistent)) *link = p->next;
    unlock();
    return p;
}

static inline record envelope(int kind, int64_t time_ns, int peer, int tag, MPI_Comm comm, int64_t bytes) {
    return (record){.kind = kind, .time_ns = time_ns, .peer = peer, .tag = tag, .communicator = id_of(comm), .bytes = bytes};
}

static record event(const pending *p, int kind, int64_t time_ns, int partition) {
    record entry = p->envelope;
    entry.kind = kind, entry.time_ns = time_ns, entry.partition = partition;
    return entry;
}

static inline void track(call *c, MPI_Request handle, record e, int is_persistent) {
    int is_receive = e.kind == POST_RECEIVE || e.kind == PRECV_INIT;
    if (e.peer == MPI_PROC_NULL) return;
    if (!is_receive && !is_persistent) c->bytes = e.bytes;
    if (!is_receive && !is_tracing) return;
    pending *p = malloc(sizeof(pending) + (size_t)(e.kind == PRECV_INIT ? e.partitions : 0));
    if (!p) return (void)give_up();
    if (is_tracing) e.request = __atomic_fetch_add(&request_count, 1, __ATOMIC_RELAXED), e.round = NONE;
    *p = (pending){.handle = handle, .envelope = e, .is_persistent = is_persistent, .is_active = !is_persistent};
    if (!is_persistent || e.kind >= PSEND_INIT) emit(event(p, e.kind, c->enter_ns, NONE));
    keep(p);
}

static void received(call *c, record e, const MPI_Status *status) {
    int narrow;
    MPI_Count bytes;
    if (status->MPI_SOURCE == MPI_PROC_NULL) return;
    PMPI_Get_count(status, MPI_BYTE, &narrow);
    if ((bytes = narrow) < 0) PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    c->bytes = (c->has_received ? c->bytes : 0) + bytes, c->has_received = 1;
    e.kind = RECEIVE, e.time_ns = c->exit_ns, e.peer = status->MPI_SOURCE, e.tag = status->MPI_TAG, e.bytes = bytes;
    emit(e);
}

static void received_here(call *c, MPI_Comm comm, const MPI_Status *status) {
    received(c, (record){.communicator = id_of(comm), .request = NONE}, status);
}

static void sent_here(call *c, int n, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    if (peer == MPI_PROC_NULL) return;
    c->bytes = size_of(n, type);
    emit(envelope(SEND, c->enter_ns, peer, tag, comm, c->bytes));
}

static void completed(call *c, pending *p, const MPI_Status *status) {
    int is_cancelled = 0;
    if (!p || !p->is_active) return;
    p->is_active = 0;
    if (p->envelope.kind < PSEND_INIT) PMPI_Test_cancelled(status, &is_cancelled);
    switch (is_cancelled ? CANCELLED : p->envelope.kind) {
    case CANCELLED: emit(event(p, CANCELLED, c->exit_ns, NONE)); break;
    case POST_SEND: emit(event(p, SEND_DONE, c->exit_ns, NONE)); break;
    case POST_RECEIVE: received(c, p->envelope, status); break;
    case PSEND_INIT: emit(event(p, PSEND_DONE, c->exit_ns, NONE)); break;
    default:
        c->bytes = (c->has_received ? c->bytes : 0) + p->envelope.bytes, c->has_received = 1;
        emit(event(p, PRECV_DONE, c->exit_ns, NONE));
    }
}

static void started(call *c, int n, const MPI_Request handles[]) {
    for (int i = 0; i < n; i++) {
        pending *p = find(handles[i], 0);
        if (!p) continue;
        p->is_active = 1, p->envelope.round++;
        if (p->envelope.kind == PRECV_INIT) memset(p->polled, 0, (size_t)p->envelope.partitions);
        emit(event(p, p->envelope.kind >= PSEND_INIT ? START : p->envelope.kind, c->enter_ns, NONE));
    }
}

/* The requests of a call that waits or tests, and statuses for them. */
typedef struct {
    int count;
    pending **all, *few[16];
    MPI_Status *statuses, few_statuses[16];
} batch;

static void gather(batch *b, int n, const MPI_Request handles[], MPI_Status **statuses) {
    b->count = n > 0 && handles ? n : 0;
    b->all = b->few, b->statuses = b->few_statuses;
    if (n > 16) {
        b->all = malloc((size_t)n * (sizeof(pending *) + sizeof(MPI_Status)));
        if (!b->all) return b->count = 0, (void)give_up();
        b->statuses = (MPI_Status *)(b->all + n);
    }
    for (int i = 0; i < b->count; i++) b->all[i] = find(handles[i], 0);
    if (statuses && *statuses == MPI_STATUSES_IGNORE) *statuses = b->statuses;
}

/* `places` says which request each status is for. Without it they are in order. */
static void complete(call *c, batch *b, int n, const int places[], const MPI_Status statuses[]) {
    for (int i = 0; i < n; i++) {
        int place = places ? places[i] : i;
        if (place >= 0 && place < b->count) completed(c, b->all[place], &statuses[i]);
    }
}

static void scatter(batch *b, const MPI_Request handles[]) {
    for (int i = 0; i < b->count; i++)
        if (b->all[i] && !b->all[i]->is_persistent) handles[i] == MPI_REQUEST_NULL ? free(b->all[i]) : keep(b->all[i]);
    if (b->all != b->few) free(b->all);
}

/* Remembers what each request is for, until it completes. */

enum { BUCKET_BITS = 12 };
/* Of the requests that share a handle, no more than these are searched for the one in the caller's variable. */
enum { MAX_NAMESAKES = 64 };

typedef struct pending {
    struct pending *next;
    MPI_Request handle;
    /* Sends that are complete at once can share a handle. They differ in where it was stored, and in their order. */
    const MPI_Request *variable;
    int64_t serial;
    /* Its kind is what was posted, MEMBERS for a communicator, or END for a message to nobody. */
    record envelope;
    int is_persistent, is_active;
    /* Where its outcome is logged. */
    step *step;
    /* The communicator that it makes, or on which a follower's persistent receive is posted. */
    MPI_Comm comm;
    /* A persistent receive cannot be given another source, so a follower posts a plain one in its place. */
    MPI_Request stand_in;
    void *data;
    int64_t count;
    MPI_Datatype type;
    /* For each partition of a receive: 0, or what was logged for it in this round. */
    char polled[];
} pending;

/* In the order of their serials. */
typedef struct { pending *first, *last; } bucket;

static bucket buckets[1 << BUCKET_BITS];
static int64_t request_count;

static bucket *bucket_of(MPI_Request handle) { return &buckets[mix(0, (uintptr_t)handle) >> (64 - BUCKET_BITS)]; }

static void keep(pending *p) {
    bucket *b = bucket_of(p->handle);
    lock();
    pending **link = b->last && b->last->serial < p->serial ? &b->last->next : &b->first;
    while (*link && (*link)->serial < p->serial) link = &(*link)->next;
    p->next = *link;
    *link = p;
    if (!p->next) b->last = p;
    unlock();
}

/* A request that may complete is taken out beforehand, because MPI can give its handle to another thread at once. */
enum { TAKE_NONE, TAKE_UNLESS_PERSISTENT, TAKE_ANY };

static pending *find(const MPI_Request *variable, int taking) {
    bucket *b = bucket_of(*variable);
    pending *found = NULL, *before_found = NULL, *before = NULL;
    int namesakes = 0;
    lock();
    for (pending *p = b->first; p && namesakes < MAX_NAMESAKES; before = p, p = p->next) {
        if (p->handle != *variable) continue;
        if (!found || p->variable == variable) {
            found = p;
            before_found = before;
        }
        if (p->variable == variable) break;
        namesakes++;
    }
    if (found && (taking == TAKE_ANY || (taking == TAKE_UNLESS_PERSISTENT && !found->is_persistent))) {
        *(before_found ? &before_found->next : &b->first) = found->next;
        if (b->last == found) b->last = before_found;
    }
    unlock();
    return found;
}

static inline record envelope(int kind, int peer, int tag, MPI_Comm comm, int64_t bytes) {
    if (peer == MPI_PROC_NULL) return (record){.kind = END};
    return (record){.kind = kind, .peer = peer, .tag = tag, .communicator = id_of(comm), .bytes = bytes};
}

static record event(const pending *p, int kind, int64_t time_ns, int partition) {
    record entry = p->envelope;
    entry.kind = kind;
    entry.time_ns = time_ns;
    entry.partition = partition;
    return entry;
}

static int is_partitioned(const pending *p) { return p->envelope.kind == PSEND_INIT || p->envelope.kind == PRECV_INIT; }
static int is_message(const pending *p) { return p->envelope.kind == POST_SEND || p->envelope.kind == POST_RECEIVE; }

/* A profile needs only the receives. */
static inline pending *track(call *c, const MPI_Request *variable, record e, int is_persistent) {
    if (e.kind == POST_SEND && !is_persistent) c->bytes = e.bytes;
    if (!is_tracing && e.kind != POST_RECEIVE && e.kind != PRECV_INIT) return NULL;
    pending *p = malloc(sizeof(pending) + (size_t)(e.kind == PRECV_INIT ? e.partitions : 0));
    if (!p) return give_up();
    p->handle = *variable;
    p->variable = variable;
    p->serial = is_tracing ? __atomic_fetch_add(&request_count, 1, __ATOMIC_RELAXED) : 0;
    p->envelope = e;
    p->envelope.request = p->serial;
    p->envelope.round = NONE;
    p->is_persistent = is_persistent;
    p->is_active = !is_persistent;
    p->step = c->step;
    p->stand_in = MPI_REQUEST_NULL;
    p->type = MPI_DATATYPE_NULL;
    int is_posted = !is_persistent && (is_message(p) || e.kind == POST_COLLECTIVE);
    if (is_posted || is_partitioned(p)) emit(event(p, e.kind, c->enter_ns, NONE));
    keep(p);
    return p;
}

static void received(call *c, record e, const MPI_Status *status) {
    int narrow;
    if (status->MPI_SOURCE == MPI_PROC_NULL) return;
    PMPI_Get_count(status, MPI_BYTE, &narrow);
    MPI_Count bytes = narrow;
    if (narrow < 0) PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    c->bytes = (c->has_received ? c->bytes : 0) + bytes;
    c->has_received = 1;
    e.kind = RECEIVE;
    e.time_ns = c->exit_ns;
    e.peer = status->MPI_SOURCE;
    e.tag = status->MPI_TAG;
    e.bytes = bytes;
    emit(e);
}

static void received_here(call *c, MPI_Comm comm, const MPI_Status *status) {
    settle_call(c, status->MPI_SOURCE);
    received(c, (record){.communicator = id_of(comm), .request = NONE}, status);
}

static void sent_here(call *c, int64_t n, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    if (peer == MPI_PROC_NULL) return;
    c->bytes = size_of(n, type);
    emit((record){.kind = SEND, .time_ns = c->enter_ns, .peer = peer, .tag = tag, .communicator = id_of(comm), .bytes = c->bytes});
}

/* A follower receives from the rank that the leader did. */
static int source_as_logged(const step *taken, int source) {
    return is_following && source == MPI_ANY_SOURCE && taken->value >= 0 ? (int)taken->value : source;
}

static int is_to_be_cancelled(const step *taken) { return is_following && taken->value == WAS_CANCELLED; }

/* Logs or checks how a message ended, and says whether it was cancelled. */
static int settle_message(const call *c, const pending *p, const MPI_Status *status) {
    int is_cancelled = 0;
    PMPI_Test_cancelled(status, &is_cancelled);
    int64_t source = p->envelope.kind == POST_RECEIVE ? status->MPI_SOURCE : 0;
    if (is_tracing) settle(c->called->name, p->step, is_cancelled ? WAS_CANCELLED : source);
    return is_cancelled;
}

static void completed(call *c, pending *p, const MPI_Status *status) {
    if (!p || !p->is_active) return;
    p->is_active = 0;
    int is_cancelled = is_message(p) && settle_message(c, p, status);
    switch (is_cancelled ? CANCELLED : p->envelope.kind) {
    case CANCELLED: emit(event(p, CANCELLED, c->exit_ns, NONE)); break;
    case POST_SEND: emit(event(p, SEND_DONE, c->exit_ns, NONE)); break;
    case POST_RECEIVE: received(c, p->envelope, status); break;
    case POST_COLLECTIVE: emit(event(p, COLLECTIVE_DONE, c->exit_ns, NONE)); break;
    case MEMBERS: label_communicator(p->comm, p->envelope.communicator); break;
    case PSEND_INIT: emit(event(p, PSEND_DONE, c->exit_ns, NONE)); break;
    case PRECV_INIT:
        c->bytes = (c->has_received ? c->bytes : 0) + p->envelope.bytes;
        c->has_received = 1;
        emit(event(p, PRECV_DONE, c->exit_ns, NONE));
    }
}

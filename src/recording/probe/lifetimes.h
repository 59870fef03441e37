/* Wraps the calls that start, cancel and free requests. */

static void take_step_of(const call *c, pending *p) {
    if (p && is_tracing && is_message(p)) p->step = take_step(c->called->name, DETAIL);
}

static void started(const call *c, pending *p) {
    if (!p || p->envelope.kind == END) return;
    p->is_active = 1;
    p->envelope.round++;
    if (p->envelope.kind == PRECV_INIT) memset(p->polled, 0, (size_t)p->envelope.partitions);
    emit(event(p, is_partitioned(p) ? START : p->envelope.kind, c->enter_ns, NONE));
}

static int start_as_logged(const call *c, MPI_Request *request) {
    pending *p = find(request, TAKE_NONE);
    take_step_of(c, p);
    if (!p || p->envelope.kind != POST_RECEIVE || p->count > INT_MAX) return REAL(Start)(request);
    if (is_to_be_cancelled(p->step)) return REAL(Irecv)(p->data, (int)p->count, p->type, 0, 0, nowhere, &p->stand_in);
    int source = source_as_logged(p->step, p->envelope.peer);
    if (source == p->envelope.peer) return REAL(Start)(request);
    return REAL(Irecv)(p->data, (int)p->count, p->type, source, p->envelope.tag, p->comm, &p->stand_in);
}

static void all_started(const call *c, int n, const MPI_Request requests[]) {
    for (int i = 0; i < n; i++) {
        pending *p = find(&requests[i], TAKE_NONE);
        if (!is_following) take_step_of(c, p);
        started(c, p);
    }
}

WRAP(Start, (MPI_Request *request), (request)) {
    enter(c);
    int result = is_following ? start_as_logged(c, request) : real(request);
    if (returned(c, result)) all_started(c, 1, request);
    return result;
}

WRAP(Startall, (int n, MPI_Request requests[]), (n, requests)) {
    int result = MPI_SUCCESS;
    enter(c);
    if (!is_following) result = real(n, requests);
    for (int i = 0; is_following && i < n && result == MPI_SUCCESS; i++) result = start_as_logged(c, &requests[i]);
    if (returned(c, result)) all_started(c, n, requests);
    return result;
}

static int has_stand_in(const pending *p) { return p && p->stand_in != MPI_REQUEST_NULL; }

/* The program may never wait for a request, so the leader looks at its outcome whenever there is a chance. */
static void peek(const call *c, const pending *p) {
    MPI_Status status;
    int is_complete = 0;
    if (!is_leading || !p || !p->is_active || !is_message(p)) return;
    REAL(Request_get_status)(p->handle, &is_complete, &status);
    if (is_complete) settle_message(c, p, &status);
}

WRAP(Cancel, (MPI_Request *request), (request)) {
    enter(c);
    pending *p = request ? find(request, TAKE_NONE) : NULL;
    int came_too_late = is_following && p && is_message(p) && p->step->value >= 0;
    int result = came_too_late ? MPI_SUCCESS : real(has_stand_in(p) ? &p->stand_in : request);
    if (returned(c, result)) peek(c, p);
    return result;
}

WRAP(Request_free, (MPI_Request *request), (request)) {
    enter(c);
    pending *p = request ? find(request, TAKE_ANY) : NULL;
    peek(c, p);
    if (has_stand_in(p)) real(&p->stand_in);
    if (p && p->type != MPI_DATATYPE_NULL) PMPI_Type_free(&p->type);
    int result = real(request);
    if (returned(c, result) && p && is_partitioned(p)) emit(event(p, FREE, c->enter_ns, NONE));
    free(p);
    return result;
}

/* A poll that leaves the request as it is. */
WRAP(Request_get_status, (MPI_Request request, int *flag, MPI_Status *status), (request, flag, status)) {
    int result = MPI_SUCCESS;
    pending *p = find(&request, TAKE_NONE);
    *flag = 0;
    if (!is_following) result = real(request, flag, status);
    else if (is_due(c))
        while (result == MPI_SUCCESS && !*flag) result = real(has_stand_in(p) ? p->stand_in : request, flag, status);
    if (returned(c, result) && found(c, *flag)) peek(c, p);
    return result;
}

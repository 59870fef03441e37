/* Wraps MPI 4's partitioned calls, where the library has them. */

/* Open MPI 5 has them, and still calls itself MPI 3.1. */
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
static void set_up(call *c, record e, int partitions, const MPI_Request *request) {
    e.partitions = partitions;
    track(c, request, e, 1);
}

/* The partitions are `list`, or without it those from `first` on. */
static void made_ready(call *c, MPI_Request handle, int first, int n, const int list[]) {
    pending *p = is_tracing ? find(&handle, TAKE_NONE) : NULL;
    if (!p || !is_partitioned(p)) return;
    for (int i = 0; i < n; i++) emit(event(p, READY, c->enter_ns, list ? list[i] : first + i));
}

/* The request, if this partition of it has not yet been seen to arrive. */
static pending *awaiting(MPI_Request handle, int partition) {
    pending *p = is_tracing ? find(&handle, TAKE_NONE) : NULL;
    if (!p || !p->is_active || p->envelope.kind != PRECV_INIT) return NULL;
    return partition >= 0 && partition < p->envelope.partitions && p->polled[partition] != ARRIVED ? p : NULL;
}

/* Polls can run to millions. Only news is logged, and the first and the last failure between two calls. */
static void polled(call *c, pending *p, int partition, int has_arrived) {
    if (found(c, has_arrived)) {
        emit(event(p, ARRIVED, c->exit_ns, partition));
    } else if (polls.has_logged_one && p->polled[partition]) {
        polls.latest = event(p, NOT_ARRIVED, c->exit_ns, partition);
    } else {
        emit(event(p, NOT_ARRIVED, c->enter_ns, partition));
        polls.has_logged_one = 1;
        polls.latest.kind = END;
    }
    p->polled[partition] = has_arrived ? ARRIVED : NOT_ARRIVED;
}

#define PARTITIONED int partitions, MPI_Count n, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request
#define PARTITIONS data, partitions, n, type, peer, tag, comm, info, request
#define SET_UP(kind) set_up(c, envelope(kind, peer, tag, comm, size_of(partitions * n, type)), partitions, request)
WRAP(Psend_init, (const void *data, PARTITIONED), (PARTITIONS)) AND_THEN((PARTITIONS), SET_UP(PSEND_INIT))
WRAP(Precv_init, (void *data, PARTITIONED), (PARTITIONS)) AND_THEN((PARTITIONS), SET_UP(PRECV_INIT))
WRAP(Pready, (int partition, MPI_Request request), (partition, request))
    AND_THEN((partition, request), made_ready(c, request, partition, 1, NULL))
WRAP(Pready_range, (int low, int high, MPI_Request request), (low, high, request))
    AND_THEN((low, high, request), made_ready(c, request, low, high - low + 1, NULL))
WRAP(Pready_list, (int n, const int list[], MPI_Request request), (n, list, request))
    AND_THEN((n, list, request), made_ready(c, request, 0, n, list))

WRAP(Parrived, (MPI_Request request, int partition, int *flag), (request, partition, flag)) {
    int result = MPI_SUCCESS;
    pending *p = awaiting(request, partition);
    *flag = 0;
    if (!is_following || !p) result = real(request, partition, flag);
    else if (is_due(c))
        while (result == MPI_SUCCESS && !*flag) result = real(request, partition, flag);
    if (returned(c, result) && p) polled(c, p, partition, *flag);
    return result;
}
#endif

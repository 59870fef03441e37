/* Wraps MPI 4's partitioned calls, where the library has them. */

/* Open MPI 5 has them, and still calls itself MPI 3.1. */
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
static void set_up(call *c, int kind, int partitions, int64_t bytes, int peer, int tag, MPI_Comm comm, MPI_Request handle) {
    record e = envelope(kind, 0, peer, tag, comm, bytes);
    e.partitions = partitions;
    track(c, handle, e, 1);
}

/* The partitions are `list`, or without it those from `first` on. */
static void made_ready(call *c, MPI_Request handle, int first, int n, const int list[]) {
    pending *p = is_tracing ? find(handle, 0) : NULL;
    for (int i = 0; p && i < n; i++) emit(event(p, READY, c->enter_ns, list ? list[i] : first + i));
}

/* Polls can run to millions. Only news is logged, and the first and the last failure between two calls. */
static void polled(call *c, MPI_Request handle, int partition, int has_arrived) {
    pending *p = is_tracing ? find(handle, 0) : NULL;
    if (!p || !p->is_active || p->envelope.kind != PRECV_INIT || partition < 0 || partition >= p->envelope.partitions) return;
    if (p->polled[partition] == ARRIVED) return;
    if (found(c, has_arrived)) emit(event(p, ARRIVED, c->exit_ns, partition));
    else if (self.is_polling && p->polled[partition]) self.last_poll = event(p, NOT_ARRIVED, c->exit_ns, partition);
    else emit(event(p, NOT_ARRIVED, c->enter_ns, partition)), self.is_polling = 1, self.last_poll.kind = END;
    p->polled[partition] = has_arrived ? ARRIVED : NOT_ARRIVED;
}

#define PARTITIONED int partitions, MPI_Count n, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info info
#define SET_UP(kind) set_up(&c, kind, partitions, size_of(partitions * n, type), peer, tag, comm, *request)
WRAP(Psend_init, (const void *data, PARTITIONED, MPI_Request *request),
     (data, partitions, n, type, peer, tag, comm, info, request), SET_UP(PSEND_INIT))
WRAP(Precv_init, (void *data, PARTITIONED, MPI_Request *request),
     (data, partitions, n, type, peer, tag, comm, info, request), SET_UP(PRECV_INIT))
WRAP(Pready, (int partition, MPI_Request request), (partition, request), made_ready(&c, request, partition, 1, NULL))
WRAP(Pready_range, (int low, int high, MPI_Request request), (low, high, request),
     made_ready(&c, request, low, high - low + 1, NULL))
WRAP(Pready_list, (int n, const int list[], MPI_Request request), (n, (int *)list, request),
     made_ready(&c, request, 0, n, list))
WRAP_FULLY(Parrived, (MPI_Request request, int partition, int *flag), (request, partition, flag), 1, ,
           polled(&c, request, partition, *flag), )
#endif

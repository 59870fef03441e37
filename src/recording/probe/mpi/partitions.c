/* Wraps MPI 4's partitioned calls, where the library has them. */
#include "wrap.h"

#include "../core/log.h"
#include "steering.h"
#include "transfers.h"

#ifdef HAS_CALLS_OF_MPI_4
static void set_up(call *c, transfer_record e, int partitions, const MPI_Request *request) {
    e.partitions = partitions;
    track(c, request, e, 1);
}

static void log_partition(const pending *p, int kind, int64_t time_ns, int partition) {
    transfer_record event = event_of(p, kind, time_ns, partition);
    add_event(&event);
}

/* The partitions are `list`, or without it those from `first` on. */
static void made_ready(call *c, MPI_Request handle, int first, int n, const int list[]) {
    pending *p = process.is_tracing ? find_request(&handle, TAKE_NONE) : NULL;
    if (!p || !is_partitioned(p)) return;
    for (int i = 0; i < n; i++) log_partition(p, READY, c->enter_ns, list ? list[i] : first + i);
}

/* The request, if this partition of it has not yet been seen to arrive. */
static pending *awaiting(MPI_Request handle, int partition) {
    pending *p = process.is_tracing ? find_request(&handle, TAKE_NONE) : NULL;
    if (!p || !p->is_active || p->envelope.kind != PRECV_INIT) return NULL;
    return partition >= 0 && partition < p->envelope.partitions && p->polled[partition] != ARRIVED ? p : NULL;
}

static void polled(call *c, pending *p, int partition, int has_arrived) {
    int is_news = !p->polled[partition];
    if (found(c, has_arrived)) log_partition(p, ARRIVED, c->exit_ns, partition);
    else log_failure(c, event_of(p, NOT_ARRIVED, 0, partition), is_news);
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
    pending *p = awaiting(request, partition);
    int result = steering.parrived && p ? steering.parrived(c, request, partition, flag) : real(request, partition, flag);
    returned(c);
    if (result != MPI_SUCCESS) found(c, 1);
    else if (p) polled(c, p, partition, *flag);
    return result;
}
#endif

/* Wraps the calls that start, cancel and free requests. */
#include "wrap.h"

#include <stdlib.h>
#include <string.h>

#include "steering.h"

static void started(const call *c, pending *p) {
    if (!p || p->envelope.kind == END) return;
    TELL(request_started, c, p);
    p->is_active = 1;
    p->envelope.round++;
    if (p->envelope.kind == PRECV_INIT) memset(p->polled, 0, (size_t)p->envelope.partitions);
    log_request(p, is_partitioned(p) ? START : p->envelope.kind, c->enter_ns);
}

WRAP(Start, (MPI_Request *request), (request)) {
    enter(c);
    int result = steering.start_all ? steering.start_all(c, 1, request) : real(request);
    if (succeeded(c, result)) started(c, find_request(request, TAKE_NONE));
    return result;
}

WRAP(Startall, (int n, MPI_Request requests[]), (n, requests)) {
    enter(c);
    int result = steering.start_all ? steering.start_all(c, n, requests) : real(n, requests);
    if (!succeeded(c, result)) return result;
    for (int i = 0; i < n; i++) started(c, find_request(&requests[i], TAKE_NONE));
    return result;
}

WRAP(Cancel, (MPI_Request *request), (request)) {
    enter(c);
    pending *p = request ? find_request(request, TAKE_NONE) : NULL;
    int result = steering.cancel && p ? steering.cancel(p, request) : real(request);
    if (succeeded(c, result) && p) TELL(request_seen, c, p);
    return result;
}

WRAP(Request_free, (MPI_Request *request), (request)) {
    enter(c);
    pending *p = request ? find_request(request, TAKE_ANY) : NULL;
    if (p) TELL(request_freed, c, p);
    int result = real(request);
    if (succeeded(c, result) && p && is_partitioned(p)) log_request(p, FREE, c->enter_ns);
    free(p);
    return result;
}

/* A poll that leaves the request as it is. */
WRAP(Request_get_status, (MPI_Request request, int *flag, MPI_Status *status), (request, flag, status)) {
    pending *p = find_request(&request, TAKE_NONE);
    int result = steering.get_status ? steering.get_status(c, p, request, flag, status) : real(request, flag, status);
    if (succeeded(c, result) && found(c, *flag) && p) TELL(request_seen, c, p);
    return result;
}

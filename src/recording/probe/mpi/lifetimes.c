/* Wraps the calls that start, cancel and free requests. */
#include "wrap.h"

#include <stdlib.h>
#include <string.h>

#include "steering.h"
#include "transfers.h"

static void started(const call *c, pending *p) {
    if (!p || p->envelope.kind == END) return;
    TELL(request_started, c, p);
    p->is_active = 1;
    p->envelope.round++;
    if (p->envelope.kind == PRECV_INIT) memset(p->polled, 0, (size_t)p->envelope.partitions);
    log_request(p, is_partitioned(p) ? START : p->envelope.kind, c->enter_ns);
}

/* To start a persistent collective is to make its non-blocking form, and is logged as that. So its waiting is analysed. */
WRAP(Start, (MPI_Request *request), (request)) {
    pending *p = request ? find_request(request, TAKE_NONE) : NULL;
    if (p && p->starts) c->called = p->starts;
    enter(c);
    int result = steering.start_all ? steering.start_all(c, 1, request) : real(request);
    if (!took_effect(c, result)) return result;
    if (p && p->starts) collected(c, p->details);
    started(c, p);
    return result;
}

WRAP(Startall, (int n, MPI_Request requests[]), (n, requests)) {
    enter(c);
    int result = steering.start_all ? steering.start_all(c, n, requests) : real(n, requests);
    if (!took_effect(c, result)) return result;
    for (int i = 0; i < n; i++) {
        pending *p = find_request(&requests[i], TAKE_NONE);
        /* A call has the details of only one collective. */
        if (p && !p->starts) started(c, p);
    }
    return result;
}

WRAP(Cancel, (MPI_Request *request), (request)) {
    enter(c);
    pending *p = request ? find_request(request, TAKE_NONE) : NULL;
    int result = steering.cancel && p ? steering.cancel(p, request) : real(request);
    /* A thread that waits for the request may have freed it by now. */
    if (took_effect(c, result) && p && !can_threads_race()) TELL(request_seen, c, p);
    return result;
}

WRAP(Request_free, (MPI_Request *request), (request)) {
    enter(c);
    pending *p = request ? find_request(request, TAKE_ANY) : NULL;
    if (p) TELL(request_freed, c, p);
    int result = real(request);
    if (took_effect(c, result) && p && is_partitioned(p)) log_request(p, FREE, c->enter_ns);
    free(p);
    return result;
}

/* A poll that leaves the request as it is. */
WRAP(Request_get_status, (MPI_Request request, int *flag, MPI_Status *status), (request, flag, status)) {
    pending *p = find_request(&request, TAKE_NONE);
    int result = steering.get_status ? steering.get_status(c, request, flag, status) : real(request, flag, status);
    if (FINDS(c, result, *flag) && p) TELL(request_seen, c, p);
    return result;
}

#ifdef HAS_CALLS_OF_MPI_4_1
#define ASKING int n, const MPI_Request requests[]

static void seen(const call *c, const MPI_Request requests[], int n, const int places[]) {
    for (int i = 0; i < n; i++) {
        int place = places ? places[i] : i;
        pending *p = place >= 0 ? find_request(&requests[place], TAKE_NONE) : NULL;
        if (p) TELL(request_seen, c, p);
    }
}

WRAP(Request_get_status_all, (ASKING, int *flag, MPI_Status *statuses), (n, requests, flag, statuses)) {
    int result = steering.get_status_all ? steering.get_status_all(c, n, requests, flag, statuses) : real(n, requests, flag, statuses);
    if (FINDS(c, result, *flag)) seen(c, requests, n, NULL);
    return result;
}

WRAP(Request_get_status_any, (ASKING, int *place, int *flag, MPI_Status *status), (n, requests, place, flag, status)) {
    int result = steering.get_status_any ? steering.get_status_any(c, n, requests, place, flag, status)
                                         : real(n, requests, place, flag, status);
    if (!FINDS(c, result, *flag)) return result;
    TELL(settled, c, *place);
    seen(c, requests, 1, place);
    return result;
}

WRAP(Request_get_status_some, (ASKING, int *done, int places[], MPI_Status *statuses), (n, requests, done, places, statuses)) {
    int result = steering.get_status_some ? steering.get_status_some(c, n, requests, done, places, statuses)
                                          : real(n, requests, done, places, statuses);
    if (!FINDS(c, result, *done != 0)) return result;
    TELL(settled, c, *done);
    TELL(completed_some, *done, places);
    seen(c, requests, *done, places);
    return result;
}
#endif

/* Wraps the calls that wait and test. */
#include "wrap.h"

#include <stdlib.h>

#include "steering.h"
#include "transfers.h"

static inline void gather(batch *b, int n, MPI_Request handles[]) {
    b->count = n > 0 && handles ? n : 0;
    b->handles = handles;
    b->all = b->few;
    b->statuses = b->few_statuses;
    if (n > FEW) {
        b->all = malloc((size_t)n * (sizeof(pending *) + sizeof(MPI_Status)));
        b->statuses = b->all ? (MPI_Status *)(b->all + n) : MPI_STATUSES_IGNORE;
    }
    if (!b->all) {
        b->count = 0;
        give_up();
    }
    for (int i = 0; i < b->count; i++) b->all[i] = find_request(&handles[i], TAKE_UNLESS_PERSISTENT);
    TELL(batch_begins, b);
}

static MPI_Status *own_status(batch *b, MPI_Status *given) { return given == MPI_STATUS_IGNORE ? b->few_statuses : given; }
static MPI_Status *own_statuses(batch *b, MPI_Status *given) { return given == MPI_STATUSES_IGNORE ? b->statuses : given; }

/* `places` says which request each status is for. Without it they are in order. */
static inline void complete(call *c, batch *b, int n, const int places[], const MPI_Status statuses[]) {
    for (int i = 0; i < n; i++) {
        int place = places ? places[i] : i;
        if (place >= 0 && place < b->count) completed(c, b->all[place], &statuses[i]);
    }
}

/* After an error in one request, others may still be under way. */
static inline void complete_all(call *c, batch *b, int result, const MPI_Status statuses[]) {
    const int has_errors = is_of_class(result, MPI_ERR_IN_STATUS);
    for (int i = 0; i < b->count; i++)
        if (!has_errors || !is_of_class(statuses[i].MPI_ERROR, MPI_ERR_PENDING)) completed(c, b->all[i], &statuses[i]);
}

/* Puts back the requests that are still under way: from the last, because each then goes to its bucket's front. */
static inline int scatter(batch *b, int result) {
    TELL(batch_ends, b);
    for (int i = b->count - 1; i >= 0; i--) {
        pending *p = b->all[i];
        if (!p || p->is_persistent) continue;
        if (b->handles[i] == MPI_REQUEST_NULL) free(p);
        else keep_request(p);
    }
    if (b->all != b->few) free(b->all);
    return result;
}

static void complete_one(call *c, batch *b, const int *place, const MPI_Status *status) {
    TELL(settled, c, *place);
    complete(c, b, 1, place, status);
}

static void complete_some(call *c, batch *b, int done, const int places[], const MPI_Status statuses[]) {
    TELL(settled, c, done);
    TELL(completed_some, done, places);
    complete(c, b, done, places, statuses);
}

WRAP(Wait, (MPI_Request *request, MPI_Status *status), (request, status)) {
    batch b;
    gather(&b, 1, request);
    status = own_status(&b, status);
    enter(c);
    int result = real(request, status);
    if (took_effect(c, result)) complete(c, &b, 1, NULL, status);
    return scatter(&b, result);
}

WRAP(Waitall, (int n, MPI_Request requests[], MPI_Status *statuses), (n, requests, statuses)) {
    batch b;
    gather(&b, n, requests);
    statuses = own_statuses(&b, statuses);
    enter(c);
    int result = real(n, requests, statuses);
    if (took_effect(c, result)) complete_all(c, &b, result, statuses);
    return scatter(&b, result);
}

WRAP(Waitany, (int n, MPI_Request requests[], int *place, MPI_Status *status), (n, requests, place, status)) {
    batch b;
    gather(&b, n, requests);
    status = own_status(&b, status);
    enter(c);
    int result = steering.wait_any ? steering.wait_any(c, &b, place, status) : real(n, requests, place, status);
    if (took_effect(c, result)) complete_one(c, &b, place, status);
    return scatter(&b, result);
}

WRAP(Waitsome, (int n, MPI_Request requests[], int *done, int places[], MPI_Status *statuses),
     (n, requests, done, places, statuses)) {
    batch b;
    gather(&b, n, requests);
    statuses = own_statuses(&b, statuses);
    enter(c);
    int result = steering.wait_some ? steering.wait_some(c, &b, done, places, statuses)
                                    : real(n, requests, done, places, statuses);
    if (took_effect(c, result)) complete_some(c, &b, *done, places, statuses);
    return scatter(&b, result);
}

WRAP(Test, (MPI_Request *request, int *flag, MPI_Status *status), (request, flag, status)) {
    batch b;
    gather(&b, 1, request);
    status = own_status(&b, status);
    int result = steering.test ? steering.test(c, request, flag, status) : real(request, flag, status);
    if (FINDS(c, result, *flag)) complete(c, &b, 1, NULL, status);
    return scatter(&b, result);
}

WRAP(Testall, (int n, MPI_Request requests[], int *flag, MPI_Status *statuses), (n, requests, flag, statuses)) {
    batch b;
    gather(&b, n, requests);
    statuses = own_statuses(&b, statuses);
    int result = steering.test_all ? steering.test_all(c, n, requests, flag, statuses) : real(n, requests, flag, statuses);
    if (FINDS(c, result, *flag)) {
        TELL(settled, c, *flag != 0);
        complete_all(c, &b, result, statuses);
    }
    return scatter(&b, result);
}

WRAP(Testany, (int n, MPI_Request requests[], int *place, int *flag, MPI_Status *status), (n, requests, place, flag, status)) {
    batch b;
    gather(&b, n, requests);
    status = own_status(&b, status);
    int result = steering.test_any ? steering.test_any(c, &b, place, flag, status) : real(n, requests, place, flag, status);
    if (FINDS(c, result, *flag)) complete_one(c, &b, place, status);
    return scatter(&b, result);
}

WRAP(Testsome, (int n, MPI_Request requests[], int *done, int places[], MPI_Status *statuses),
     (n, requests, done, places, statuses)) {
    batch b;
    gather(&b, n, requests);
    statuses = own_statuses(&b, statuses);
    int result = steering.test_some ? steering.test_some(c, &b, done, places, statuses)
                                    : real(n, requests, done, places, statuses);
    if (FINDS(c, result, *done != 0)) complete_some(c, &b, *done, places, statuses);
    return scatter(&b, result);
}

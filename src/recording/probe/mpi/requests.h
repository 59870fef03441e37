/* Remembers what each request is for, until it completes. */
#pragma once
#include "library.h"

#include "../core/calls.h"

#pragma GCC visibility push(hidden)

typedef struct pending {
    struct pending *next;
    MPI_Request handle;
    /* Sends that are complete at once can share a handle. They differ in where it was stored, and in their order. */
    const MPI_Request *variable;
    int64_t serial;
    /* Its kind is what was posted, MEMBERS for a communicator, or END for a message to nobody. */
    transfer_record envelope;
    int is_persistent, is_active;
    /* It is that of a call that both sends and receives. The send is logged as the request `send_serial`, unless that is NONE. */
    int is_exchange;
    int64_t send_serial;
    /* What a persistent collective is logged as when it is started, and its details. NULL for any other request. */
    function *starts;
    collective_record details;
    /* The communicator that it makes. */
    MPI_Comm made;
    /* For each partition of a receive: 0, or what was logged for it in this round. */
    char *polled;
    _Alignas(max_align_t) char of_client[];
} pending;

enum { FEW = 16 };

/* The requests of one call that waits or tests, and statuses for them. */
typedef struct {
    int count;
    MPI_Request *handles;
    /* NULL for one that is not known. */
    pending **all, *few[FEW];
    MPI_Status *statuses, few_statuses[FEW];
} batch;

static inline int is_partitioned(const pending *p) { return p->envelope.kind == PSEND_INIT || p->envelope.kind == PRECV_INIT; }
static inline int is_message(const pending *p) { return p->envelope.kind == POST_SEND || p->envelope.kind == POST_RECEIVE; }

/* When MPI has been started, and before any call is watched. */
void open_requests(int are_threads_free);
/* Whether another thread may be in MPI at the same time. */
int can_threads_race(void);
int64_t next_serial(void);

/* Logs and remembers a request that a call has made. A profile needs only receives and persistent ones, and gives NULL for others. */
pending *track(call *c, const MPI_Request *variable, transfer_record envelope, int is_persistent);

/* A request that may complete is taken out beforehand, because MPI can give its handle to another thread at once. */
enum { TAKE_NONE, TAKE_UNLESS_PERSISTENT, TAKE_ANY };
pending *find_request(const MPI_Request *variable, int taking);
/* Puts one back. */
void keep_request(pending *p);

/* A request's envelope, as an event. */
transfer_record event_of(const pending *p, int kind, int64_t time_ns, int partition);
/* Logs such an event, of no partition. */
void log_request(const pending *p, int kind, int64_t time_ns);

#pragma GCC visibility pop

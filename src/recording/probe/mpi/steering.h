/* The hooks at which the outcome of an MPI call can differ from run to run. One client may see those outcomes, or decide them.
 * Any hook may be NULL. */
#pragma once
#include "library.h"

#include "../core/calls.h"
#include "requests.h"

#pragma GCC visibility push(hidden)

/* Where a receive or a probe looks for its message. */
typedef struct {
    int source, tag;
    MPI_Comm comm;
} origin;

typedef struct {
    /* After MPI has started, with a communicator that has only this rank. And before that communicator ends. */
    void (*initialized)(MPI_Comm self);
    void (*finalizing)(void);

    /* A call has had this outcome: the source of a message, the place of a request, or how many requests it completed. */
    void (*settled)(const call *c, int64_t outcome);
    void (*completed_some)(int n, const int places[]);

    /* Each request has this much room for the client, at `of_client`. */
    size_t request_bytes;
    void (*request_made)(pending *p);
    void (*persistent_receive_made)(pending *p, void *data, int64_t n, MPI_Datatype type, MPI_Comm comm);
    void (*request_started)(const call *c, pending *p);
    /* The program has cancelled it or asked for its status, and may never wait for it. */
    void (*request_seen)(const call *c, pending *p);
    void (*request_freed)(const call *c, pending *p);
    void (*message_ended)(const call *c, const pending *p, const MPI_Status *status);
    /* Around a call that waits or tests. The client may put other handles in the batch meanwhile. */
    void (*batch_begins)(batch *b);
    void (*batch_ends)(batch *b);

    /* These change where a call that has been entered looks. */
    int (*source_for)(int source);
    origin (*origin_for_irecv)(origin given);

    /* These take the place of the MPI calls of their names. A poll enters its call itself, if it is to find something. */
    int (*start_all)(const call *c, int n, MPI_Request requests[]);
    int (*cancel)(pending *p, MPI_Request *request);
    int (*wait_any)(const call *c, batch *b, int *place, MPI_Status *status);
    int (*wait_some)(const call *c, batch *b, int *done, int places[], MPI_Status statuses[]);
    int (*test)(call *c, MPI_Request *request, int *flag, MPI_Status *status);
    int (*test_all)(call *c, int n, MPI_Request requests[], int *flag, MPI_Status statuses[]);
    int (*test_any)(call *c, batch *b, int *place, int *flag, MPI_Status *status);
    int (*test_some)(call *c, batch *b, int *done, int places[], MPI_Status statuses[]);
    int (*get_status)(call *c, MPI_Request request, int *flag, MPI_Status *status);
    int (*get_status_all)(call *c, int n, const MPI_Request requests[], int *flag, MPI_Status statuses[]);
    int (*get_status_any)(call *c, int n, const MPI_Request requests[], int *place, int *flag, MPI_Status *status);
    int (*get_status_some)(call *c, int n, const MPI_Request requests[], int *done, int places[], MPI_Status statuses[]);
    int (*test_window)(call *c, MPI_Win window, int *flag);
    int (*iprobe)(call *c, origin from, int *flag, MPI_Status *status);
    int (*improbe)(call *c, origin from, int *flag, MPI_Message *message, MPI_Status *status);
    int (*parrived)(call *c, MPI_Request request, int partition, int *flag);
} mpi_steering;

extern mpi_steering steering;

#define TELL(hook, ...) (steering.hook ? steering.hook(__VA_ARGS__) : (void)0)

static inline int source_for(int source) { return steering.source_for ? steering.source_for(source) : source; }

#pragma GCC visibility pop

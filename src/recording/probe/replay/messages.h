/* What the leader and a follower both do with the outcomes of MPI's calls. */
#pragma once
#include "../mpi/steering.h"
#include "steps.h"

#pragma GCC visibility push(hidden)

/* The outcome of a request that was cancelled. That of a receive is otherwise its source, and that of a send 0. */
#define WAS_CANCELLED (UNKNOWN + 1)

/* What a request has at `of_client`. */
typedef struct {
    /* Where its outcome is logged. */
    step *step;
    /* A persistent receive cannot be given another source, so a follower posts a plain one in its place, with these. */
    MPI_Request stand_in;
    void *data;
    int64_t count;
    MPI_Datatype type;
    MPI_Comm comm;
} replayed_request;

static inline replayed_request *replayed(const pending *p) { return (replayed_request *)p->of_client; }

/* The hooks that both have. */
mpi_steering shared_steering(void);
/* Each start of a persistent message has an outcome of its own. */
void take_step_of_start(const call *c, pending *p);
/* Logs or checks how a message ended. */
void settle_message(const call *c, const pending *p, const MPI_Status *status);

#pragma GCC visibility pop

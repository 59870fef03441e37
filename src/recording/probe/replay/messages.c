#include "messages.h"

static void settle_call(const call *c, int64_t outcome) { settle(c->called->name, own_step(), outcome); }

static void note_request(pending *p) {
    *replayed(p) = (replayed_request){.step = own_step(), .stand_in = MPI_REQUEST_NULL, .type = MPI_DATATYPE_NULL};
}

void take_step_of_start(const call *c, pending *p) {
    if (is_message(p)) replayed(p)->step = take_step(c->called->name, DETAIL);
}

void settle_message(const call *c, const pending *p, const MPI_Status *status) {
    int is_cancelled = 0;
    PMPI_Test_cancelled(status, &is_cancelled);
    int64_t source = p->envelope.kind == POST_RECEIVE ? status->MPI_SOURCE : 0;
    settle(c->called->name, replayed(p)->step, is_cancelled ? WAS_CANCELLED : source);
}

mpi_steering shared_steering(void) {
    return (mpi_steering){
        .settled = settle_call,
        .request_bytes = sizeof(replayed_request),
        .request_made = note_request,
        .message_ended = settle_message,
    };
}

#include "transfers.h"

#include "../core/log.h"
#include "steering.h"

void sent_here(call *c, int64_t n, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    if (peer == MPI_PROC_NULL) return;
    c->bytes = size_of(n, type);
    EMIT(transfer_record, .kind = SEND, .time_ns = c->enter_ns, .peer = peer, .tag = tag, .communicator = id_of(comm),
         .bytes = c->bytes);
}

/* A call that also sends has the size of what it receives. */
static void add_received(call *c, int64_t bytes) {
    c->bytes = (c->has_received ? c->bytes : 0) + bytes;
    c->has_received = 1;
}

static void received(call *c, const transfer_record *posted, const MPI_Status *status) {
    int narrow;
    if (status->MPI_SOURCE == MPI_PROC_NULL) return;
    PMPI_Get_count(status, MPI_BYTE, &narrow);
    MPI_Count bytes = narrow;
    if (narrow < 0) PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    add_received(c, bytes);
    EMIT(transfer_record, .kind = RECEIVE, .time_ns = c->exit_ns, .peer = status->MPI_SOURCE, .tag = status->MPI_TAG,
         .communicator = posted->communicator, .request = posted->request, .round = posted->round, .bytes = bytes);
}

void received_here(call *c, MPI_Comm comm, const MPI_Status *status) {
    TELL(settled, c, status->MPI_SOURCE);
    received(c, &(transfer_record){.communicator = id_of(comm), .request = NONE}, status);
}

void completed(call *c, pending *p, const MPI_Status *status) {
    int is_cancelled = 0;
    if (!p || !p->is_active) return;
    p->is_active = 0;
    if (is_message(p)) {
        PMPI_Test_cancelled(status, &is_cancelled);
        TELL(message_ended, c, p, status);
    }
    switch (is_cancelled ? CANCELLED : p->envelope.kind) {
    case CANCELLED: log_request(p, CANCELLED, c->exit_ns); break;
    case POST_SEND: log_request(p, SEND_DONE, c->exit_ns); break;
    case POST_RECEIVE: received(c, &p->envelope, status); break;
    case POST_COLLECTIVE: log_request(p, COLLECTIVE_DONE, c->exit_ns); break;
    case MEMBERS: label_communicator(p->made, p->envelope.communicator); break;
    case PSEND_INIT: log_request(p, PSEND_DONE, c->exit_ns); break;
    case PRECV_INIT:
        add_received(c, p->envelope.bytes);
        log_request(p, PRECV_DONE, c->exit_ns);
    }
}

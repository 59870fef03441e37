#include "transfers.h"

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

static void log_receive(const call *c, const transfer_record *posted, int source, int tag, int64_t bytes) {
    EMIT(transfer_record, .kind = RECEIVE, .time_ns = c->exit_ns, .peer = source, .tag = tag, .communicator = posted->communicator,
         .request = posted->request, .round = posted->round, .bytes = bytes);
}

static void received(call *c, const transfer_record *posted, const MPI_Status *status) {
    int narrow;
    if (status->MPI_SOURCE == MPI_PROC_NULL) return;
    PMPI_Get_count(status, MPI_BYTE, &narrow);
    MPI_Count bytes = narrow;
    if (narrow < 0) PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    add_received(c, bytes);
    log_receive(c, posted, status->MPI_SOURCE, status->MPI_TAG, bytes);
}

void received_here(call *c, MPI_Comm comm, const MPI_Status *status) {
    TELL(settled, c, status->MPI_SOURCE);
    received(c, &(transfer_record){.communicator = id_of(comm), .request = NONE}, status);
}

void track_exchange(call *c, const MPI_Request *variable, transfer_record out, transfer_record in) {
    if (out.kind != END) {
        c->bytes = out.bytes;
        out.request = next_serial();
        out.time_ns = c->enter_ns;
        add_event(&out);
    }
    pending *p = track(c, variable, in, 0);
    if (!p) return;
    p->is_exchange = 1;
    p->send_serial = out.kind == END ? NONE : out.request;
}

/* MPICH does not fill in the status of such a request. What was posted then says where the message is from, unless that was open. */
static void exchanged(call *c, const pending *p, const MPI_Status *status) {
    const transfer_record *posted = &p->envelope;
    if (p->send_serial != NONE) EMIT(transfer_record, .kind = SEND_DONE, .time_ns = c->exit_ns, .request = p->send_serial);
    if (posted->kind == END) return;
#ifdef MPICH_VERSION
    int is_open = posted->peer == MPI_ANY_SOURCE || posted->tag == MPI_ANY_TAG;
    (void)status;
    log_receive(c, posted, is_open ? NONE : posted->peer, posted->tag, NONE);
#else
    TELL(message_ended, c, p, status);
    received(c, posted, status);
#endif
}

void completed(call *c, pending *p, const MPI_Status *status) {
    int is_cancelled = 0;
    if (!p || !p->is_active) return;
    p->is_active = 0;
    if (p->is_exchange) return exchanged(c, p, status);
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

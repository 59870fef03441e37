/* Logs what a call has sent, received or completed, and gives the call its size for the profile. */
#pragma once
#include "library.h"

#include "../core/calls.h"
#include "../core/log.h"
#include "communicators.h"
#include "requests.h"

#pragma GCC visibility push(hidden)

/* For `track`. */
static inline transfer_record envelope(int kind, int peer, int tag, MPI_Comm comm, int64_t bytes) {
    if (peer == MPI_PROC_NULL) return (transfer_record){.kind = END};
    return (transfer_record){.kind = kind, .peer = peer, .tag = tag, .communicator = id_of(comm), .bytes = bytes};
}

/* For a blocking call. */
void sent_here(call *c, int64_t n, MPI_Datatype type, int peer, int tag, MPI_Comm comm);
void received_here(call *c, MPI_Comm comm, const MPI_Status *status);

/* For the call that makes or starts a collective. */
static inline void collected(call *c, collective_record details) {
    c->bytes = details.bytes_received;
    add_event(&details);
}

/* For a call whose one request both sends and receives. */
void track_exchange(call *c, const MPI_Request *variable, transfer_record out, transfer_record in);

/* The request may be NULL. */
void completed(call *c, pending *p, const MPI_Status *status);

#pragma GCC visibility pop

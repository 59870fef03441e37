/* Wraps the calls that send and receive. */
#include "wrap.h"

#include "steering.h"
#include "transfers.h"

#define SENDING const void *data, COUNT n, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define RECEIVING void *data, COUNT n, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define MESSAGE data, n, type, peer, tag, comm
#define TRACK_SEND(is_persistent) track(c, request, envelope(POST_SEND, peer, tag, comm, size_of(n, type)), is_persistent)
#define SENDS(blocking, immediate) \
    WRAP_SIZED(blocking, (SENDING), (MESSAGE)) { \
        addresses(c, peer, tag); \
        AND_THEN((MESSAGE), sent_here(c, n, type, peer, tag, comm)) \
    } \
    WRAP_SIZED(immediate, (SENDING, MPI_Request *request), (MESSAGE, request)) { \
        addresses(c, peer, tag); \
        AND_THEN((MESSAGE, request), TRACK_SEND(0)) \
    } \
    WRAP_SIZED(blocking##_init, (SENDING, MPI_Request *request), (MESSAGE, request)) { \
        addresses(c, peer, tag); \
        AND_THEN((MESSAGE, request), TRACK_SEND(1)) \
    }

SENDS(Send, Isend)
SENDS(Ssend, Issend)
SENDS(Bsend, Ibsend)
SENDS(Rsend, Irsend)

WRAP_SIZED(Recv, (RECEIVING, MPI_Status *status), (MESSAGE, status)) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    enter(c);
    int result = real(data, n, type, source_for(peer), tag, comm, status);
    if (took_effect(c, result)) received_here(c, comm, status);
    return result;
}

WRAP_SIZED(Irecv, (RECEIVING, MPI_Request *request), (MESSAGE, request)) {
    addresses(c, peer, tag);
    enter(c);
    origin from = {peer, tag, comm};
    if (steering.origin_for_irecv) from = steering.origin_for_irecv(from);
    int result = real(data, n, type, from.source, from.tag, from.comm, request);
    if (took_effect(c, result)) track(c, request, envelope(POST_RECEIVE, peer, tag, comm, 0), 0);
    return result;
}

WRAP_SIZED(Recv_init, (RECEIVING, MPI_Request *request), (MESSAGE, request)) {
    addresses(c, peer, tag);
    enter(c);
    int result = real(MESSAGE, request);
    if (!took_effect(c, result)) return result;
    pending *p = track(c, request, envelope(POST_RECEIVE, peer, tag, comm, 0), 1);
    if (p) TELL(persistent_receive_made, p, data, n, type, comm);
    return result;
}

WRAP_SIZED(Sendrecv,
           (const void *data, COUNT n, MPI_Datatype type, int peer, int tag, void *into, COUNT room, MPI_Datatype into_type,
            int source, int source_tag, MPI_Comm comm, MPI_Status *status),
           (data, n, type, peer, tag, into, room, into_type, source, source_tag, comm, status)) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    addresses(c, source, source_tag);
    enter(c);
    source = source_for(source);
    int result = real(data, n, type, peer, tag, into, room, into_type, source, source_tag, comm, status);
    if (!took_effect(c, result)) return result;
    sent_here(c, n, type, peer, tag, comm);
    received_here(c, comm, status);
    return result;
}

WRAP_SIZED(Sendrecv_replace,
           (void *data, COUNT n, MPI_Datatype type, int peer, int tag, int source, int source_tag, MPI_Comm comm,
            MPI_Status *status),
           (data, n, type, peer, tag, source, source_tag, comm, status)) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    addresses(c, source, source_tag);
    enter(c);
    int result = real(data, n, type, peer, tag, source_for(source), source_tag, comm, status);
    if (!took_effect(c, result)) return result;
    sent_here(c, n, type, peer, tag, comm);
    received_here(c, comm, status);
    return result;
}

#ifdef HAS_CALLS_OF_MPI_4
#define TRACK_EXCHANGE \
    track_exchange(c, request, envelope(POST_SEND, peer, tag, comm, size_of(n, type)), envelope(POST_RECEIVE, source, source_tag, comm, 0))
#define EXCHANGES(name, parameters, arguments) \
    WRAP_SIZED(name, (SPREAD parameters, int source, int source_tag, MPI_Comm comm, MPI_Request *request), \
               (SPREAD arguments, source, source_tag, comm, request)) { \
        addresses(c, peer, tag); \
        addresses(c, source, source_tag); \
        AND_THEN((SPREAD arguments, source_for(source), source_tag, comm, request), TRACK_EXCHANGE) \
    }

EXCHANGES(Isendrecv, (OUT, int peer, int tag, IN), (data, n, type, peer, tag, into, room, into_type))
EXCHANGES(Isendrecv_replace, (void *data, COUNT n, MPI_Datatype type, int peer, int tag), (data, n, type, peer, tag))
#endif

/* These wait until the buffered messages have gone. */
TIMED_SIZED(Buffer_detach, (void *buffer, COUNT *size), (buffer, size))
#ifdef HAS_CALLS_OF_MPI_4_1
TIMED_SIZED(Comm_detach_buffer, (MPI_Comm comm, void *buffer, COUNT *size), (comm, buffer, size))
TIMED_SIZED(Session_detach_buffer, (MPI_Session session, void *buffer, COUNT *size), (session, buffer, size))
#endif

/* The matching probe has logged their message. */
TIMED_SIZED(Mrecv, (void *data, COUNT n, MPI_Datatype type, MPI_Message *message, MPI_Status *status), (data, n, type, message, status))
POSTS_SIZED(Imrecv, (void *data, COUNT n, MPI_Datatype type, MPI_Message *message), (data, n, type, message))

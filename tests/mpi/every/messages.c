/* Every way to send, to receive and to complete. Each message goes around the ring, and has as many bytes as its tag says. */
#include "expect.h"

static char out[256], in[256], attached[4096];
static int tag;

#define SENDING out, tag, MPI_CHAR, next, tag, ring
#define RECEIVING in, sizeof in, MPI_CHAR, MPI_ANY_SOURCE, tag, ring

static void expect_send(const char *name) {
    expect(name, NO, tag, NO);
    expect_message(next, tag, tag);
}

static void expect_receive(const char *name) {
    expect(name, NO, NO, tag);
    assert(in[tag - 1] == before + 1);
}

/* After the barrier it is safe to send in any mode. */
static MPI_Request post_receive(void) {
    MPI_Request request;
    tag++;
    PLAIN_SIZED(Irecv, RECEIVING, &request);
    barrier();
    return request;
}

static void wait_for_receive(MPI_Request request) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_receive("Wait");
}

#define SENDS(blocking, immediate) do { \
    MPI_Request send, receive = post_receive(); \
    SIZED(blocking)(SENDING); \
    expect_send(#blocking); \
    wait_for_receive(receive); \
    receive = post_receive(); \
    SIZED(immediate)(SENDING, &send); \
    expect_send(#immediate); \
    PLAIN(Wait, &send, MPI_STATUS_IGNORE); \
    wait_for_receive(receive); \
    receive = post_receive(); \
    PLAIN_SIZED(blocking##_init, SENDING, &send); \
    MPI_Start(&send); \
    expect_send("Start"); \
    PLAIN(Wait, &send, MPI_STATUS_IGNORE); \
    PLAIN(Request_free, &send); \
    wait_for_receive(receive); \
} while (0)

static void send_buffered(void) {
    tag++;
    SIZED(Bsend)(SENDING);
    expect_send("Bsend");
}

static void receives(void) {
    MPI_Message message;
    MPI_Request request;
    int flag;
    send_buffered();
    PLAIN(Probe, MPI_ANY_SOURCE, tag, ring, MPI_STATUS_IGNORE);
    do MPI_Iprobe(MPI_ANY_SOURCE, tag, ring, &flag, MPI_STATUS_IGNORE); while (!flag);
    expect_plain("Iprobe");
    SIZED(Recv)(RECEIVING, MPI_STATUS_IGNORE);
    expect_receive("Recv");

    /* The matching probe takes the message. */
    send_buffered();
    MPI_Mprobe(MPI_ANY_SOURCE, tag, ring, &message, MPI_STATUS_IGNORE);
    expect("Mprobe", NO, NO, tag);
    PLAIN_SIZED(Mrecv, in, sizeof in, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    send_buffered();
    do MPI_Improbe(MPI_ANY_SOURCE, tag, ring, &flag, &message, MPI_STATUS_IGNORE); while (!flag);
    expect("Improbe", NO, NO, tag);
    PLAIN_SIZED(Imrecv, in, sizeof in, MPI_CHAR, &message, &request);
    PLAIN(Wait, &request, MPI_STATUS_IGNORE);
    assert(in[tag - 1] == before + 1);

    send_buffered();
    PLAIN_SIZED(Recv_init, RECEIVING, &request);
    PLAIN(Startall, 1, &request);
    wait_for_receive(request);
    PLAIN(Request_free, &request);

    PLAIN_SIZED(Irecv, in, sizeof in, MPI_CHAR, MPI_ANY_SOURCE, 999, ring, &request);
    PLAIN(Cancel, &request);
    PLAIN(Wait, &request, MPI_STATUS_IGNORE);
}

/* MPICH does not say how much such a request has received. */
static void wait_for_exchange(MPI_Request request) {
#ifdef MPICH_VERSION
    PLAIN(Wait, &request, MPI_STATUS_IGNORE);
#else
    wait_for_receive(request);
#endif
}

static void exchanges(void) {
    tag++;
    SIZED(Sendrecv)(out, tag, MPI_CHAR, next, tag, RECEIVING, MPI_STATUS_IGNORE);
    expect("Sendrecv", NO, tag, tag);
    expect_message(next, tag, tag);
    tag++;
    SIZED(Sendrecv_replace)(in, tag, MPI_CHAR, next, tag, MPI_ANY_SOURCE, tag, ring, MPI_STATUS_IGNORE);
    expect("Sendrecv_replace", NO, tag, tag);
    expect_message(next, tag, tag);
#ifdef HAS_MPI_4
    MPI_Request request;
    tag++;
    SIZED(Isendrecv)(out, tag, MPI_CHAR, next, tag, in, tag, MPI_CHAR, before, tag, ring, &request);
    expect_send("Isendrecv");
    wait_for_exchange(request);
    tag++;
    for (int i = 0; i < tag; i++) in[i] = out[i];
    SIZED(Isendrecv_replace)(in, tag, MPI_CHAR, next, tag, before, tag, ring, &request);
    expect_send("Isendrecv_replace");
    wait_for_exchange(request);
#endif
    PLAIN_SIZED(Send, out, 1, MPI_CHAR, MPI_PROC_NULL, 0, ring);
    PLAIN_SIZED(Recv, in, 1, MPI_CHAR, MPI_PROC_NULL, 0, ring, MPI_STATUS_IGNORE);
}

/* Repeats a call until it has completed the receive, which is the second of two requests. */
#define COMPLETES(name, ...) do { \
    send_buffered(); \
    PLAIN_SIZED(Irecv, RECEIVING, &requests[1]); \
    while (requests[1] != MPI_REQUEST_NULL) MPI_##name(__VA_ARGS__); \
    expect_receive(#name); \
} while (0)

static void completions(void) {
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int flag, done, places[2];
    COMPLETES(Waitall, 2, requests, statuses);
    COMPLETES(Waitany, 2, requests, places, statuses);
    COMPLETES(Waitsome, 2, requests, &done, places, statuses);
    COMPLETES(Test, &requests[1], &flag, statuses);
    COMPLETES(Testall, 2, requests, &flag, statuses);
    COMPLETES(Testany, 2, requests, places, &flag, statuses);
    COMPLETES(Testsome, 2, requests, &done, places, statuses);
    assert(done == 1 && places[0] == 1 && statuses[0].MPI_SOURCE == before && statuses[0].MPI_TAG == tag);

    send_buffered();
    PLAIN_SIZED(Irecv, RECEIVING, requests);
    do MPI_Request_get_status(requests[0], &flag, statuses); while (!flag);
    expect_plain("Request_get_status");
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
    PLAIN(Request_get_status_all, 2, requests, &flag, statuses);
    PLAIN(Request_get_status_any, 2, requests, places, &flag, statuses);
    assert(flag && places[0] == 0 && statuses[0].MPI_TAG == tag);
    PLAIN(Request_get_status_some, 2, requests, &done, places, statuses);
    assert(done == 1 && places[0] == 0 && statuses[0].MPI_TAG == tag);
#endif
    wait_for_receive(requests[0]);
}

static void make_calls(void) {
    for (int i = 0; i < 256; i++) out[i] = (char)(me + 1);
    MPI_Buffer_attach(attached, sizeof attached);
    SENDS(Send, Isend);
    SENDS(Ssend, Issend);
    SENDS(Bsend, Ibsend);
    SENDS(Rsend, Irsend);
    receives();
    exchanges();
    completions();
    void *buffer;
    count_type bytes;
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
    PLAIN(Buffer_flush);
#endif
    PLAIN_SIZED(Buffer_detach, &buffer, &bytes);
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
    MPI_Session session;
    MPI_Comm_attach_buffer(ring, attached, sizeof attached);
    PLAIN(Comm_flush_buffer, ring);
    PLAIN_SIZED(Comm_detach_buffer, ring, &buffer, &bytes);
    PLAIN(Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_attach_buffer(session, attached, sizeof attached);
    PLAIN(Session_flush_buffer, session);
    PLAIN_SIZED(Session_detach_buffer, session, &buffer, &bytes);
    PLAIN(Session_finalize, &session);
#endif
}

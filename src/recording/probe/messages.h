/* Wraps the calls that send, receive, wait and test. */

#define SENDING const void *data, int n, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define RECEIVING void *data, int n, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define MESSAGE data, n, type, peer, tag, comm
#define TRACK(kind, bytes, is_persistent) track(&c, *request, envelope(kind, 0, peer, tag, comm, bytes), is_persistent)
#define SENDS(blocking, immediate) \
    WRAP(blocking, (SENDING), (MESSAGE), sent_here(&c, n, type, peer, tag, comm)) \
    WRAP(immediate, (SENDING, MPI_Request *request), (MESSAGE, request), TRACK(POST_SEND, size_of(n, type), 0)) \
    WRAP(blocking##_init, (SENDING, MPI_Request *request), (MESSAGE, request), TRACK(POST_SEND, size_of(n, type), 1))
SENDS(Send, Isend)
SENDS(Ssend, Issend)
SENDS(Bsend, Ibsend)
SENDS(Rsend, Irsend)
WRAP(Irecv, (RECEIVING, MPI_Request *request), (MESSAGE, request), TRACK(POST_RECEIVE, 0, 0))
WRAP(Recv_init, (RECEIVING, MPI_Request *request), (MESSAGE, request), TRACK(POST_RECEIVE, 0, 1))
WRAP_FULLY(Recv, (RECEIVING, MPI_Status *status), (MESSAGE, status), 0, OWN_STATUS, received_here(&c, comm, status), )
WRAP_FULLY(Sendrecv,
           (const void *data, int n, MPI_Datatype type, int peer, int tag, void *into, int room, MPI_Datatype into_type,
            int source, int source_tag, MPI_Comm comm, MPI_Status *status),
           (data, n, type, peer, tag, into, room, into_type, source, source_tag, comm, status), 0, OWN_STATUS,
           sent_here(&c, n, type, peer, tag, comm); received_here(&c, comm, status), )
WRAP_FULLY(Sendrecv_replace,
           (void *data, int n, MPI_Datatype type, int peer, int tag, int source, int source_tag, MPI_Comm comm,
            MPI_Status *status),
           (data, n, type, peer, tag, source, source_tag, comm, status), 0, OWN_STATUS,
           sent_here(&c, n, type, peer, tag, comm); received_here(&c, comm, status), )
WRAP(Probe, (int peer, int tag, MPI_Comm comm, MPI_Status *status), (peer, tag, comm, status), )
WRAP_FULLY(Iprobe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Status *status), (peer, tag, comm, flag, status),
           1, , found(&c, *flag), )
/* A matching probe takes the message, and does the waiting for it. */
WRAP_FULLY(Mprobe, (int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
           (peer, tag, comm, message, status), 0, OWN_STATUS, received_here(&c, comm, status), )
WRAP_FULLY(Improbe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
           (peer, tag, comm, flag, message, status), 1, OWN_STATUS, if (found(&c, *flag)) received_here(&c, comm, status), )

WRAP(Start, (MPI_Request *request), (request), started(&c, 1, request))
WRAP(Startall, (int n, MPI_Request requests[]), (n, requests), started(&c, n, requests))
WRAP_FULLY(Request_free, (MPI_Request *request), (request), 0, pending *p = request ? find(*request, 1) : NULL,
           if (p && p->envelope.kind >= PSEND_INIT) emit(event(p, FREE, c.enter_ns, NONE)), free(p))

#define WITH_ONE_STATUS(n) OWN_STATUS; batch b; gather(&b, n, requests, NULL)
#define WITH_STATUSES batch b; gather(&b, n, requests, &statuses)
#define COMPLETES(function, parameters, arguments, is_poll, before, after) \
    WRAP_FULLY(function, parameters, arguments, is_poll, before, after, scatter(&b, requests))
COMPLETES(Wait, (MPI_Request *requests, MPI_Status *status), (requests, status), 0, WITH_ONE_STATUS(1),
          complete(&c, &b, 1, NULL, status))
COMPLETES(Waitall, (int n, MPI_Request requests[], MPI_Status *statuses), (n, requests, statuses), 0, WITH_STATUSES,
          complete(&c, &b, n, NULL, statuses))
COMPLETES(Waitany, (int n, MPI_Request requests[], int *place, MPI_Status *status), (n, requests, place, status), 0,
          WITH_ONE_STATUS(n), complete(&c, &b, 1, place, status))
COMPLETES(Waitsome, (int n, MPI_Request requests[], int *done, int places[], MPI_Status *statuses),
          (n, requests, done, places, statuses), 0, WITH_STATUSES, complete(&c, &b, *done, places, statuses))
COMPLETES(Test, (MPI_Request *requests, int *flag, MPI_Status *status), (requests, flag, status), 1, WITH_ONE_STATUS(1),
          if (found(&c, *flag)) complete(&c, &b, 1, NULL, status))
COMPLETES(Testall, (int n, MPI_Request requests[], int *flag, MPI_Status *statuses), (n, requests, flag, statuses), 1,
          WITH_STATUSES, if (found(&c, *flag)) complete(&c, &b, n, NULL, statuses))
COMPLETES(Testany, (int n, MPI_Request requests[], int *place, int *flag, MPI_Status *status),
          (n, requests, place, flag, status), 1, WITH_ONE_STATUS(n), if (found(&c, *flag)) complete(&c, &b, 1, place, status))
COMPLETES(Testsome, (int n, MPI_Request requests[], int *done, int places[], MPI_Status *statuses),
          (n, requests, done, places, statuses), 1, WITH_STATUSES,
          if (found(&c, *done != 0)) complete(&c, &b, *done, places, statuses))

/* Wraps the collectives. Their bytes are those of the buffers on this rank. */
#include "wrap.h"

#include "transfers.h"

static int64_t sum(const COUNT counts[], int size) {
    int64_t total = 0;
    while (size--) total += counts[size];
    return total;
}

static int64_t size_of_each(const COUNT counts[], const MPI_Datatype types[], int size) {
    int64_t total = 0;
    while (size--) total += size_of(counts[size], types[size]);
    return total;
}

/* Between two groups the counts mean other things, so those calls get no details. */
static int locate(MPI_Comm comm, int *size, int *me) {
    int is_inter = 1;
    PMPI_Comm_test_inter(comm, &is_inter);
    return !is_inter && !PMPI_Comm_size(comm, size) && !PMPI_Comm_rank(comm, me);
}

static collective_record details_of(MPI_Comm comm, int root, int64_t sent, int64_t got) {
    return (collective_record){.kind = COLLECTIVE, .communicator = id_of(comm), .root = root, .bytes_sent = sent, .bytes_received = got};
}

/* A profile does not even build the record. */
static inline void collective(call *c, MPI_Comm comm, int root, int64_t sent, int64_t got) {
    if (process.is_tracing) collected(c, details_of(comm, root, sent, got));
    else c->bytes = got;
}

#ifdef HAS_CALLS_OF_MPI_4
/* Ranks may start these in different orders, so each is logged on a copy of its communicator. */
static void set_up(call *c, const MPI_Request *request, function *immediate, MPI_Comm comm, collective_record details) {
    details.communicator = define_like(comm, (lineage){.parent = details.communicator});
    pending *p = track(c, request, (transfer_record){.kind = POST_COLLECTIVE}, 1);
    if (!p) return;
    p->starts = immediate;
    p->details = details;
}

#define PERSISTS(blocking, immediate, parameters, arguments, root, sent, got) \
    WRAP_SIZED(blocking##_init, (SPREAD parameters, MPI_Info info, MPI_Request *request), (SPREAD arguments, info, request)) { \
        static function started = {.name = "MPI_" #immediate}; \
        AND_THEN((SPREAD arguments, info, request), IF_LOCATED set_up(c, request, &started, comm, details_of(comm, root, sent, got))) \
    }
#else
#define PERSISTS(...)
#endif

#define IF_LOCATED int size; int me; if (locate(comm, &size, &me))
#define DETAILS(root, sent, got) IF_LOCATED collective(c, comm, root, sent, got)
#define POSTED track(c, request, (transfer_record){.kind = POST_COLLECTIVE}, 0)
#define COLLECTS(blocking, immediate, parameters, arguments, root, sent, got) \
    WRAP_SIZED(blocking, parameters, arguments) AND_THEN(arguments, DETAILS(root, sent, got)) \
    WRAP_SIZED(immediate, (SPREAD parameters, MPI_Request *request), (SPREAD arguments, request)) \
        AND_THEN((SPREAD arguments, request), DETAILS(root, sent, got); POSTED) \
    PERSISTS(blocking, immediate, parameters, arguments, root, sent, got)
#define REDUCING const void *data, void *into, COUNT n, MPI_Datatype type, MPI_Op op
#define OWN size_of(n, type)
/* With MPI_IN_PLACE, and off the root, some counts and types may be garbage. */
#define SENT(bytes) (data == MPI_IN_PLACE ? 0 : (bytes))
#define KEPT(bytes) (into == MPI_IN_PLACE ? 0 : (bytes))
#define AT_ROOT(bytes) (me == root ? (bytes) : 0)
#define FROM_ALL size_of((int64_t)room * size, into_type)
#define FROM_EACH size_of(sum(rooms, size), into_type)

#ifndef LARGE_COUNTS
/* It has no count, and so only one form. */
COLLECTS(Barrier, Ibarrier, (MPI_Comm comm), (comm), NONE, 0, 0)
#endif

COLLECTS(Bcast, Ibcast, (void *data, COUNT n, MPI_Datatype type, int root, MPI_Comm comm), (data, n, type, root, comm), root,
         AT_ROOT(OWN), me == root ? 0 : OWN)
COLLECTS(Reduce, Ireduce, (REDUCING, int root, MPI_Comm comm), (data, into, n, type, op, root, comm), root, OWN, AT_ROOT(OWN))
COLLECTS(Allreduce, Iallreduce, (REDUCING, MPI_Comm comm), (data, into, n, type, op, comm), NONE, OWN, OWN)
COLLECTS(Scan, Iscan, (REDUCING, MPI_Comm comm), (data, into, n, type, op, comm), NONE, OWN, OWN)
COLLECTS(Exscan, Iexscan, (REDUCING, MPI_Comm comm), (data, into, n, type, op, comm), NONE, OWN, me ? OWN : 0)
COLLECTS(Reduce_scatter_block, Ireduce_scatter_block, (REDUCING, MPI_Comm comm), (data, into, n, type, op, comm), NONE,
         OWN * size, OWN)
COLLECTS(Reduce_scatter, Ireduce_scatter, (const void *data, void *into, const COUNT counts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm),
         (data, into, counts, type, op, comm), NONE, size_of(sum(counts, size), type), size_of(counts[me], type))
COLLECTS(Gather, Igather, (OUT, IN, int root, MPI_Comm comm), (data, n, type, into, room, into_type, root, comm), root,
         SENT(OWN), AT_ROOT(FROM_ALL))
COLLECTS(Gatherv, Igatherv, (OUT, IN_EACH, int root, MPI_Comm comm),
         (data, n, type, into, rooms, into_places, into_type, root, comm), root, SENT(OWN), AT_ROOT(FROM_EACH))
COLLECTS(Scatter, Iscatter, (OUT, IN, int root, MPI_Comm comm), (data, n, type, into, room, into_type, root, comm), root,
         AT_ROOT(OWN * size), KEPT(size_of(room, into_type)))
COLLECTS(Scatterv, Iscatterv, (OUT_EACH, IN, int root, MPI_Comm comm),
         (data, counts, places, type, into, room, into_type, root, comm), root, AT_ROOT(size_of(sum(counts, size), type)),
         KEPT(size_of(room, into_type)))
COLLECTS(Allgather, Iallgather, (OUT, IN, MPI_Comm comm), (data, n, type, into, room, into_type, comm), NONE,
         size_of(room, into_type), FROM_ALL)
COLLECTS(Allgatherv, Iallgatherv, (OUT, IN_EACH, MPI_Comm comm), (data, n, type, into, rooms, into_places, into_type, comm),
         NONE, size_of(rooms[me], into_type), FROM_EACH)
COLLECTS(Alltoall, Ialltoall, (OUT, IN, MPI_Comm comm), (data, n, type, into, room, into_type, comm), NONE, FROM_ALL, FROM_ALL)
COLLECTS(Alltoallv, Ialltoallv, (OUT_EACH, IN_EACH, MPI_Comm comm),
         (data, counts, places, type, into, rooms, into_places, into_type, comm), NONE,
         data == MPI_IN_PLACE ? FROM_EACH : size_of(sum(counts, size), type), FROM_EACH)
COLLECTS(Alltoallw, Ialltoallw,
         (const void *data, const COUNT counts[], const PLACE places[], const MPI_Datatype types[], void *into,
          const COUNT rooms[], const PLACE into_places[], const MPI_Datatype into_types[], MPI_Comm comm),
         (data, counts, places, types, into, rooms, into_places, into_types, comm), NONE,
         data == MPI_IN_PLACE ? size_of_each(rooms, into_types, size) : size_of_each(counts, types, size),
         size_of_each(rooms, into_types, size))

/* Wraps the calls that make communicators. */
#include "wrap.h"

#include "communicators.h"
#include "requests.h"

#define CREATES(name, parameters, arguments) \
    WRAP(name, (SPREAD parameters, MPI_Comm *made), (SPREAD arguments, made)) \
        AND_THEN((SPREAD arguments, made), define_communicator(*made, 0))

CREATES(Comm_dup, (MPI_Comm comm), (comm))
CREATES(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info), (comm, info))
CREATES(Comm_split, (MPI_Comm comm, int color, int key), (comm, color, key))
CREATES(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info), (comm, type, key, info))
CREATES(Comm_create, (MPI_Comm comm, MPI_Group group), (comm, group))
CREATES(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag), (comm, group, tag))
CREATES(Cart_create, (MPI_Comm comm, int n, const int sizes[], const int wraps[], int reorder), (comm, n, sizes, wraps, reorder))
CREATES(Cart_sub, (MPI_Comm comm, const int kept[]), (comm, kept))
CREATES(Graph_create, (MPI_Comm comm, int n, const int index[], const int edges[], int reorder), (comm, n, index, edges, reorder))
CREATES(Dist_graph_create,
        (MPI_Comm comm, int n, const int sources[], const int degrees[], const int targets[], const int weights[],
         MPI_Info info, int reorder),
        (comm, n, sources, degrees, targets, weights, info, reorder))
CREATES(Dist_graph_create_adjacent,
        (MPI_Comm comm, int ins, const int sources[], const int in_weights[], int outs, const int targets[],
         const int out_weights[], MPI_Info info, int reorder),
        (comm, ins, sources, in_weights, outs, targets, out_weights, info, reorder))
CREATES(Intercomm_create, (MPI_Comm comm, int leader, MPI_Comm bridge, int remote_leader, int tag),
        (comm, leader, bridge, remote_leader, tag))
CREATES(Intercomm_merge, (MPI_Comm comm, int high), (comm, high))

/* The copy takes its place in the order now, and its id only when it may be used. */
static void copying(call *c, MPI_Comm comm, MPI_Comm copy, const MPI_Request *request) {
    if (!process.is_tracing) return;
    pending *p = track(c, request, (transfer_record){.kind = MEMBERS, .communicator = define_like(comm, 0)}, 0);
    if (p) p->made = copy;
}

WRAP(Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request), (comm, made, request))
    AND_THEN((comm, made, request), copying(c, comm, *made, request))

#if MPI_VERSION >= 4
WRAP(Comm_idup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request), (comm, info, made, request))
    AND_THEN((comm, info, made, request), copying(c, comm, *made, request))
CREATES(Comm_create_from_group, (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler),
        (group, tag, info, handler))
#endif

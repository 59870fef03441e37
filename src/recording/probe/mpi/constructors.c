/* Wraps the calls that make communicators. */
#include "wrap.h"

#include "communicators.h"
#include "requests.h"

#define CREATES_FROM(from, name, parameters, arguments) \
    WRAP(name, (SPREAD parameters, MPI_Comm *made), (SPREAD arguments, made)) \
        AND_THEN((SPREAD arguments, made), define_communicator(*made, from))
#define CREATES(name, parameters, arguments) CREATES_FROM(child_of(comm, 0), name, parameters, arguments)

static lineage child_of(MPI_Comm parent, int64_t tag) { return (lineage){.parent = id_of(parent), .tag = tag}; }

CREATES(Comm_dup, (MPI_Comm comm), (comm))
CREATES(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info), (comm, info))
CREATES(Comm_split, (MPI_Comm comm, int color, int key), (comm, color, key))
CREATES(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info), (comm, type, key, info))
CREATES(Comm_create, (MPI_Comm comm, MPI_Group group), (comm, group))
CREATES_FROM(child_of(comm, tag), Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag), (comm, group, tag))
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
    pending *p = track(c, request, (transfer_record){.kind = MEMBERS, .communicator = define_like(comm, child_of(comm, 0))}, 0);
    if (p) p->made = copy;
}

WRAP(Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request), (comm, made, request))
    AND_THEN((comm, made, request), copying(c, comm, *made, request))

#ifdef HAS_CALLS_OF_MPI_4
WRAP(Comm_idup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request), (comm, info, made, request))
    AND_THEN((comm, info, made, request), copying(c, comm, *made, request))

static lineage named(const char *tag) { return (lineage){.parent = NONE, .tag = (int64_t)hash_of_text(tag)}; }

CREATES_FROM(named(tag), Comm_create_from_group, (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler),
             (group, tag, info, handler))
CREATES_FROM(named(tag), Intercomm_create_from_groups,
             (MPI_Group group, int leader, MPI_Group remote, int remote_leader, const char *tag, MPI_Info info, MPI_Errhandler handler),
             (group, leader, remote, remote_leader, tag, info, handler))
#endif

/* These wait for another job. */
TIMED(Comm_spawn, (const char *command, char *words[], int n, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made, int errors[]),
      (command, words, n, info, root, comm, made, errors))
TIMED(Comm_spawn_multiple,
      (int n, char *commands[], char **words[], const int sizes[], const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm *made,
       int errors[]),
      (n, commands, words, sizes, infos, root, comm, made, errors))
TIMED(Comm_accept, (const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made), (port, info, root, comm, made))
TIMED(Comm_connect, (const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made), (port, info, root, comm, made))
TIMED(Comm_join, (int socket, MPI_Comm *made), (socket, made))
TIMED(Comm_disconnect, (MPI_Comm *comm), (comm))

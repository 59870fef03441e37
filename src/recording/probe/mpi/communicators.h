/* Numbers the communicators of a rank. The reader knows one by its members, by what it was made from, and by the order
 * of creation. */
#pragma once
#include "library.h"

#pragma GCC visibility push(hidden)

/* Communicators of one lineage are made in the same order on all their members. */
typedef struct {
    /* An id, or NONE. */
    int parent;
    /* What tells it from others that threads make from that parent at the same time. */
    int64_t tag;
    /* The probe missed the call that made it. */
    int is_late;
} lineage;

/* Whenever MPI starts. The function gives a new group of all ranks. */
void open_communicators(MPI_Group (*world_group)(void));
/* Gives the id of a new communicator that has the members of this one. */
int define_like(MPI_Comm comm, lineage from);
void label_communicator(MPI_Comm comm, int id);
int define_communicator(MPI_Comm comm, lineage from);
/* NONE in a profile, and for an inter-communicator. */
int id_of(MPI_Comm comm);

#pragma GCC visibility pop

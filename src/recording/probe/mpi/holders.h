/* Follows what keeps MPI running: the world from MPI_Init to MPI_Finalize, and each session. */
#pragma once
#include "library.h"

#pragma GCC visibility push(hidden)

/* A session, or the world if that is NULL. */
typedef struct {
    const void *session;
} holder;

#define WORLD ((holder){NULL})

int holder_count(void);
/* Once it has started. */
void add_holder(holder added);
/* Before it ends. */
void remove_holder(holder removed);
/* A new group of all ranks. There must be a holder. */
MPI_Group group_of_all(void);
/* Gives the client a communicator of one of the holders, if there is one and it has none. */
void lend_communicator(void);

#pragma GCC visibility pop

/* Numbers the communicators of a rank. The reader knows one by its members and by the order of creation. */
#pragma once
#include "library.h"

#pragma GCC visibility push(hidden)

/* Once, after MPI_Init. */
void open_communicators(void);
/* Gives the id of a new communicator that has the members of this one. */
int define_like(MPI_Comm comm, int is_late);
void label_communicator(MPI_Comm comm, int id);
int define_communicator(MPI_Comm comm, int is_late);
/* NONE in a profile, and for an inter-communicator. */
int id_of(MPI_Comm comm);

#pragma GCC visibility pop

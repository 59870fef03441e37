/* Wraps the calls that have counts once more, in the forms that MPI 4 has for large ones. mpi4py uses only those. */
#define LARGE_COUNTS
#include "wrap.h"

#if MPI_VERSION >= 4
#include "collectives.c"
#include "files.c"
#include "messages.c"
#include "neighbours.c"
#include "windows.c"
#endif

/* Wraps the collectives among neighbours. */
#include "wrap.h"

#include "requests.h"

#ifdef HAS_CALLS_OF_MPI_4
#define PERSISTS_WITH_NEIGHBOURS(name, parameters, arguments) \
    TIMED_SIZED(name, (SPREAD parameters, MPI_Info info, MPI_Request *request), (SPREAD arguments, info, request))
#else
#define PERSISTS_WITH_NEIGHBOURS(...)
#endif

#define WITH_NEIGHBOURS(name, parameters, arguments) \
    TIMED_SIZED(Neighbor_##name, parameters, arguments) \
    POSTS_SIZED(Ineighbor_##name, parameters, arguments) \
    PERSISTS_WITH_NEIGHBOURS(Neighbor_##name##_init, parameters, arguments)

WITH_NEIGHBOURS(allgather, (OUT, IN, MPI_Comm comm), (data, n, type, into, room, into_type, comm))
WITH_NEIGHBOURS(alltoall, (OUT, IN, MPI_Comm comm), (data, n, type, into, room, into_type, comm))
WITH_NEIGHBOURS(allgatherv, (OUT, IN_EACH, MPI_Comm comm), (data, n, type, into, rooms, into_places, into_type, comm))
WITH_NEIGHBOURS(alltoallv, (OUT_EACH, IN_EACH, MPI_Comm comm), (data, counts, places, type, into, rooms, into_places, into_type, comm))
WITH_NEIGHBOURS(alltoallw,
                (const void *data, const COUNT counts[], const MPI_Aint places[], const MPI_Datatype types[], void *into,
                 const COUNT rooms[], const MPI_Aint into_places[], const MPI_Datatype into_types[], MPI_Comm comm),
                (data, counts, places, types, into, rooms, into_places, into_types, comm))

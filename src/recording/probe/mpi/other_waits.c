/* Wraps the calls for neighbours, windows and files that can wait. Only their times are logged, which keeps MPI's
 * spinning out of the bursts and their counters. */
#include "wrap.h"

#define TIMED(name, parameters, arguments) WRAP(name, parameters, arguments) AND_THEN(arguments, )
#define TIMED_SIZED(name, parameters, arguments) WRAP_SIZED(name, parameters, arguments) AND_THEN(arguments, )

TIMED_SIZED(Neighbor_allgather, (OUT, IN, MPI_Comm comm), (data, n, type, into, room, into_type, comm))
TIMED_SIZED(Neighbor_alltoall, (OUT, IN, MPI_Comm comm), (data, n, type, into, room, into_type, comm))
TIMED_SIZED(Neighbor_allgatherv, (OUT, IN_EACH, MPI_Comm comm), (data, n, type, into, rooms, into_places, into_type, comm))
TIMED_SIZED(Neighbor_alltoallv, (OUT_EACH, IN_EACH, MPI_Comm comm),
            (data, counts, places, type, into, rooms, into_places, into_type, comm))
TIMED_SIZED(Neighbor_alltoallw,
            (const void *data, const COUNT counts[], const MPI_Aint places[], const MPI_Datatype types[], void *into,
             const COUNT rooms[], const MPI_Aint into_places[], const MPI_Datatype into_types[], MPI_Comm comm),
            (data, counts, places, types, into, rooms, into_places, into_types, comm))

#define NEW_WINDOW MPI_Aint size, PLACE unit, MPI_Info info, MPI_Comm comm
TIMED_SIZED(Win_create, (void *base, NEW_WINDOW, MPI_Win *made), (base, size, unit, info, comm, made))
TIMED_SIZED(Win_allocate, (NEW_WINDOW, void *base, MPI_Win *made), (size, unit, info, comm, base, made))
TIMED_SIZED(Win_allocate_shared, (NEW_WINDOW, void *base, MPI_Win *made), (size, unit, info, comm, base, made))

#define ACCESSES(name, buffer) \
    TIMED_SIZED(name, (MPI_File file, buffer data, COUNT n, MPI_Datatype type, MPI_Status *status), (file, data, n, type, status))
#define ACCESSES_AT(name, buffer) \
    TIMED_SIZED(name, (MPI_File file, MPI_Offset at, buffer data, COUNT n, MPI_Datatype type, MPI_Status *status), \
                (file, at, data, n, type, status))
ACCESSES(File_read, void *)
ACCESSES(File_read_all, void *)
ACCESSES(File_read_shared, void *)
ACCESSES(File_read_ordered, void *)
ACCESSES_AT(File_read_at, void *)
ACCESSES_AT(File_read_at_all, void *)
ACCESSES(File_write, const void *)
ACCESSES(File_write_all, const void *)
ACCESSES(File_write_shared, const void *)
ACCESSES(File_write_ordered, const void *)
ACCESSES_AT(File_write_at, const void *)
ACCESSES_AT(File_write_at_all, const void *)

/* These have no count, and so only one form. */
#ifndef LARGE_COUNTS
TIMED(Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *made), (info, comm, made))
TIMED(Win_free, (MPI_Win *window), (window))
TIMED(Win_fence, (int promise, MPI_Win window), (promise, window))
TIMED(Win_start, (MPI_Group group, int promise, MPI_Win window), (group, promise, window))
TIMED(Win_complete, (MPI_Win window), (window))
TIMED(Win_wait, (MPI_Win window), (window))
TIMED(Win_lock, (int kind, int peer, int promise, MPI_Win window), (kind, peer, promise, window))
TIMED(Win_lock_all, (int promise, MPI_Win window), (promise, window))
TIMED(Win_unlock, (int peer, MPI_Win window), (peer, window))
TIMED(Win_unlock_all, (MPI_Win window), (window))
TIMED(Win_flush, (int peer, MPI_Win window), (peer, window))
TIMED(Win_flush_all, (MPI_Win window), (window))
TIMED(Win_flush_local, (int peer, MPI_Win window), (peer, window))
TIMED(Win_flush_local_all, (MPI_Win window), (window))

TIMED(File_open, (MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *made), (comm, name, mode, info, made))
TIMED(File_close, (MPI_File *file), (file))
TIMED(File_sync, (MPI_File file), (file))
TIMED(File_set_size, (MPI_File file, MPI_Offset size), (file, size))
TIMED(File_set_view, (MPI_File file, MPI_Offset at, MPI_Datatype unit, MPI_Datatype layout, const char *format, MPI_Info info),
      (file, at, unit, layout, format, info))
#endif

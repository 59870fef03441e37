/* Wraps the calls for one-sided communication. */
#include "wrap.h"

#include "steering.h"

#define NEW_WINDOW MPI_Aint size, PLACE unit, MPI_Info info, MPI_Comm comm
TIMED_SIZED(Win_create, (void *base, NEW_WINDOW, MPI_Win *made), (base, size, unit, info, comm, made))
TIMED_SIZED(Win_allocate, (NEW_WINDOW, void *base, MPI_Win *made), (size, unit, info, comm, base, made))
TIMED_SIZED(Win_allocate_shared, (NEW_WINDOW, void *base, MPI_Win *made), (size, unit, info, comm, base, made))

#define TARGET int peer, MPI_Aint at, COUNT there, MPI_Datatype type_there
#define TO_TARGET peer, at, there, type_there
#define ACCESSES_WINDOW(name, with_request, parameters, arguments) \
    TIMED_SIZED(name, (SPREAD parameters, MPI_Win window), (SPREAD arguments, window)) \
    POSTS_SIZED(with_request, (SPREAD parameters, MPI_Win window), (SPREAD arguments, window))
ACCESSES_WINDOW(Put, Rput, (OUT, TARGET), (data, n, type, TO_TARGET))
ACCESSES_WINDOW(Get, Rget, (IN, TARGET), (into, room, into_type, TO_TARGET))
ACCESSES_WINDOW(Accumulate, Raccumulate, (OUT, TARGET, MPI_Op op), (data, n, type, TO_TARGET, op))
ACCESSES_WINDOW(Get_accumulate, Rget_accumulate, (OUT, IN, TARGET, MPI_Op op), (data, n, type, into, room, into_type, TO_TARGET, op))

/* These have no count, and so only one form. */
#ifndef LARGE_COUNTS
TIMED(Fetch_and_op, (const void *data, void *into, MPI_Datatype type, int peer, MPI_Aint at, MPI_Op op, MPI_Win window),
      (data, into, type, peer, at, op, window))
TIMED(Compare_and_swap, (const void *data, const void *expected, void *into, MPI_Datatype type, int peer, MPI_Aint at, MPI_Win window),
      (data, expected, into, type, peer, at, window))

TIMED(Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *made), (info, comm, made))
TIMED(Win_free, (MPI_Win *window), (window))
TIMED(Win_fence, (int promise, MPI_Win window), (promise, window))
TIMED(Win_post, (MPI_Group group, int promise, MPI_Win window), (group, promise, window))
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

WRAP(Win_test, (MPI_Win window, int *flag), (window, flag)) {
    int result = steering.test_window ? steering.test_window(c, window, flag) : real(window, flag);
    (void)FINDS(c, result, *flag);
    return result;
}

/* A rank calls it over and over while it waits for a value in its window. How often is a race, which no replay can repeat. */
WRAP(Win_sync, (MPI_Win window), (window)) {
    int result = real(window);
    returned(c);
    if (result == MPI_SUCCESS) count_as_polling(c);
    else found(c, 1);
    return result;
}
#endif

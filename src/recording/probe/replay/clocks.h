/* Logs and replays what the program's own code reads from the clocks. It is built in only for --replay-clocks.
 *
 * MPI reads them too, as often as it happens to wait. So its libraries, what is loaded from MPI_Init on, tasks,
 * and the threads that call neither MPI nor OpenMP get the true time.
 */
#pragma once
#include "../core/base.h"

#pragma GCC visibility push(hidden)

/* The checks of their steps. Each of the system's clocks has one, from SYSTEM_CLOCK on. */
enum { WTIME = 8, TIME = 10, TIME_OF_DAY = 12, SYSTEM_CLOCK = 14 };

/* What the program is to see for a true reading. */
int64_t as_logged(const char *name, uint64_t check, uintptr_t caller, int64_t value);

#pragma GCC visibility pop

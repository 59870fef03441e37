/* Stands before the C library's ways to sleep. A thread that sleeps between two polls is waiting, as it is inside them. */
#pragma once
#include "base.h"

#include <time.h>

#pragma GCC visibility push(hidden)

/* The probe's clock_nanosleep. A client may define that name itself, and then calls this. */
int sleep_by_clock(clockid_t clock, int flags, const struct timespec *time, struct timespec *rest);

#pragma GCC visibility pop

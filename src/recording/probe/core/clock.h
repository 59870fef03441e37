/* The true time, also where a client replays the clocks. */
#pragma once
#include "base.h"

#include <time.h>

#pragma GCC visibility push(hidden)

#define NS_PER_SECOND INT64_C(1000000000)
#define NS_PER_MICROSECOND INT64_C(1000)

static inline int64_t ns_of(struct timespec time) { return time.tv_sec * NS_PER_SECOND + time.tv_nsec; }
static inline struct timespec timespec_of(int64_t ns) { return (struct timespec){ns / NS_PER_SECOND, ns % NS_PER_SECOND}; }

int64_t clock_ns(clockid_t clock);
static inline int64_t now_ns(void) { return clock_ns(CLOCK_MONOTONIC); }

#pragma GCC visibility pop

/* Sets up each thread that makes a call, and finds how much of the process's work those threads did. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

/* Once, before any thread starts. Says whether it has worked. */
int prepare_threads(void);
/* Gives this thread its number, and in a trace its log and its counters. */
void start_thread(void);
/* How many have made a call. */
int thread_count(void);
void note_call_times(int64_t enter_ns, int64_t exit_ns);
/* Logs the processor time since the start: that of the process, and that of the threads that have counters. A runtime spins
 * while it waits, so what such a thread used beyond its time between calls is in neither. */
void define_cpu_time(void);

#pragma GCC visibility pop

/* Knows the system's threads, gives each its lane and its counters, and finds how much of the process's work they did. */
#pragma once
#include "base.h"
#include "lanes.h"

#pragma GCC visibility push(hidden)

/* Whether threads can be followed in this process. */
int can_follow_threads(void);
/* On a new thread, before it runs this code. One of a runtime has no lane. Its burst begins if the recording has. */
void enrol_thread(lane *own, uintptr_t code);
/* The lane whose children this thread's are, or NULL. */
lane *lane_as_creator(void);
int is_thread_of_runtime(void);

/* Starts to record this thread as the first, and then all that the program has created so far. */
void start_first_thread(void);
void start_earlier_threads(void);
/* For a thread that makes a call and has no lane yet. */
void start_thread(void);
/* For a runtime's thread that is about to run the program's code there. Says whether it can be recorded. */
int move_to_lane(lane *own);
/* Time in which a thread has worked before the recording began. */
void note_early_work(int64_t ns);

/* Since the recording began. */
int64_t cpu_time_of_created_threads(void);
/* How often the breakpoints of all threads have been hit. */
int64_t hits_of_all_threads(void);

/* When the work ends: logs the ends of the bursts that are still open, and the processor time of the threads that were not
 * recorded. The threads go on. */
void end_threads(int64_t time_ns);

#pragma GCC visibility pop

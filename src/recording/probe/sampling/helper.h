/* A thread that empties the rings of threads that stay away from the probe for long.
 *
 * The C library does not know of it. With a second thread that it knew, `malloc`, `stdio` and C++'s shared pointers would take
 * their slower ways, and a serial program's times and counts would change. So what runs on it may call nothing but `system_call`. */
#pragma once
#include "../core/base.h"

#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)

/* The C library's own `syscall`, before which a preloaded library could stand. */
extern long (*system_call)(long number, ...);

/* From now on it calls this function whenever a watched ring has filled by another half. Says whether it runs. */
int start_helper(void (*empty_rings)(void));
/* Until the event's file is closed. */
int watch_ring_of(int file);

/* The C library's locks do nothing while it knows of one thread only. */
typedef struct {
    char is_taken;
    /* Those that its holder had blocked before. */
    uint64_t blocked_signals;
} spinlock;

/* Signals wait until it is released. A handler that calls `exit`, or a thread's cancellation, would otherwise want it again. */
void take(spinlock *lock);
void release(spinlock *lock);

#pragma GCC visibility pop

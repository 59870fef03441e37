/* A child begins with cold caches, which would be much of a short burst. So it runs such a burst several times, each time from
 * the same state. */
#pragma once
#include "../core/base.h"

#include <ucontext.h>

#pragma GCC visibility push(hidden)

/* Room for the state. NULL without memory. The child fills it with `getcontext`. */
ucontext_t *prepare_rewinding(void);
/* After that `getcontext`. Says whether it has worked. */
int save_memory(void);
/* The child goes on from that `getcontext`, with its private memory as it was saved. */
__attribute__((noreturn)) void rewind_child(void);

#pragma GCC visibility pop

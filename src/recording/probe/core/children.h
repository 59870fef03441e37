/* Finds how much work the process has left to others that it has started. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

/* Of those that it has waited for, and of those that are still there. The kernel keeps nothing of one whose end is ignored. */
int64_t cpu_time_of_children(void);

#pragma GCC visibility pop

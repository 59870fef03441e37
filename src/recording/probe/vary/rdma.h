/* A network card may write to pages that a fork has just made the child's, and the rank then loses messages. */
#pragma once
#include "../core/base.h"

#pragma GCC visibility push(hidden)

/* Whether the process has such a card open, and nothing vouches that a fork is safe. */
int is_fork_unsafe(void);

#pragma GCC visibility pop

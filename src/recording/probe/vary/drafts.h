/* Writes a rank's files for `bottlenecks` under another name first, so that it never sees half of one. */
#pragma once
#include "../core/base.h"

#include <stdio.h>

#include "../core/files.h"

#pragma GCC visibility push(hidden)

path path_of_rank(const char *ending);
FILE *start_draft(void);
/* Closes the draft and makes it RANK.ending. Says whether that is there. */
int publish(FILE *draft, const char *ending);

#pragma GCC visibility pop

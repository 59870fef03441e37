/* Finds a function by its name. The loader knows only exported ones, so the files' symbol tables are read. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

/* Gives a fault. The executable's own function comes first, then an exported one, then any other. */
int find_function(const char *name, unsigned long long *address);

#pragma GCC visibility pop

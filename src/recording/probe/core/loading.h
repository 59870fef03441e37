/* Sets the probe up in a process that it has been loaded into. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

/* Only the first call does anything. */
void load_probe(void);
/* Starts the program again without the probe. It returns only if that fails. */
void restart_alone(void);

#pragma GCC visibility pop

/* Finds which counters fit together on this rank. Only adding, starting and reading a set proves it. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

/* Logs the sets. Each counter goes into the first set that can take it. */
void choose_sets(void);

#pragma GCC visibility pop

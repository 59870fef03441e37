/* Reads how one of PAPI's presets is derived from the processor's events. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

/* Gives each event its factor, and says whether the preset is such a sum with whole factors. */
int find_weights(const char *derivation, const char *postfix, int count, int64_t weights[]);

#pragma GCC visibility pop

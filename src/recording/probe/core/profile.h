/* Sums the calls of each function and size in a cell of the rank's file.
 *
 * Most programs make all calls on their first thread. That has cells of its own, so that it takes no lock. */
#pragma once
#include "base.h"
#include "calls.h"

#pragma GCC visibility push(hidden)

void add_call_to_profile(const call *c);

#pragma GCC visibility pop

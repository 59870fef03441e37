/* Finds which counters fit together on this rank. Only adding, starting and reading a set proves it. */
#pragma once
#include "base.h"
#include "meter.h"

#pragma GCC visibility push(hidden)

/* The first of the sets, which this run counts. */
extern counter_set counted_set;

/* Logs the sets. Each counter goes into the first that can take it. It does not return if a wanted one cannot be counted. */
void choose_sets(void);
void define_fault(int counter_place, outcome_of_opening outcome);

#pragma GCC visibility pop

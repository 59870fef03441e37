/* Counts, through PAPI, what is not an event of the thread's processor. */
#pragma once
#include "base.h"
#include "settings.h"

#pragma GCC visibility push(hidden)

/* Each of PAPI's components needs a set of its own. */
typedef struct {
    int component, handle, count;
    /* Of each member, among the values that `read_papi` gives. */
    int places[MAX_SET];
} papi_set;

typedef struct {
    int count;
    papi_set sets[MAX_SET];
} papi_sets;

outcome_of_opening add_to_papi(papi_sets *all, const counter *wanted, int place);
outcome_of_opening start_papi_sets(const papi_sets *all);
void read_papi(const papi_sets *all, int64_t values[]);
void close_papi(papi_sets *all);
/* For a thread that has used PAPI, when it ends. */
void leave_papi(void);

#pragma GCC visibility pop

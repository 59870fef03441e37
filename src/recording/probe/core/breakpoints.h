/* Counts the calls of functions. `record` finds them in the files that the ranks have loaded, and says where they lie. */
#pragma once
#include "base.h"
#include "perf_group.h"

#pragma GCC visibility push(hidden)

/* Waits for the answer of `record`, and gives each such counter in the settings its fault, if it has one. */
void look_up_functions(void);
/* A breakpoint for each copy of the counter's function. Gives how many, or NONE if its calls cannot be known in this process.
 * Those of a library that is not loaded lie where no call comes, and so keep their slots. */
int breakpoints_of(const counter *c, term terms[MAX_TERMS]);
/* Changes when a library is loaded or unloaded. It is always 0 if no function lies in one. */
uint64_t state_of_libraries(void);

/* Since the group has started. Any thread may ask. */
int64_t hits_in(const perf_group *group);

/* A hit takes microseconds. A thread may have a few at its start and a few more as time passes, before its times are spoilt. */
typedef struct {
    int64_t start_ns, grants;
    int is_spent;
} allowance;

/* Once the group has started. */
allowance first_allowance(const perf_group *group);
/* Marks the run as slowed if the allowance is spent. In the run that is to give the times, the kernel has then stopped the hits. */
void renew_allowance(allowance *own, const perf_group *group, const perf_reading *reading, int64_t time_ns);

#pragma GCC visibility pop

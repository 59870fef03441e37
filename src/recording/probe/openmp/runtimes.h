/* Finds the function of the OpenMP runtime that a call would have reached without the probe.
 *
 * A process can have several runtimes, as when each of Python's packages brings its own. So the answer depends on who asks. */
#pragma once
#include "../core/base.h"

#pragma GCC visibility push(hidden)

/* `name` is one that REAL_FOR has listed. */
void *function_of_runtime(const char *const *name, uintptr_t code);

/* The function for the code at that address. The linker lists all names, so that they can be looked up at once. */
#define REAL_FOR(symbol, code) ({ \
    __attribute__((used, section("burstlake_openmp"))) static const char *listed_name = #symbol; \
    (__typeof__(&symbol))function_of_runtime(&listed_name, (uintptr_t)(code)); \
})

#pragma GCC visibility pop

int omp_get_thread_num(void);
int omp_get_num_threads(void);

/* Finds what a call would have reached without the probe: another tool's wrapper, or else MPI's own function. */
#pragma once
#include "../core/base.h"

#pragma GCC visibility push(hidden)

/* With the address from which the program starts MPI, before any LAYER. */
void note_starter(uintptr_t caller);
void *find_layer(const char *name, const char *profiled_name);

#define LAYER(name) ({ \
    static void *address; \
    if (!address) address = find_layer("MPI_" #name, "PMPI_" #name); \
    (__typeof__(&MPI_##name))address; \
})

#pragma GCC visibility pop

/* This process's mappings, and how much memory is left for a copy of them. */
#pragma once
#include "../core/base.h"

#include <stdio.h>

#pragma GCC visibility push(hidden)

typedef struct {
    uintptr_t start, end;
    char access[5];
    int64_t resident_kib, anonymous_kib, huge_kib;
} mapping;

static inline int is_writable(const mapping *m) { return m->access[1] == 'w'; }
static inline int is_shared(const mapping *m) { return m->access[3] == 's'; }

typedef struct {
    mapping *all;
    size_t count;
} mapping_list;

extern mapping_list mappings;

#define FOR_EACH_MAPPING(m) for (const mapping *m = mappings.all; m < mappings.all + mappings.count; m++)

/* Fills `mappings`, and writes a line for each. Says whether it got all. */
int list_mappings(FILE *out);
/* Makes every shared mapping read-only, but those that begin at these addresses. It allocates nothing. Says whether it has
 * worked. */
int protect_shared_memory(const void *const spared[2]);
int64_t bytes_of_copy(void);
/* The least of what the node has and what the limits of the job's control groups leave. Below 0 if unknown. */
int64_t free_bytes(void);

#pragma GCC visibility pop

/* A parallel region, whichever runtime has it. The runtime is given a function of the probe's, which calls the program's:
 *
 *     begin_region(&team, ...);
 *         on each thread: begin_member(&own, &team, ...); the program's function; end_member(&own);
 *     end_region(&team);
 */
#pragma once
#include "../core/base.h"
#include "frames.h"

#pragma GCC visibility push(hidden)

typedef struct {
    frame in_region;
    /* When a worker began a region that came before the recording. */
    int64_t early_start_ns;
} member;

void begin_region(region *team, uintptr_t code, uintptr_t caller, uint64_t first_loop);
void end_region(const region *team);
void begin_member(member *own, region *team, int number, int size);
void end_member(const member *own);

#pragma GCC visibility pop

#include "frames.h"

#include "../core/lanes.h"
#include "../core/modules.h"
#include "steering.h"

THREAD_LOCAL openmp_thread in_openmp;
openmp_steering team_steering;

static void make_innermost(frame *own) {
    in_openmp.innermost = own;
    this_thread.is_adrift = own && (own->is_in_task || !own->identity);
}

void push_frame(frame *own) {
    own->outer = in_openmp.innermost;
    make_innermost(own);
}

void pop_frame(const frame *own) { make_innermost(own->outer); }

uintptr_t code_of_caller(uintptr_t caller) {
    const frame *own = in_openmp.innermost;
    return own && is_in_probe(caller) ? own->code : caller;
}

static uint64_t next_in_chunk(loop *free) { return free->identity_of_chunk ? mix(free->identity_of_chunk, ++free->parts) | 1 : 0; }

uint64_t identity_of_child(void) {
    frame *own = in_openmp.innermost;
    if (!team_steering.meets) return 0;
    if (!own) return mix(this_thread.lane->identity, ++this_thread.lane->offspring) | 1;
    if (own->current.is_free) return next_in_chunk(&own->current);
    return own->identity ? mix(own->identity, ++own->offspring) | 1 : 0;
}

uint64_t next_piece(void) {
    frame *own = in_openmp.innermost;
    if (own && own->current.identity_of_chunk) return next_in_chunk(&own->current);
    if (!own || !own->is_in_task || !own->identity) return 0;
    return mix(~own->identity, ++own->bursts) | 1;
}

/* The macros that define a wrapper. */
#pragma once
#include "library.h"

#include "../core/calls.h"
#include "../core/modules.h"
#include "../core/ownership.h"

/* Takes the time after the real call, and says whether that has done its work. A message that was too long has still arrived. */
static inline int took_effect(call *c, int result) {
    returned(c);
    return result == MPI_SUCCESS || is_of_class(result, MPI_ERR_TRUNCATE) || is_of_class(result, MPI_ERR_IN_STATUS);
}

/* The same for a poll: whether it has found something. One that returns an error is logged like any other call. */
#define FINDS(c, result, has_found) (took_effect(c, result) ? found(c, result != MPI_SUCCESS || (has_found)) : !found(c, 1))

/* Whether a call of a PMPI form from here is the program's: Fortran's bindings make those, and wrappers that stand
 * before the probe's. After a tail call, the address is that of their caller. */
static inline int calls_for_program(uintptr_t address) {
    const module *m = module_at(address);
    if (!m) return 0;
    if (m->is_binding || m->position == 0) return 1;
    /* MPI_T loads Open MPI's plugins before MPI starts. */
    return is_of_program(m) && !is_named(m->file, "mca_") && !is_named(m->file, "libmca_");
}

/* Defines MPI_symbol and PMPI_symbol. The block after it is the body of both, and has the call `c` and the function
 * `real`. Fortran's bindings call the PMPI form. So does MPI itself for its files, and a tool's wrapper that ours has called,
 * and those are not the program's calls. */
#define WRAP_AS(symbol, label, parameters, arguments) \
    int MPI_##symbol parameters; \
    int PMPI_##symbol parameters; \
    static inline int on_##symbol(call *c, __typeof__(&PMPI_##symbol) real, SPREAD parameters); \
    static int watch_##symbol parameters { \
        static function called = {.name = "MPI_" #label}; \
        call c; \
        begin_call(&c, &called); \
        int result = on_##symbol(&c, AS_CALLED(symbol), SPREAD arguments); \
        end_call(&c); \
        return result; \
    } \
    int MPI_##symbol parameters { return is_watching() ? watch_##symbol arguments : LAYER(symbol) arguments; } \
    int PMPI_##symbol parameters { \
        if (!is_watching() || !calls_for_program(CALLER)) return REAL(symbol) arguments; \
        is_below_layers = 1; \
        int result = watch_##symbol arguments; \
        is_below_layers = 0; \
        return result; \
    } \
    static inline int on_##symbol(call *c, __typeof__(&PMPI_##symbol) real, SPREAD parameters)
#define WRAP(symbol, parameters, arguments) WRAP_AS(symbol, symbol, parameters, arguments)

/* MPI 4 has many calls again with large counts, which large_counts.c wraps. Both forms are logged under the plain name. */
#ifdef LARGE_COUNTS
#define COUNT MPI_Count
#define PLACE MPI_Aint
#define SIZED(name) name##_c
#else
#define COUNT int
#define PLACE int
#define SIZED(name) name
#endif
#define WRAP_EXPANDED(...) WRAP_AS(__VA_ARGS__)
#define WRAP_SIZED(label, parameters, arguments) WRAP_EXPANDED(SIZED(label), label, parameters, arguments)

/* The buffers of a collective. */
#define OUT const void *data, COUNT n, MPI_Datatype type
#define OUT_EACH const void *data, const COUNT counts[], const PLACE places[], MPI_Datatype type
#define IN void *into, COUNT room, MPI_Datatype into_type
#define IN_EACH void *into, const COUNT rooms[], const PLACE into_places[], MPI_Datatype into_type

/* The body of a wrapper that only has something to do after a call that took effect. */
#define AND_THEN(arguments, afterwards) { \
    enter(c); \
    int result = real arguments; \
    if (took_effect(c, result)) { afterwards; } \
    return result; \
}

/* A call of which only the time is logged. That keeps MPI's spinning out of the bursts and their counters. */
#define TIMED(name, parameters, arguments) WRAP(name, parameters, arguments) AND_THEN(arguments, )
#define TIMED_SIZED(name, parameters, arguments) WRAP_SIZED(name, parameters, arguments) AND_THEN(arguments, )
/* The same for one that gives a request. That is remembered, because it may share its handle with a message's. */
#define POSTS_SIZED(name, parameters, arguments) \
    WRAP_SIZED(name, (SPREAD parameters, MPI_Request *request), (SPREAD arguments, request)) \
        AND_THEN((SPREAD arguments, request), track(c, request, (transfer_record){.kind = END}, 0))

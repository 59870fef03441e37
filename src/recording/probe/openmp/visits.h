/* A thread's visit to the runtime. Its counters stand still meanwhile, unless the runtime calls the program back.
 *
 * The runtimes call their own entry points too. The thread is in a call then, so those are passed on. */
#pragma once
#include "../core/base.h"
#include "../core/calls.h"
#include "frames.h"
#include "runtimes.h"

#pragma GCC visibility push(hidden)

typedef struct {
    int is_watched;
    const char *name;
    int64_t site;
} visit;

/* The burst ends with a call of this name. Without one, it only pauses. `caller` is the wrapper's. */
visit begin_visit(const char *name, uintptr_t caller);
void end_visit(const visit *own);
/* Ends a burst that has only paused so far. It does nothing if that has ended. */
void end_paused_burst(const char *name, int64_t site);
/* Goes on with the program's code: in the same burst if that has only paused, and otherwise as after this call. */
void back_to_program(const char *name, int64_t site);
/* The site of the call that this thread is in. */
int64_t site_of_call(uintptr_t caller);

/* Runs such a function within a visit. It counts for the thread's next burst. */
void call_back(data_function *function, void *into, void *from);
/* Gives what to pass to the runtime in place of such a function, for one visit of this thread. */
data_function *counted_callback(data_function *function);
/* Whether the runtime has called that. */
int has_called_back(void);

#pragma GCC visibility pop

/* Declares and defines a wrapper. The block after it is the body, which finds the runtime's function by REAL_FOR. */
#define STANDS_BEFORE(type, symbol, parameters) \
    type symbol parameters; \
    type symbol parameters

/* A wrapper that only visits, for a function without a result and for one with. */
#define VISITS(name, symbol, parameters, arguments) \
    STANDS_BEFORE(void, symbol, parameters) { \
        const visit own = begin_visit(name, CALLER); \
        REAL_FOR(symbol, CALLER) arguments; \
        end_visit(&own); \
    }
#define VISITS_FOR(type, name, symbol, parameters, arguments) \
    STANDS_BEFORE(type, symbol, parameters) { \
        const visit own = begin_visit(name, CALLER); \
        type result = REAL_FOR(symbol, CALLER) arguments; \
        end_visit(&own); \
        return result; \
    }

/* An array of this length, as the arguments of a call. A function ignores those that it does not take. */
enum { SPREAD_WORDS = 32 };
#define EIGHT_WORDS_OF(a, i) a[i], a[i + 1], a[i + 2], a[i + 3], a[i + 4], a[i + 5], a[i + 6], a[i + 7]
#define WORDS_OF(a) EIGHT_WORDS_OF(a, 0), EIGHT_WORDS_OF(a, 8), EIGHT_WORDS_OF(a, 16), EIGHT_WORDS_OF(a, 24)

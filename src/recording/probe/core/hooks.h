/* How the core tells its clients what happens. A client adds itself when the library is loaded, and leaves out the hooks that
 * it does not need. Each hook runs on the thread that it is about, while that thread's counters are paused. */
#pragma once
#include "base.h"

#include <sys/types.h>

#pragma GCC visibility push(hidden)

struct call;
struct meter;
struct thread_state;

typedef struct client {
    /* The program is about to start the runtime that is watched. */
    void (*before_start)(void);
    /* The process has its rank, its files and its first lane. */
    void (*process_starts)(void);

    /* In a trace: the thread with that id, or with 0 this one, has a new meter, which may be NULL. */
    void (*counters_start)(struct thread_state *thread, pid_t id, struct meter *m);
    /* Its meter is about to be closed. */
    void (*counters_end)(void);
    void (*thread_ends)(void);
    /* The program has turned off all events of the thread. */
    void (*events_were_disabled)(void);

    /* The program has come to a call, a poll or OpenMP's runtime, whose time has not begun yet. */
    void (*burst_ends)(void);
    void (*call_begins)(const struct call *c);
    /* Only in a trace: the call is logged. A poll is that only once it has found something. */
    void (*call_entered)(const struct call *c);
    void (*poll_failed)(void);
    /* Only in a trace, for a burst that ends in any way. */
    void (*burst_is_logged)(void);
    /* The thread is about to return to the program. */
    void (*call_ends)(const struct call *c);
    /* The same from OpenMP's runtime. The key is that of the place, or 0 if that was not looked up. */
    void (*visit_ends)(uint64_t key);

    /* The bursts that are still open are about to be ended. */
    void (*threads_stop)(void);
    /* The program is about to end the runtime, and then it has. Both come again when the process exits. */
    void (*work_ends)(void);
    void (*process_finishes)(void);
    /* Memory or disk has run out, so the wrappers are about to pass all calls on. */
    void (*record_breaks_off)(void);

    struct client *next;
} client;

extern client *clients;

void add_client(client *added);

/* These come at every step into and out of the probe, so only one client can have them. None is NULL. */
typedef struct {
    /* The counters are running in these two. What they count there is taken off, so it must always be the same. */
    void (*program_runs)(void);
    void (*program_stops)(void);
    void (*counters_have_paused)(void);
} edge_hooks;

extern edge_hooks edges;

#define NOTIFY(hook, ...) \
    for (const client *told = clients; told; told = told->next) \
        if (told->hook) told->hook(__VA_ARGS__)

#pragma GCC visibility pop

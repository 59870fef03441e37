/* How the core tells its clients what happens. A client adds itself when the library is loaded, and leaves out the hooks that
 * it does not need. Each hook runs on the thread that it is about, while that thread's counters are paused. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

struct call;

typedef struct client {
    /* The program is about to start the runtime that is watched. */
    void (*before_start)(void);
    /* The process has its rank, its files and its first lane. */
    void (*process_starts)(void);

    /* The program has come to a call or a poll, whose time has not begun yet. */
    void (*burst_ends)(void);
    void (*call_begins)(const struct call *c);
    /* Only in a trace: the call is logged. A poll is that only once it has found something. */
    void (*call_entered)(const struct call *c);
    void (*poll_failed)(void);
    /* The thread is about to return to the program. */
    void (*call_ends)(const struct call *c);

    /* The program is about to end the runtime, and then it has. Both come again when the process exits. */
    void (*work_ends)(void);
    void (*process_finishes)(void);
    /* Memory or disk has run out, so the wrappers are about to pass all calls on. */
    void (*record_breaks_off)(void);

    struct client *next;
} client;

extern client *clients;

void add_client(client *added);

#define NOTIFY(hook, ...) \
    for (const client *told = clients; told; told = told->next) \
        if (told->hook) told->hook(__VA_ARGS__)

#pragma GCC visibility pop

/* What `record` asks for. src/formats/probe/settings.rs writes it. */
#pragma once
#include "base.h"
#include "records.h"

#pragma GCC visibility push(hidden)

enum { FROM_PAPI, FROM_PERF, FROM_BREAKPOINT };
/* A default anchor has a higher role, which it shares with the counters that could stand for it. */
enum { WANTED, ANCHOR };

typedef struct {
    int role, source;
    /* For perf_event_open. A breakpoint's `config` is its address, once that has been looked up. */
    unsigned type;
    unsigned long long config;
    int needs_kernel;
    char *name;
} counter;

/* Whether a counter could be opened: a fault, with the system's words for it. */
typedef struct {
    int fault;
    const char *detail;
} outcome_of_opening;

typedef struct {
    counter *counters;
    int counter_count;
    /* Above 0, the job only tries which sets of at most this many counters fit. */
    int trial_slots;
} core_settings;

extern core_settings settings;

void read_settings(void);
/* For a client: what follows this word on the line that begins with it, or NULL if there is no such line. */
const char *setting(const char *word);

#pragma GCC visibility pop

/* What `record` asks for. src/formats/probe/settings.rs writes it. */
#pragma once
#include "base.h"

#include <linux/perf_event.h>

#include "records.h"

#pragma GCC visibility push(hidden)

/* As many as one of PAPI's presets can have. */
enum { MAX_TERMS = 12 };

/* Whether a counter could be opened: a fault, with the system's words for it. */
typedef struct {
    int fault;
    const char *detail;
} outcome_of_opening;

#define OPENED ((outcome_of_opening){NO_FAULT, ""})

typedef struct {
    struct perf_event_attr event;
    int64_t weight;
} term;

typedef struct {
    int role, source, traits;
    char *name;
    /* Most counters are a sum of the kernel's events. One without terms is a breakpoint, or is read through PAPI. */
    int term_count;
    term *terms;
    int papi_code, papi_component;
    /* It counts what a whole socket or node does. */
    int is_per_node;
    /* It is known to be a running count, however often it falls. */
    int wraps_around;
    /* After so many events the first sample is taken. It is 0 if there are none. */
    int64_t sample_period;
    /* Why its name leads to nothing that can be counted. */
    outcome_of_opening lookup;
} counter;

typedef struct {
    counter *counters;
    int counter_count;
} core_settings;

extern core_settings settings;

void read_settings(void);
/* What follows this word on the line that begins with it, or NULL if there is no such line. */
const char *setting(const char *word);

#pragma GCC visibility pop

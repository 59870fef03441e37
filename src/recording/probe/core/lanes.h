/* A lane is what the lake calls a thread: a place in the program that is the same in every run. It is a number in a team of
 * OpenMP, or a creator's n-th thread. The system's threads come and go, and each writes to the lane that it fills just then. */
#pragma once
#include "base.h"

#include <pthread.h>

#include "log.h"
#include "sites.h"

#pragma GCC visibility push(hidden)

typedef enum { CREATED, MEMBER, STRANGER } lane_kind;

typedef struct lane {
    struct lane *parent, *first_child, *next_sibling;
    lane_kind kind;
    /* A member's team is nested so deep. The outermost is 1. */
    int level;
    int index;
    /* A hash of these, and of the same for all its ancestors. */
    uint64_t identity;

    /* A created thread keeps its lane until its creator has joined it. */
    int is_taken;
    pthread_t holder;

    int is_open;
    /* That of its log. The first lane has 0, and the others' differ between runs. */
    int number;
    logfile events, samples;
    pthread_mutex_t samples_mutex;
    site_set sites;
    /* It has made a call that a replay follows, so it is no mere helper. */
    int has_called;
    /* How many regions and tasks it has started outside any other. */
    uint64_t offspring;
    void *of_client;
} lane;

/* Guards the lanes, and the list of threads. Take it before the lock of the definitions. */
void lock_threads(void);
void unlock_threads(void);
/* In a forked child, where the holder of that lock may be gone. */
void renew_lock_of_threads(void);

/* That of the process's main thread. */
lane *main_lane(void);
/* These give NULL if there is no room for another lane. */
lane *lane_of_member(lane *master, int level, int number);
lane *lane_of_stranger(void);
/* The creator's first that is free. */
lane *take_lane_of_child(lane *creator);
void hold_lane(lane *own, pthread_t holder);
void free_lane_of_child(lane *creator, pthread_t joined);

/* Gives it its number, and in a trace its log. It may be repeated. */
void open_lane(lane *own);
/* The same for the lane that starts the recording. */
void open_first_lane(lane *own);
int count_of_open_lanes(void);

static inline int is_on_first_lane(void) { return this_thread.lane && !this_thread.lane->number; }

/* A `record` is any of the events in records.h. Only a trace has them. */
static inline void add_event(const void *record) { if (process.is_tracing) append(&this_thread.lane->events, record); }

/* Logs an event of this type with these fields. A profile does not even build the record. */
#define EMIT(type, ...) (process.is_tracing ? add_event(&(type){__VA_ARGS__}) : (void)0)

#pragma GCC visibility pop

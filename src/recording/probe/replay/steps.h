/* The log of outcomes. The leading run writes a step for every call, and a following run takes them one by one.
 *
 * Each lane has a log. A follower that meets another call than the log has leaves a note. `record` then ends the command, and repeats the run.
 */
#pragma once
#include "../core/base.h"
#include "../core/calls.h"

#pragma GCC visibility push(hidden)

/* The checks of steps that are no call. A call's check is odd, and 0 ends a log. Those of the clocks come after these. */
enum { FIRST_STEP = 2, FAILED_POLLS = 4, DETAIL = 6 };
/* These lie beyond those of any clock. */
enum { CHUNK = 1000, LAST_CHUNK = 1002, CHUNK_LENGTH = 1004, NO_CHUNK = 1006 };

typedef struct {
    /* Which call it is, and with whom. */
    uint64_t check;
    /* Its outcome, or UNKNOWN. The first step has the longest time between two others. */
    int64_t value;
} step;

/* What the settings ask of this run. */
typedef enum { RUNS_FREE, LEADS, FOLLOWS } part;
part own_part(void);

/* The leader writes a step with this check. A follower takes the next, which must have it. */
step *take_step(const char *call_name, uint64_t check);
/* That of the call that this thread has entered last. */
step *own_step(void);
/* The leader logs an outcome, and a follower holds its own against that. */
void settle(const char *call_name, step *taken, int64_t value);

/* The same as `take_step`, for a construct of OpenMP, which is no call. */
void pass_construct(const char *name, uint64_t check);
/* Whether this many more steps would reach a page of the log that has not been used yet. */
int is_near_new_page(int steps);
/* What the lane's log has last said of that. */
int64_t *length_of_chunks(void);

/* For the leader. */
step *write_step(uint64_t check, int64_t value);

/* For a follower. */
int is_next(uint64_t check);
/* Whether the leader's poll failed here. */
int take_failed_poll(void);
__attribute__((noreturn)) void leave_the_log(const char *call_name);

#pragma GCC visibility pop

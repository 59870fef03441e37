/* The life of a recorded process. The part that watches a runtime takes it through these steps, in this order.
 *
 * Whatever fails in the probe, the program's call is still made and its result returned. Only a counter that cannot be counted,
 * and a replay that has left its log, end the program. src/formats/probe reads the files. */
#pragma once
#include "base.h"
#include "calls.h"

#pragma GCC visibility push(hidden)

/* Whether `record` has started this process, and nothing has started the recording yet. */
int can_start(void);

/* In place of `begin_call`, for the call that starts the runtime. */
call begin_first_call(function *called);
/* Claims the files of this rank. If it cannot, the program runs unwatched once `abandon_first_call` has been called. */
int open_process(int rank, int ranks);
void abandon_first_call(void);
/* In place of `enter`, `returned` and `end_call`. */
void end_first_call(call *c);

/* In place of all these steps, for a program without ranks. It is recorded from now until it exits. */
void start_alone(void);

/* Within the call that ends the runtime, before the real call. */
void end_work(const call *c);
/* In place of `end_call`, for that call. */
void end_last_call(const call *c, int has_ended_well);
/* Within a call that starts the runtime again. */
void resume_work(void);

#pragma GCC visibility pop

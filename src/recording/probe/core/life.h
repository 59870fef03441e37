/* The life of a recorded process. The part that watches a runtime takes it through these steps, in this order.
 *
 * Whatever fails in the probe, the program's call is still made and its result returned. Only a trial, and a replay that has
 * left its log, end the program. src/formats/probe reads the files. */
#pragma once
#include "base.h"
#include "calls.h"

#pragma GCC visibility push(hidden)

/* EX_TEMPFAIL. A script must not take a trial, or a replay that was ended, for a run that has finished. */
enum { STATUS_OF_EARLY_END = 75 };

/* Starts the program again without the probe. It returns only if that fails. */
void restart_alone(void);

/* Whether `record` has started this process, and nothing has started the recording yet. */
static inline int can_start(void) { return process.folder[0] && !process.header && !this_thread.is_in_call; }

/* In place of `begin_call`, for the call that starts the runtime. */
call begin_first_call(function *called);
/* Claims the files of this rank. If it cannot, the program runs unwatched once `abandon_first_call` has been called. */
int open_process(int rank, int ranks);
void abandon_first_call(void);
/* In a trial, this takes the place of all further steps. */
void run_trial(void);
/* In place of `enter`, `returned` and `end_call`. */
void end_first_call(call *c);

/* Within the call that ends the runtime: before the real call, and after it. */
void end_work(const call *c);
void finish_process(int has_ended_well);

#pragma GCC visibility pop

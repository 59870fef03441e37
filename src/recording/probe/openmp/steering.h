/* The hooks at which a team can share its work out differently from run to run. One client may see that, or decide it. It sets
 * `meets` and `may_fault`, and either `took` or the last two. */
#pragma once
#include "../core/base.h"

#pragma GCC visibility push(hidden)

/* Some iterations of a loop, as the runtime gives their bounds. A section has only its number, and a `single` nothing. */
typedef struct {
    int64_t first, end;
    /* LLVM's runtime says whether it has the loop's last iteration, and gives the stride again. */
    int32_t is_last;
    int64_t stride;
} chunk;

typedef struct {
    /* The thread has come to a construct of this name. `shape` is a hash of its size. */
    void (*meets)(const char *construct, uint64_t shape);
    /* Whether the next of the calls below could touch a new page, which a counter would see. */
    int (*may_fault)(void);
    /* The runtime has given the thread a chunk, or NULL when it had no more. */
    void (*took)(const chunk *given);

    /* Gives the chunk that the thread is to have instead, and says whether there is one. */
    int (*chunk_for_thread)(chunk *given);
    /* The runtime has not done what it was steered to. */
    void (*has_strayed)(const char *construct);
} openmp_steering;

extern openmp_steering team_steering;

#pragma GCC visibility pop

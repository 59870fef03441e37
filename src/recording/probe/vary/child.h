/* A copy of the rank that runs one burst with a patched loop, and can change nothing outside itself.
 *
 * Another thread may have held a lock when the copy was made, so the child allocates nothing before the burst. */
#pragma once
#include "../core/base.h"
#include "../core/records.h"

#pragma GCC visibility push(hidden)

/* What to run. src/formats/probe/dialogue.rs writes it, and `image_bytes` of data and code follow it. */
typedef struct {
    int64_t limit_ns, period_ns, flushes_denormals;
    /* How often the burst is timed after a first run that warms the caches. With 0 that first run is timed. */
    int64_t warm_runs;
    uint64_t image_address, image_bytes, loop_begin, loop_end;
    /* Where the jump to the image goes in, with the bytes that must be there, and its own for the first run and the later ones. */
    uint64_t jump_address;
    uint8_t original[8], first_jump[8], jump[8];
} errand;

/* The image begins with these, which its code updates whenever the loop is entered, and as it writes or reads the tape. */
typedef struct {
    uint64_t entries, digest;
    char *tape_position;
} loop_counts;

enum { PREPARING, RUNNING, REACHED_CALL, MADE_SYSTEM_CALL, OTHER_CODE, SYSTEM_ERROR, CRASHED, TIMED_OUT, EXITED, NOT_REPEATABLE };

typedef struct {
    /* The detail is the number of a system call, an error or a signal. */
    int ending, detail, met_denormals;
    /* The time is the median of its runs, and the samples are of them all. */
    int64_t ns, samples, samples_in_loop;
    uint64_t end_site;
    loop_counts counts;
    /* Of the runs that have ended. The times of those that count are in order. */
    int runs;
    int64_t times_ns[MAX_WARM_RUNS];
} child_result;

/* Once, in the rank. Says whether it has worked. If not, errno has the cause. */
int prepare_children(void);
/* Returns in the child at once, and in the rank when the child has ended. */
void run_child(const errand *e, int is_scout);
/* How the last child has ended. */
const child_result *last_findings(void);
int is_child(void);
/* The child has come to the program's next call. */
__attribute__((noreturn)) void report_burst(void);

#pragma GCC visibility pop

/* A task, whichever runtime has it. It runs on any thread, so it carries what is the same wherever it runs. */
#pragma once
#include "../core/base.h"
#include "frames.h"

#pragma GCC visibility push(hidden)

typedef struct {
    uintptr_t code;
    int64_t site;
    uint64_t identity;
} task_label;

typedef struct {
    frame in_task;
    int is_watched;
    /* Some call that the probe does not know is running it. */
    int has_interrupted_burst;
} running_task;

/* Within a visit, for a task that this thread creates. */
task_label label_task(uintptr_t code);
/* `part` tells apart the tasks that share a label, such as those of one `taskloop`. */
void begin_task(running_task *own, const task_label *label, uint64_t part);
void end_task(const running_task *own);

#pragma GCC visibility pop

/* The rank writes RANK.question, and waits for RANK.answer. src/formats/probe/dialogue.rs is the other side. */
#pragma once
#include "../core/base.h"

#include <stdio.h>

#pragma GCC visibility push(hidden)

/* Its errands follow it. */
typedef struct {
    uint64_t bytes, errand_count;
    /* Without errands: whether to come again before this site's next burst. */
    uint64_t comes_again;
} answer;

/* At the start. */
void prepare_asking(void);
/* Publishes the draft, which may be NULL. The answer holds until the next question. It is NULL if none comes. */
const answer *ask(FILE *question);
/* Whether some rank has waited in vain. */
int is_abandoned(void);

#pragma GCC visibility pop

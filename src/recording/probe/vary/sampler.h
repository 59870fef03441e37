/* Samples where the calling thread is, by its processor time. That needs no PMU and no root, and sends no signal. */
#pragma once
#include "../core/base.h"

#include <linux/perf_event.h>

#pragma GCC visibility push(hidden)

typedef struct {
    int file;
    int64_t period_ns;
    struct perf_event_mmap_page *ring;
} sampler;

/* Says whether it runs. If not, errno has the cause. */
int start_sampler(sampler *s, int64_t period_ns);
void set_period(sampler *s, int64_t period_ns);
uint64_t end_of_samples(const sampler *s);
/* Takes the oldest sample before `end`, and gives its address, or 0 if there is none. */
uint64_t take_sample(sampler *s, uint64_t end);

#pragma GCC visibility pop

#include "sampler.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../core/perf_group.h"

/* Room for 4,096 samples. */
enum { RING_BYTES = 64 << 10, RING_WORDS = RING_BYTES / sizeof(uint64_t) };

int start_sampler(sampler *s, int64_t period_ns) {
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .exclude_kernel = 1};
    clock.sample_type = PERF_SAMPLE_IP;
    clock.sample_period = (uint64_t)period_ns;
    s->period_ns = period_ns;
    s->file = open_event(&clock, NONE);
    if (s->file < 0) return 0;
    s->ring = mmap(NULL, (size_t)getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, s->file, 0);
    return s->ring != MAP_FAILED && !ioctl(s->file, PERF_EVENT_IOC_ENABLE, 0);
}

void set_period(sampler *s, int64_t period_ns) {
    if (!ioctl(s->file, PERF_EVENT_IOC_PERIOD, &period_ns)) s->period_ns = period_ns;
}

uint64_t end_of_samples(const sampler *s) { return __atomic_load_n(&s->ring->data_head, __ATOMIC_ACQUIRE); }

uint64_t take_sample(sampler *s, uint64_t end) {
    const uint64_t *words = (const uint64_t *)((char *)s->ring + s->ring->data_offset);
    uint64_t tail = s->ring->data_tail;
    uint64_t address = 0;
    while (!address && tail != end) {
        size_t first = tail / sizeof *words;
        struct perf_event_header entry;
        memcpy(&entry, &words[first % RING_WORDS], sizeof entry);
        if (entry.type == PERF_RECORD_SAMPLE) address = words[(first + 1) % RING_WORDS];
        tail += entry.size;
    }
    __atomic_store_n(&s->ring->data_tail, tail, __ATOMIC_RELEASE);
    return address;
}

/* The probe's sampler on a ring of our own, in which the kernel has throttled the clock many times. It prints the first and the
 * last weight, the new period over the old one, and how often it was throttled. */
#define _GNU_SOURCE
#include "../../src/recording/probe/sampling/pacing.c"
#include "../../src/recording/probe/sampling/ring.c"
#include "../../src/recording/probe/sampling/sampler.c"

enum { TICKS = 12, SAMPLES_IN_TICK = 8, ID = 7 };

static long succeed(long number, ...) { return 0; }
long (*system_call)(long, ...) = succeed;
void take(spinlock *lock) {}
void release(spinlock *lock) {}

int main(void) {
    static struct { ring head; ring_entry entries[RING_BYTES / sizeof(ring_entry)]; } memory;
    static sample collected[FIRST_CAPACITY];
    ring_entry *next = memory.entries;
    for (int tick = 0; tick < TICKS; tick++) {
        for (int i = 0; i < SAMPLES_IN_TICK; i++)
            *next++ = (ring_entry){{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof *next}, .sample = {ID, 1, 1}};
        *next++ = (ring_entry){{PERF_RECORD_THROTTLE, 0, sizeof *next}, .throttled = {1, ID}};
    }
    memory.head.data_offset = sizeof memory.head;
    memory.head.data_head = (char *)next - (char *)memory.entries;
    static sampler s = {.time.ring = &memory.head, .counts.ring = &no_ring, .collected = collected, .capacity = FIRST_CAPACITY};
    s.time.source_count = 1;
    s.time.sources[0] = (source){.id = ID, .period = FIRST_PERIOD_NS, .least_period = FIRST_PERIOD_NS};
    collect_samples(&s);
    const int64_t slowdown = s.time.sources[0].period / FIRST_PERIOD_NS;
    printf("%ld %ld %ld %ld", collected[0].weight, collected[s.count - 1].weight, slowdown, sampling_mishaps.throttled);
}

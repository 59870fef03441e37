#include "ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../core/perf_group.h"

/* Room for 2,048 samples. It is a whole number of pages on every machine. */
enum { RING_BYTES = 64 << 10, RING_WORDS = RING_BYTES / sizeof(uint64_t) };

int open_clock(pid_t thread, int64_t period_ns) {
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .exclude_kernel = 1};
    ask_for_samples(&clock, period_ns);
    return open_event_of(thread, &clock, NONE);
}

static size_t mapped_bytes(void) { return (size_t)getpagesize() + RING_BYTES; }

ring *map_ring(int file) {
    ring *r = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    /* This is the kernel's word for too much locked memory. */
    if (r == MAP_FAILED && errno == EPERM) errno = ENOMEM;
    if (r == MAP_FAILED) return NULL;
    /* Its first use would otherwise add a page fault to a burst. */
    r->data_tail = end_of_ring(r);
    return r;
}

void unmap_ring(ring *r) { munmap(r, mapped_bytes()); }

int take_entry(ring *r, uint64_t end, ring_entry *entry) {
    const uint64_t start = start_of_ring(r);
    if (start >= end) return 0;
    /* It is read word by word, because it may wrap around. `volatile` keeps the compiler from calling the C library for that. */
    const volatile uint64_t *words = (const uint64_t *)((char *)r + r->data_offset);
    union { ring_entry whole; uint64_t words[sizeof(ring_entry) / sizeof(uint64_t)]; } copy;
    for (size_t i = 0; i < LENGTH(copy.words); i++) copy.words[i] = words[(start / sizeof *words + i) % RING_WORDS];
    *entry = copy.whole;
    __atomic_store_n(&r->data_tail, start + entry->header.size, __ATOMIC_RELEASE);
    return 1;
}

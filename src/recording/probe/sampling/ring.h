/* The ring in which the kernel leaves an event's samples. That needs no signal, so the program's system calls go undisturbed. */
#pragma once
#include "../core/base.h"

#include <linux/perf_event.h>
#include <sys/types.h>

#pragma GCC visibility push(hidden)

typedef struct perf_event_mmap_page ring;

/* What the kernel has written, as far as any kind of entry is read. */
typedef struct {
    struct perf_event_header header;
    union {
        struct { uint64_t id, address, time_ns; } sample;
        struct { uint64_t id, count; } lost;
        struct { uint64_t time_ns, id; } throttled;
    };
} ring_entry;

/* An event that samples the thread with that id, or with 0 this one, by its processor time in user mode. It needs no PMU and no
 * root. It stands still until it is enabled. Gives its file, or NONE with the cause in errno. */
int open_clock(pid_t thread, int64_t period_ns);

/* NULL with the cause in errno, if that fails. */
ring *map_ring(int file);
void unmap_ring(ring *r);

/* A position counts all bytes that the ring has ever had. */
static inline uint64_t end_of_ring(const ring *r) { return __atomic_load_n(&r->data_head, __ATOMIC_ACQUIRE); }
static inline uint64_t start_of_ring(const ring *r) { return r->data_tail; }
/* Takes the oldest entry before that position, and says whether there was one. */
int take_entry(ring *r, uint64_t end, ring_entry *entry);
/* An overflow can be noticed only after the thread has entered the kernel. */
static inline int is_sample_of_program(const ring_entry *entry) {
    return entry->header.type == PERF_RECORD_SAMPLE && (entry->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

#pragma GCC visibility pop

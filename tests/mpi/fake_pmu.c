/* Preloaded, it gives the machine a processor with SLOTS counters. Instructions and cycles count time, and all other events page
 * faults. With STOPPED every reading is 0, as on a core that lacks the events. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { MAX_FILES = 1024, EVENT_AND_MASK = 0xffff, X86_INSTRUCTIONS = 0xc0, INTEL_CYCLES = 0x3c, AMD_CYCLES = 0x76 };

/* Of each group, by its leader. */
static int used_slots[MAX_FILES];

static int counts_time(const struct perf_event_attr *event) {
    int code = (int)(event->config & EVENT_AND_MASK);
    if (event->type == PERF_TYPE_HARDWARE) return code == PERF_COUNT_HW_INSTRUCTIONS || code == PERF_COUNT_HW_CPU_CYCLES;
    return event->type == PERF_TYPE_RAW && (code == X86_INSTRUCTIONS || code == INTEL_CYCLES || code == AMD_CYCLES);
}

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    if (number != SYS_perf_event_open) return real(number, a, b, c, d, e, f);
    struct perf_event_attr event = *(struct perf_event_attr *)a;
    const int leader = (int)d, takes_slot = event.type != PERF_TYPE_SOFTWARE && event.type != PERF_TYPE_BREAKPOINT;
    if (takes_slot && leader >= 0 && used_slots[leader] >= atoi(getenv("SLOTS"))) return errno = EINVAL, -1;
    if (takes_slot) {
        event.config = getenv("STOPPED") ? PERF_COUNT_SW_DUMMY : counts_time(&event) ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
        event.type = PERF_TYPE_SOFTWARE;
        event.config1 = event.precise_ip = 0;
    }
    long file = real(number, &event, b, c, d, e);
    if (file >= 0 && leader < 0) used_slots[file] = takes_slot;
    if (file >= 0 && leader >= 0) used_slots[leader] += takes_slot;
    return file;
}

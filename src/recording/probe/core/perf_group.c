#include "perf_group.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "symbols.h"

int open_event(struct perf_event_attr *attributes, int leader) {
    attributes->size = sizeof *attributes;
    attributes->exclude_hv = 1;
    attributes->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    /* Members that join a running leader read 0. */
    attributes->disabled = leader == NONE;
    return (int)syscall(SYS_perf_event_open, attributes, 0, NONE, leader, PERF_FLAG_FD_CLOEXEC);
}

static int is_refusal(int error) { return error == EACCES || error == EPERM; }

int is_perf_forbidden(void) {
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = 1};
    int file = open_event(&clock, NONE);
    if (file < 0) return is_refusal(errno);
    close(file);
    return 0;
}

outcome_of_opening add_to_perf(perf_group *group, counter *wanted, int place) {
    struct perf_event_attr attributes = {.exclude_kernel = !wanted->needs_kernel};
    if (wanted->source == FROM_BREAKPOINT) {
        int fault = wanted->config ? NO_FAULT : find_function(wanted->name + strlen("calls:"), &wanted->config);
        if (fault) return (outcome_of_opening){fault, ""};
        attributes.type = PERF_TYPE_BREAKPOINT;
        attributes.bp_type = HW_BREAKPOINT_X;
        attributes.bp_addr = wanted->config;
#ifdef __x86_64__
        attributes.bp_len = sizeof(long);
#else
        attributes.bp_len = HW_BREAKPOINT_LEN_4;
#endif
    } else {
        attributes.type = wanted->type;
        attributes.config = wanted->config;
    }
    int file = open_event(&attributes, group->count ? group->files[0] : NONE);
    if (file < 0) return (outcome_of_opening){is_refusal(errno) ? FORBIDDEN : UNCOUNTABLE, strerror(errno)};
    group->files[group->count] = file;
    group->places[group->count++] = place;
    return (outcome_of_opening){NO_FAULT, ""};
}

void start_perf(const perf_group *group) {
    if (group->count) ioctl(group->files[0], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
}

int64_t read_perf(const perf_group *group, int64_t values[]) {
    struct { uint64_t count, enabled_ns, running_ns, values[MAX_SET]; } reading;
    if (!group->count) return 0;
    /* Not `read`, whose calls may be what is counted. */
    int is_read = syscall(SYS_read, group->files[0], &reading, sizeof reading) > 0 && reading.count == (uint64_t)group->count;
    for (int i = 0; i < group->count; i++) values[group->places[i]] = is_read ? (int64_t)reading.values[i] : UNKNOWN;
    return is_read ? (int64_t)(reading.enabled_ns - reading.running_ns) : UNKNOWN;
}

void close_perf(perf_group *group) {
    while (group->count) close(group->files[--group->count]);
}

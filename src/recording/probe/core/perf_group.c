#include "perf_group.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The probe takes one such part of the files that the program may open. If it cannot go above them, it leaves one. */
enum { PARTS_OF_FILES = 4 };

int open_event_of(pid_t thread, struct perf_event_attr *attributes, int leader) {
    attributes->size = sizeof *attributes;
    attributes->exclude_hv = 1;
    attributes->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
    /* Members that join a running leader read 0. */
    attributes->disabled = leader == NONE;
    return (int)syscall(SYS_perf_event_open, attributes, thread, NONE, leader, PERF_FLAG_FD_CLOEXEC);
}

void ask_for_samples(struct perf_event_attr *attributes, int64_t period) {
    /* Not PERF_SAMPLE_PERIOD, with which the kernel samples every one of its own events. */
    attributes->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TIME;
    attributes->sample_period = (uint64_t)period;
}

int out_of_the_way(int file) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct rlimit limit;
    int moved = file;
    pthread_mutex_lock(&mutex);
    if (!getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)file >= limit.rlim_cur / PARTS_OF_FILES) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
        moved = fcntl(file, F_DUPFD_CLOEXEC, (int)limit.rlim_cur);
        setrlimit(RLIMIT_NOFILE, &limit);
        if (moved < 0 && (rlim_t)file < limit.rlim_cur - limit.rlim_cur / PARTS_OF_FILES) moved = file;
    }
    pthread_mutex_unlock(&mutex);
    if (moved != file) close(file);
    if (moved < 0) errno = EMFILE;
    return moved;
}

static int is_refusal(int error) { return error == EACCES || error == EPERM; }

/* Gives 0, or the number of the error. */
static int try_event(unsigned type, unsigned config) {
    int file = open_event_of(0, &(struct perf_event_attr){.type = type, .config = config, .exclude_kernel = 1}, NONE);
    return file < 0 ? errno : close(file);
}

int is_perf_forbidden(void) { return is_refusal(try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK)); }

int has_hardware_counters(void) { return !try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES); }

static outcome_of_opening why_not_opened(const struct perf_event_attr *event, int error) {
    int is_of_processor = event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_BREAKPOINT;
    int fault = UNCOUNTABLE;
    if (is_refusal(error)) fault = FORBIDDEN;
    else if (error == EMFILE) fault = NO_FILES;
    else if (event->type == PERF_TYPE_BREAKPOINT && error == ENOSPC) fault = NO_BREAKPOINT;
    else if (is_of_processor && error == EBUSY) fault = BUSY;
    else if (is_of_processor && !has_hardware_counters()) fault = NO_PMU;
    return (outcome_of_opening){fault, strerror(error)};
}

static int open_member(const perf_group *group, struct perf_event_attr attributes, int64_t period) {
    if (period) ask_for_samples(&attributes, period);
    return open_event_of(group->thread, &attributes, group->count ? group->files[0] : NONE);
}

outcome_of_opening add_to_perf(perf_group *group, const struct perf_event_attr *event, int64_t period, int *place) {
    for (*place = 0; *place < group->count; ++*place)
        if (!memcmp(&group->events[*place], event, sizeof *event)) return OPENED;
    if (group->count == MAX_EVENTS) return (outcome_of_opening){NO_ROOM, ""};
    int file = open_member(group, *event, period);
    /* Some counters cannot interrupt. */
    if (file < 0 && period) {
        period = 0;
        file = open_member(group, *event, period);
    }
    if (file >= 0) file = out_of_the_way(file);
    if (file < 0) return why_not_opened(event, errno);
    group->events[group->count] = *event;
    group->periods[group->count] = period;
    group->files[group->count++] = file;
    return OPENED;
}

void start_perf(const perf_group *group) {
    if (group->count) ioctl(group->files[0], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
}

void read_perf(const perf_group *group, perf_reading *reading) {
    /* Not `read`, whose calls may be what is counted. */
    if (!group->count || syscall(SYS_read, group->files[0], reading, sizeof *reading) <= 0) reading->count = 0;
}

void close_perf(perf_group *group) {
    while (group->count) close(group->files[--group->count]);
}

#include "children.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "clock.h"
#include "files.h"
#include "heapless.h"

typedef struct {
    int parent;
    int64_t total_ns;
} family;

static int64_t ns_of_timeval(struct timeval time) { return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_MICROSECOND; }

/* A process's own time, and that of the children that it has waited for. */
static void add_status(const char *status, void *data) {
    family *sum = data;
    long ticks[4] = {0};
    const char *after_name = strrchr(status, ')');
    if (after_name) sscanf(after_name, ") %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %ld %ld %ld", ticks, ticks + 1, ticks + 2, ticks + 3);
    sum->total_ns += (ticks[0] + ticks[1] + ticks[2] + ticks[3]) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

static int64_t cpu_time_below(int parent);

static void add_child(const char *id, void *data) {
    family *sum = data;
    char name[NAME_BYTES];
    const int child = atoi(id);
    snprintf(name, sizeof name, "/proc/%d/stat", child);
    visit_pieces(name, '\n', add_status, sum);
    sum->total_ns += cpu_time_below(child);
}

static void add_children_of_thread(const char *id, void *data) {
    family *sum = data;
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "/proc/%d/task/%d/children", sum->parent, atoi(id));
    visit_pieces(name, ' ', add_child, sum);
}

static int64_t cpu_time_below(int parent) {
    family sum = {.parent = parent};
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "/proc/%d/task", parent);
    visit_names(name, add_children_of_thread, &sum);
    return sum.total_ns;
}

int64_t cpu_time_of_children(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return ns_of_timeval(usage.ru_utime) + ns_of_timeval(usage.ru_stime) + cpu_time_below(getpid());
}

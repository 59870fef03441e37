#include "children.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "clock.h"
#include "files.h"

enum { STATUS_BYTES = 1024 };

static int64_t ns_of_timeval(struct timeval time) { return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_MICROSECOND; }

/* Its own time, and that of the children that it has waited for. */
static int64_t cpu_time_of_process(int id) {
    char name[NAME_BYTES], status[STATUS_BYTES] = "";
    long ticks[4] = {0};
    snprintf(name, sizeof name, "/proc/%d/stat", id);
    FILE *file = fopen(name, "re");
    if (!file) return 0;
    const char *after_name = fgets(status, sizeof status, file) ? strrchr(status, ')') : NULL;
    fclose(file);
    if (after_name) sscanf(after_name, ") %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %ld %ld %ld", ticks, ticks + 1, ticks + 2, ticks + 3);
    return (ticks[0] + ticks[1] + ticks[2] + ticks[3]) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

static int64_t cpu_time_below(int parent) {
    char pattern[NAME_BYTES];
    glob_t lists;
    int64_t total_ns = 0;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/children", parent);
    if (glob(pattern, 0, NULL, &lists)) return 0;
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *list = fopen(lists.gl_pathv[i], "re");
        for (int child; list && fscanf(list, "%d", &child) == 1;) total_ns += cpu_time_of_process(child) + cpu_time_below(child);
        if (list) fclose(list);
    }
    globfree(&lists);
    return total_ns;
}

int64_t cpu_time_of_children(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return ns_of_timeval(usage.ru_utime) + ns_of_timeval(usage.ru_stime) + cpu_time_below(getpid());
}

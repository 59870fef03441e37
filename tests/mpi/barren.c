/* Preloaded, it makes the system look like one that has no PAPI and forbids perf_event_open. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

void *dlopen(const char *file, int flags) {
    void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    return file && strstr(file, "libpapi") ? NULL : real(file, flags);
}

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    if (number != SYS_perf_event_open) return real(number, a, b, c, d, e, f);
    errno = EACCES;
    return -1;
}

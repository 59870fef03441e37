#include "helper.h"

#include <errno.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>

#include "../core/clock.h"

enum { STACK_BYTES = 64 << 10 };
/* No ring fills in this time, once its periods are settled. */
enum { BLIND_GAP_NS = 50000000 };
/* If it has not ended after so long, the program has closed its bell. */
enum { ENDING_NS = 500000000 };
/* A higher number would make the kernel's table of files large. */
enum { FAR_FILE = 1000 };
/* The thread's own variables lie no further than this from where `pthread_self` suggests. */
enum { MARGIN_BYTES = 1 << 20 };
enum { AS_THREAD = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS };

/* Sanitizers stand before `clone`, and take it for a fork. */
int __clone(int (*work)(void *), void *stack, int flags, void *argument, ...);

static struct {
    /* It waits on the first for the rings, and for the second, which tells it to end. */
    int rings, bell;
    void (*empty_rings)(void);
    void *area;
    pid_t process, thread;
    _Atomic int must_end;
} helper;

long (*system_call)(long number, ...) = syscall;

LOADS(core, find_system_call) {
    void *library = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    void *own = library ? dlsym(library, "syscall") : NULL;
    if (own) system_call = (__typeof__(system_call))own;
}

void take(spinlock *lock) {
    const uint64_t all = UINT64_MAX;
    uint64_t before;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    while (__atomic_test_and_set(&lock->is_taken, __ATOMIC_ACQUIRE)) system_call(SYS_sched_yield);
    lock->blocked_signals = before;
}

void release(spinlock *lock) {
    const uint64_t before = lock->blocked_signals;
    __atomic_clear(&lock->is_taken, __ATOMIC_RELEASE);
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

static int serve(void *unused) {
    struct epoll_event woken;
    (void)unused;
    while (!helper.must_end) {
        /* That fails if the program has closed all files. A ring keeps its event alive. */
        const int has_waited = system_call(SYS_epoll_pwait, helper.rings, &woken, 1, NONE, NULL, 0) >= 0 || errno == EINTR;
        if (!has_waited) system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = BLIND_GAP_NS}, NULL);
        helper.empty_rings();
    }
    return 0;
}

/* Zeros that stand in for a thread's own variables, so that a call that fails does not set the program's `errno`. */
static void *make_thread_area(void) {
    const size_t distance = (size_t)labs((char *)&errno - (char *)pthread_self());
    const size_t half = (distance / MARGIN_BYTES + 2) * MARGIN_BYTES;
    char *area = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, NONE, 0);
    if (area == MAP_FAILED) return NULL;
    /* On x86 a thread finds its variables through a first word that points to itself. */
    void **middle = (void **)(area + half);
    return *middle = middle;
}

/* A program may close all files and open others, which get the lowest numbers. The helper must not take those for its own. */
static int far_above(int file) {
    struct rlimit limit;
    if (file < 0 || getrlimit(RLIMIT_NOFILE, &limit)) return file;
    const int moved = fcntl(file, F_DUPFD_CLOEXEC, (int)MIN(limit.rlim_cur / 2, FAR_FILE));
    close(file);
    return moved;
}

static int run_thread(void) {
    static _Alignas(max_align_t) char stack[STACK_BYTES];
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    helper.must_end = 0;
    helper.thread = __clone(serve, stack + sizeof stack, AS_THREAD, NULL, NULL, helper.area, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return helper.thread > 0;
}

int watch_ring_of(int file) { return !epoll_ctl(helper.rings, EPOLL_CTL_ADD, file, &(struct epoll_event){.events = EPOLLIN | EPOLLET}); }

int start_helper(void (*empty_rings)(void)) {
    helper.empty_rings = empty_rings;
    helper.process = getpid();
    helper.area = make_thread_area();
    helper.rings = far_above(epoll_create1(EPOLL_CLOEXEC));
    helper.bell = far_above(eventfd(0, EFD_CLOEXEC));
    return helper.area && helper.rings >= 0 && helper.bell >= 0 && watch_ring_of(helper.bell) && run_thread();
}

/* Says whether it was running. */
static int end_thread(void) {
    if (helper.thread <= 0 || helper.process != getpid() || __atomic_exchange_n(&helper.must_end, 1, __ATOMIC_SEQ_CST)) return 0;
    const int64_t deadline_ns = now_ns() + ENDING_NS;
    system_call(SYS_write, helper.bell, &(uint64_t){1}, sizeof(uint64_t));
    while (!system_call(SYS_tgkill, helper.process, helper.thread, 0)) {
        if (now_ns() > deadline_ns) return 0;
        sched_yield();
    }
    return 1;
}

/* These fail beside another thread, or must change all threads. So the helper ends before them, and a new one follows. */
#define WITHOUT_HELPER(name, parameters, arguments) \
    int name parameters { \
        const int program_errno = errno, was_running = end_thread(); \
        errno = program_errno; \
        const int result = NEXT(name) arguments, error = errno; \
        if (was_running) run_thread(); \
        errno = error; \
        return result; \
    }

WITHOUT_HELPER(unshare, (int flags), (flags))
WITHOUT_HELPER(setns, (int file, int kind), (file, kind))
WITHOUT_HELPER(setuid, (uid_t user), (user))
WITHOUT_HELPER(seteuid, (uid_t user), (user))
WITHOUT_HELPER(setreuid, (uid_t real, uid_t effective), (real, effective))
WITHOUT_HELPER(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
WITHOUT_HELPER(setgid, (gid_t group), (group))
WITHOUT_HELPER(setegid, (gid_t group), (group))
WITHOUT_HELPER(setregid, (gid_t real, gid_t effective), (real, effective))
WITHOUT_HELPER(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
WITHOUT_HELPER(setgroups, (size_t count, const gid_t *groups), (count, groups))

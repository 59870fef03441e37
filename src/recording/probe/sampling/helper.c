#include "helper.h"

#include <errno.h>
#include <gnu/lib-names.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>

enum { STACK_BYTES = 64 << 10 };
/* The thread's own variables lie no further than this from where `pthread_self` suggests. */
enum { MARGIN_BYTES = 1 << 20 };
enum { AS_THREAD = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS };

/* Sanitizers stand before `clone`, and take it for a fork. */
int __clone(int (*work)(void *), void *stack, int flags, void *argument, ...);

static struct {
    int rings;
    void (*empty_rings)(void);
} helper = {.rings = NONE};

long (*system_call)(long number, ...) = syscall;

LOADS(core, find_system_call) {
    void *library = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    void *own = library ? dlsym(library, "syscall") : NULL;
    if (own) system_call = (__typeof__(system_call))own;
}

static int serve(void *unused) {
    struct epoll_event woken;
    (void)unused;
    while (system_call(SYS_epoll_pwait, helper.rings, &woken, 1, NONE, NULL, 0) >= 0 || errno == EINTR) helper.empty_rings();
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

int start_helper(void (*empty_rings)(void)) {
    static _Alignas(max_align_t) char stack[STACK_BYTES];
    sigset_t all, before;
    helper.empty_rings = empty_rings;
    helper.rings = epoll_create1(EPOLL_CLOEXEC);
    void *area = helper.rings < 0 ? NULL : make_thread_area();
    if (!area) return 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int id = __clone(serve, stack + sizeof stack, AS_THREAD, NULL, NULL, area, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return id > 0;
}

int watch_ring_of(int file) { return !epoll_ctl(helper.rings, EPOLL_CTL_ADD, file, &(struct epoll_event){.events = EPOLLIN | EPOLLET}); }

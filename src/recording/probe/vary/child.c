#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <immintrin.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../core/clock.h"
#include "../core/records.h"
#include "../core/sites.h"
#include "../sampling/ring.h"
#include "mappings.h"
#include "pages.h"
#include "rewinding.h"

/* A scout copies pages during its burst, and that is never slower than this. */
enum { COPY_NS_PER_BYTE = 4 };

/* Shared with the parent. */
static child_result *findings;
/* NULL in the rank itself. */
static const errand *own_errand;
static ring *own_ring;
/* src/binary/tape.rs says what that is. */
static char *tape;
static int64_t warm_runs, child_start_ns;

int prepare_children(void) {
    findings = mmap(NULL, sizeof *findings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, NONE, 0);
    return findings != MAP_FAILED;
}

int is_child(void) { return own_errand != NULL; }

const child_result *last_findings(void) { return findings; }

__attribute__((noreturn)) static void end_child(int ending, int detail) {
    findings->ending = ending;
    findings->detail = detail;
    _exit(0);
}

static void require(int has_worked) { if (!has_worked) end_child(SYSTEM_ERROR, errno); }

static void apply_patch(const errand *e) {
    char *head = (char *)e->jump_address;
    char *page = head - e->jump_address % (size_t)getpagesize();
    int any_access = PROT_READ | PROT_WRITE | PROT_EXEC;
    if (memcmp(head, e->original, JUMP_BYTES)) end_child(OTHER_CODE, 0);
    void *image = mmap((void *)e->image_address, e->image_bytes, any_access, MAP_PRIVATE | MAP_ANONYMOUS, NONE, 0);
    require(image != MAP_FAILED);
    if (image != (void *)e->image_address) end_child(SYSTEM_ERROR, EADDRINUSE);
    memcpy(image, e + 1, e->image_bytes);
    require(!mprotect(page, (size_t)(head + JUMP_BYTES - page), any_access));
}

/* A page after it ends a child whose burst needs more. */
static void make_tape(void) {
    const size_t bytes = TAPE_BYTES + (size_t)getpagesize();
    tape = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, NONE, 0);
    require(tape != MAP_FAILED && !mprotect(tape, TAPE_BYTES, PROT_READ | PROT_WRITE));
    madvise(tape, TAPE_BYTES, MADV_HUGEPAGE);
}

/* What the burst writes is thrown away, so that it can print its progress. Any other system call ends the child. */
static void on_system_call(int signal_number, siginfo_t *call, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    (void)signal_number;
    /* At the end, libunwind may try an address by passing it through a pipe. */
    const int is_unwinding = findings->ending == REACHED_CALL;
    int asks_position = call->si_syscall == SYS_lseek && registers[REG_RSI] == 0 && registers[REG_RDX] == SEEK_CUR;
    if (call->si_syscall == SYS_write) registers[REG_RAX] = registers[REG_RDX];
    else if (asks_position) registers[REG_RAX] = -ESPIPE;
    else if (is_unwinding && call->si_syscall == SYS_read) registers[REG_RAX] = -EAGAIN;
    else if (is_unwinding) _exit(0);
    else end_child(MADE_SYSTEM_CALL, call->si_syscall);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define UNLESS(value, skipped) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skipped)
#define ALLOW(name) UNLESS(SYS_##name, 1), ANSWER(ALLOW)
#define ALLOW_IF(name, argument, mask, value) \
    UNLESS(SYS_##name, 5), LOAD(args[argument]), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask), UNLESS(value, 1), ANSWER(ALLOW), ANSWER(TRAP)

/* Leaves it clocks and its own memory. */
static void forbid_system_calls(void) {
    struct sock_filter rules[] = {
        LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0), ANSWER(TRAP), LOAD(nr),
        ALLOW(clock_gettime), ALLOW(gettimeofday), ALLOW(time), ALLOW(times), ALLOW(getrusage),
        ALLOW(getpid), ALLOW(gettid), ALLOW(getcpu), ALLOW(fstat), ALLOW(newfstatat), ALLOW(sysinfo),
        ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn), ALLOW(exit), ALLOW(exit_group),
        ALLOW(brk), ALLOW(munmap), ALLOW(mremap), ALLOW(mincore), ALLOW(pread64),
        ALLOW_IF(mmap, 3, MAP_SHARED | MAP_PRIVATE, MAP_PRIVATE),
        ALLOW_IF(madvise, 2, UINT32_MAX, MADV_HUGEPAGE),
        ANSWER(TRAP),
    };
    struct sock_fprog filter = {LENGTH(rules), rules};
    require(!sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = on_system_call, .sa_flags = SA_SIGINFO}, NULL));
    require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    /* Without the flag, some kernels slow down the loads of a filtered process. */
    require(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter));
}

/* It dies with the rank, first of all if memory runs out, and without a core file or any handler of the program's. */
static void die_quietly(void) {
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSYS);
    require(!sigprocmask(SIG_SETMASK, &blocked, NULL));
    require(!prctl(PR_SET_PDEATHSIG, SIGKILL));
    int file = open("/proc/self/oom_score_adj", O_WRONLY);
    if (file >= 0) require(write(file, "1000", strlen("1000")) > 0);
    require(!prctl(PR_SET_DUMPABLE, 0));
}

static void die_after(int64_t ns) {
    struct sigevent end = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec limit = {.it_value = timespec_of(ns)};
    int timer;
    require(!syscall(SYS_timer_create, CLOCK_PROCESS_CPUTIME_ID, &end, &timer));
    require(!syscall(SYS_timer_settime, timer, 0, &limit, NULL));
}

/* A variant's values mean nothing. They must raise no exception, nor cost more than the program's. */
static void ignore_values(const errand *e) {
    _mm_setcsr((_mm_getcsr() | _MM_MASK_MASK) & ~_MM_EXCEPT_MASK);
    if (e->flushes_denormals) _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
}

static void start_clock(int64_t period_ns) {
    const int file = open_clock(0, period_ns);
    require(file >= 0 && (own_ring = map_ring(file)) && !ioctl(file, PERF_EVENT_IOC_ENABLE, 0));
}

static loop_counts *counts_of_loop(void) { return (loop_counts *)own_errand->image_address; }

static void start_run(void) {
    ring_entry unused;
    memcpy((char *)own_errand->jump_address, findings->runs ? own_errand->jump : own_errand->first_jump, JUMP_BYTES);
    *counts_of_loop() = (loop_counts){.tape_position = tape};
    /* Otherwise every run would be sampled at the same points of a short burst. */
    int64_t start_ns = now_ns() + (int64_t)(mix(0, (uint64_t)now_ns()) % (uint64_t)own_errand->period_ns);
    while (now_ns() < start_ns || take_entry(own_ring, end_of_ring(own_ring), &unused)) {}
    findings->ending = RUNNING;
    child_start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void become_child(const errand *e, int is_scout) {
    own_errand = e;
    warm_runs = is_scout ? 0 : e->warm_runs;
    if (is_scout) open_pagemap();
    require(protect_shared_memory((const void *[]){findings, page_list()}));
    die_quietly();
    if (!is_scout) take_over_pages();
    apply_patch(e);
    if (memcmp(e->first_jump, e->jump, JUMP_BYTES)) make_tape();
    start_clock(e->period_ns);
    die_after(e->limit_ns + (is_scout ? bytes_of_copy() * COPY_NS_PER_BYTE : 0));
    forbid_system_calls();
    ignore_values(e);
    if (warm_runs) {
        ucontext_t *start = prepare_rewinding();
        require(start && !getcontext(start));
        if (!findings->runs) require(save_memory());
    }
    start_run();
}

static void count_samples(void) {
    ring_entry entry;
    for (const uint64_t end = end_of_ring(own_ring); take_entry(own_ring, end, &entry);) {
        if (!is_sample_of_program(&entry)) continue;
        findings->samples++;
        findings->samples_in_loop += own_errand->loop_begin <= entry.sample.address && entry.sample.address < own_errand->loop_end;
    }
}

/* To so many earlier ones. */
static void add_time(int64_t ns, int count) {
    int place = count;
    for (; place && findings->times_ns[place - 1] > ns; place--) findings->times_ns[place] = findings->times_ns[place - 1];
    findings->times_ns[place] = ns;
    findings->ns = findings->times_ns[count / 2];
}

void report_burst(void) {
    const int64_t ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - child_start_ns;
    const int timed_before = findings->runs - (warm_runs > 0);
    if (timed_before >= 0) {
        count_samples();
        add_time(ns, timed_before);
    }
    if (findings->runs++ && memcmp(&findings->counts, counts_of_loop(), sizeof findings->counts)) end_child(NOT_REPEATABLE, 0);
    findings->counts = *counts_of_loop();
    if (findings->runs <= warm_runs) rewind_child();
    findings->met_denormals = !!(_mm_getcsr() & (_MM_EXCEPT_DENORM | _MM_EXCEPT_UNDERFLOW));
    list_written_pages();
    findings->ending = REACHED_CALL;
    findings->end_site = site_key();
    _exit(0);
}

void run_child(const errand *e, int is_scout) {
    int status = 0;
    *findings = (child_result){.ending = PREPARING};
    /* Unlike `fork`, this runs no library's handlers, and the program gets no SIGCHLD and cannot wait for the child. */
    pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
    if (child == 0) return become_child(e, is_scout);
    if (child < 0) return (void)(*findings = (child_result){.ending = SYSTEM_ERROR, .detail = errno});
    while (waitpid(child, &status, __WCLONE) < 0 && errno == EINTR) {}
    if (findings->ending > RUNNING) return;
    int was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (was_killed && findings->ending == PREPARING) *findings = (child_result){.ending = SYSTEM_ERROR, .detail = ENOMEM};
    else if (was_killed) findings->ending = TIMED_OUT;
    else if (WIFSIGNALED(status)) *findings = (child_result){.ending = CRASHED, .detail = WTERMSIG(status)};
    else findings->ending = EXITED;
}

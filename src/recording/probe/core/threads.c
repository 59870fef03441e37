#include "threads.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "calls.h"
#include "cancelling.h"
#include "children.h"
#include "modules.h"

/* What a thread still uses after the probe has seen it end, at most. */
enum { EXIT_NS = 100000 };

typedef struct enrolled {
    struct enrolled *previous, *next;
    /* NULL unless it is in the list. */
    thread_state *state;
    pid_t id;
    /* The lane that it was created for, and the function that it runs there. */
    lane *born_lane;
    uintptr_t code;
    int is_of_runtime;
    /* Its processor time when it, or else the recording, began. */
    int64_t start_cpu_ns;
} enrolled;

static THREAD_LOCAL enrolled self;

static struct {
    pthread_key_t exit_key;
    int is_prepared, is_recording;
    enrolled *first;
    int64_t start_cpu_ns, early_work_ns;
    /* A shell that has become this program may have had some. */
    int64_t early_children_ns;
    /* Of the threads that have ended since the start. */
    int64_t past_cpu_ns, past_work_ns, past_created_cpu_ns, past_hits;
    /* It stands in for a lane for which there was no memory. The record has then ended. */
    lane nowhere;
} threads;

static int64_t cpu_time_of(const enrolled *thread) { return clock_ns(thread->state->cpu_clock) - thread->start_cpu_ns; }

static int is_created(const enrolled *thread) { return thread->state->idle_sleep == ALL_SLEEP; }

static int64_t site_of(const enrolled *thread, site_set *known) {
    return thread->code && thread->state->lane == thread->born_lane ? logged_site_of(thread->code, known) : 0;
}

static void leave_lane(void) {
    if (!process.is_on || !this_thread.is_in_burst || !self.state) return;
    int64_t time_ns = pause_unless_in_call();
    end_burst_of_thread(site_of(&self, &this_thread.lane->sites), time_ns);
}

static void leave_list(void) {
    lock_threads();
    const int64_t cpu_ns = cpu_time_of(&self);
    if (threads.is_recording) {
        threads.past_cpu_ns += cpu_ns + EXIT_NS;
        threads.past_work_ns += this_thread.work_ns;
        threads.past_created_cpu_ns += is_created(&self) ? cpu_ns : 0;
    } else if (self.born_lane) {
        threads.early_work_ns += cpu_ns;
    }
    if (self.next) self.next->previous = self.previous;
    *(self.previous ? &self.previous->next : &threads.first) = self.next;
    self.state = NULL;
    unlock_threads();
}

/* Another destructor may make a call after this one. The thread is then started again. */
static void end_thread(void *unused) {
    PUT_OFF_CANCELLING;
    (void)unused;
    lock_threads();
    leave_lane();
    this_thread.is_in_call = 1;
    if (this_thread.meter) threads.past_hits += hits_in(&this_thread.meter->perf);
    forget_counters();
    NOTIFY(thread_ends);
    leave_list();
    unlock_threads();
    this_thread = (thread_state){0};
}

static void join_list(void) {
    if (self.state || !threads.is_prepared) return;
    pthread_getcpuclockid(pthread_self(), &this_thread.cpu_clock);
    self.id = (pid_t)syscall(SYS_gettid);
    self.state = &this_thread;
    self.previous = NULL;
    self.next = threads.first;
    if (self.next) self.next->previous = &self;
    threads.first = &self;
    pthread_setspecific(threads.exit_key, &self);
}

/* The other threads are gone there. */
static void forget_others_in_child(void) {
    renew_lock_of_threads();
    threads.first = NULL;
    self.state = NULL;
    join_list();
}

LOADS(core, load_threads) {
    if (!process.folder[0]) return;
    threads.is_prepared = !pthread_key_create(&threads.exit_key, end_thread) && !pthread_atfork(NULL, NULL, forget_others_in_child);
    self.born_lane = main_lane();
    join_list();
}

int can_follow_threads(void) { return threads.is_prepared && (process.is_on || !process.header); }

lane *lane_as_creator(void) { return this_thread.lane ? this_thread.lane : self.born_lane; }

int is_thread_of_runtime(void) { return self.is_of_runtime && !this_thread.lane; }

/* `record` looks whether the module is a runtime that the probe does not know. */
static void define_code(uintptr_t code) {
    module *m = code ? module_at(code) : NULL;
    if (!m || m->has_started_thread) return;
    m->has_started_thread = 1;
    define_module(m);
    define(&(thread_code_record){.kind = THREAD_CODE, .module = m->number});
}

/* The thread may be another than this one. */
static void begin_burst_of(const enrolled *thread) {
    thread_state *state = thread->state;
    watch_sleep(state, ALL_SLEEP);
    state->idle_ns = 0;
    append(&thread->born_lane->events, &(edge_record){.kind = THREAD_RUNS, .time_ns = state->compared_ns});
    open_burst(state, state->compared_ns);
    __atomic_store_n(&state->lane, thread->born_lane, __ATOMIC_RELEASE);
}

void enrol_thread(lane *own, uintptr_t code) {
    this_thread.is_in_call = 1;
    lock_threads();
    self = (enrolled){.born_lane = own, .code = code, .is_of_runtime = !own};
    join_list();
    const int is_recorded = own && threads.is_recording && process.is_on;
    if (!is_recorded) this_thread.is_in_call = 0;
    unlock_threads();
    if (!is_recorded) return;
    open_lane(own);
    define_code(code);
    start_counters();
    clear_counts();
    begin_burst_of(&self);
    this_thread.is_in_call = 0;
    resume_counters();
}

/* Gives the lane on which this thread is to be recorded. */
static lane *settle(void) {
    if (!self.state) self.start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    join_list();
    if (!self.born_lane) self.born_lane = lane_of_stranger();
    if (!self.born_lane) give_up();
    return self.born_lane ? self.born_lane : &threads.nowhere;
}

void start_first_thread(void) {
    lock_threads();
    this_thread.lane = settle();
    open_first_lane(this_thread.lane);
    this_thread.idle_ns = 0;
    skip_sleep(now_ns());
    unlock_threads();
}

void start_earlier_threads(void) {
    if (!process.is_tracing) return;
    lock_threads();
    for (enrolled *thread = threads.first; thread; thread = thread->next) {
        thread->start_cpu_ns = clock_ns(thread->state->cpu_clock);
        if (!thread->born_lane || thread->state->lane) continue;
        open_lane(thread->born_lane);
        define_code(thread->code);
        start_counters_of(thread->state, thread->id);
        begin_burst_of(thread);
    }
    threads.start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (process.is_alone) threads.early_children_ns = cpu_time_of_children();
    threads.is_recording = 1;
    unlock_threads();
}

void start_thread(void) {
    lock_threads();
    const int is_new = !this_thread.lane;
    if (is_new) this_thread.lane = settle();
    open_lane(this_thread.lane);
    unlock_threads();
    if (is_new && process.is_tracing) start_counters();
}

int move_to_lane(lane *own) {
    if (own == this_thread.lane) return 1;
    if (!own) return give_up() != NULL;
    const int is_new = !this_thread.lane;
    leave_lane();
    this_thread.is_in_call = 1;
    this_thread.idle_sleep = NO_SLEEP;
    open_lane(own);
    this_thread.lane = own;
    if (is_new) start_counters();
    clear_counts();
    return 1;
}

void note_early_work(int64_t ns) { __atomic_add_fetch(&threads.early_work_ns, ns, __ATOMIC_RELAXED); }

int64_t cpu_time_of_created_threads(void) {
    lock_threads();
    int64_t total_ns = threads.past_created_cpu_ns;
    for (const enrolled *thread = threads.first; thread; thread = thread->next) total_ns += is_created(thread) ? cpu_time_of(thread) : 0;
    unlock_threads();
    return total_ns;
}

int64_t hits_of_all_threads(void) {
    lock_threads();
    int64_t hits = threads.past_hits;
    for (const enrolled *thread = threads.first; thread; thread = thread->next)
        if (thread->state->meter) hits += hits_in(&thread->state->meter->perf);
    unlock_threads();
    return hits;
}

/* A thread's log is its own, so these events go among the definitions. Gives the burst's useful time. */
static int64_t define_open_burst(const enrolled *thread, int64_t time_ns) {
    thread_state state = *thread->state;
    if (!state.is_in_burst || !state.lane) return 0;
    open_burst_record burst = {.kind = OPEN_BURST, .thread = state.lane->number, .records = length_of(&state.lane->events)};
    const int64_t seen_ns = now_ns();
    const int64_t idle_ns = state.idle_ns + sleep_until(&state, seen_ns);
    const int64_t end_ns = thread == &self ? time_ns : seen_ns;
    /* The thread may be adding to its own set of sites just now. */
    static site_set sites;
    const int64_t site = site_of(thread, &sites);
    lock_definitions();
    define(&burst);
    define(&(poll_time_record){.kind = POLL_TIME, .time_ns = end_ns, .total_ns = idle_ns});
    define_counts(state.meter, thread == &self, end_ns);
    define(&(edge_record){.kind = THREAD_STOPS, .time_ns = end_ns, .site = site});
    unlock_definitions();
    note_end(end_ns);
    return end_ns - state.burst_start_ns - idle_ns;
}

void end_threads(int64_t time_ns) {
    if (!threads.is_recording) return;
    lock_threads();
    int64_t unseen_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - threads.start_cpu_ns - threads.past_cpu_ns;
    int64_t seen_ns = threads.past_cpu_ns, work_ns = threads.past_work_ns;
    for (const enrolled *thread = threads.first; thread; thread = thread->next) {
        const int64_t cpu_ns = cpu_time_of(thread);
        unseen_ns -= cpu_ns;
        seen_ns += cpu_ns;
        work_ns += thread->state->work_ns + define_open_burst(thread, time_ns);
    }
    /* A runtime spins while it waits, and a burst may be asleep. The lesser of the two times has neither. */
    cpu_time_record entry = {.kind = CPU_TIME, .counted_ns = work_ns < seen_ns ? work_ns : seen_ns};
    entry.process_ns = entry.counted_ns + (unseen_ns > 0 ? unseen_ns : 0);
    entry.early_ns = threads.early_work_ns;
    entry.children_ns = process.is_alone ? cpu_time_of_children() - threads.early_children_ns : 0;
    define(&entry);
    unlock_threads();
}

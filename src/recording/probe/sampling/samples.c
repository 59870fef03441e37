/* Samples every thread of a trace, and logs its samples in RANK.THREAD.sampled. `ingest` names their addresses. */
#include "../core/base.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "../core/calls.h"
#include "../core/modules.h"
#include "../core/sets.h"
#include "sampler.h"

/* They are logged as a burst ends, or in a long one with pauses once there are so many. */
enum { MAX_UNLOGGED = 4096 };

static int is_sampling;
/* Why a thread's time or counters are not sampled: the number of an error. */
static int first_error;
static int has_spared_processor;

static void log_for_members(logfile *log, sample_record entry, const meter *m, const sample *taken) {
    for (int member = 0; member < m->count; member++) {
        const recipe *own = &m->recipes[member];
        if (!leaves_samples(m, member)) continue;
        for (int i = 0; i < own->term_count; i++) {
            if (own->inputs[i] != taken->input || !own->weights[i]) continue;
            entry.counter = member;
            entry.weight = taken->weight * own->weights[i];
            append(log, &entry);
        }
    }
}

static void log_sample(logfile *log, const meter *m, const sample *taken) {
    module *code = module_at(taken->address);
    sample_record entry = {.kind = SAMPLE, .counter = NONE, .time_ns = taken->time_ns, .weight = taken->weight, .module = NONE};
    entry.is_in_call = !taken->is_in_program || (code && code->is_probe);
    if (code) {
        if (!code->is_defined) define_module(code);
        entry.module = code->number;
        entry.address = (int64_t)(taken->address - code->bias);
    }
    if (taken->input == NONE) append(log, &entry);
    /* The counters stand still in a call. */
    else if (m && !entry.is_in_call) log_for_members(log, entry, m, taken);
}

/* A thread of a pool that has left a lane can still write there, beside the one that has it now. */
static void log_samples(const sampler *s, const sample samples[], size_t count) {
    const thread_state *thread = s->owner;
    lane *own = __atomic_load_n(&thread->lane, __ATOMIC_ACQUIRE);
    if (!own || !own->samples.name.text[0]) return;
    const int program_errno = errno;
    pthread_mutex_lock(&own->samples_mutex);
    for (size_t i = 0; i < count; i++) log_sample(&own->samples, s->meter, &samples[i]);
    pthread_mutex_unlock(&own->samples_mutex);
    errno = program_errno;
}

static void choose_periods(void) {
    for (int member = 0; member < counted_set.count; member++) {
        counter *c = &settings.counters[counted_set.members[member]];
        c->sample_period = first_period_of(c);
        if (c->term_count && c->terms[0].event.type != PERF_TYPE_SOFTWARE) has_spared_processor |= !may_sample_processor();
    }
}

static void note_error(void) { if (!first_error) first_error = errno; }

static void start_sampling(thread_state *thread, pid_t id, meter *m) {
    sampler *s = thread->sampler ? thread->sampler : start_sampler(id, FIRST_PERIOD_NS, thread);
    if (!s) return note_error();
    if (m && !follow_meter(s, m)) note_error();
    if (id && !thread->is_in_call) mark_run(s);
    __atomic_store_n(&thread->sampler, s, __ATOMIC_RELEASE);
}

static void note_run(void) { if (this_thread.sampler) mark_run(this_thread.sampler); }
static void note_stop(void) { if (this_thread.sampler) mark_stop(this_thread.sampler); }

static void log_own_samples(void) { if (this_thread.sampler) take_samples(this_thread.sampler, log_samples); }

static void collect(void) {
    sampler *s = this_thread.sampler;
    if (!s) return;
    /* A handler of a signal must not come in here again. */
    const int was_in_call = this_thread.is_in_call;
    this_thread.is_in_call = 1;
    collect_samples(s);
    if (s->count > MAX_UNLOGGED) log_own_samples();
    this_thread.is_in_call = was_in_call;
}

static void stop_following_meter(void) {
    collect();
    log_own_samples();
    if (this_thread.sampler) leave_meter(this_thread.sampler);
}

static void stop_sampling(void) {
    sampler *s = this_thread.sampler;
    if (!s) return;
    stop_following_meter();
    this_thread.sampler = NULL;
    end_sampler(s);
}

static void enable_clock(void) { if (this_thread.sampler) ioctl(this_thread.sampler->time.sources[0].file, PERF_EVENT_IOC_ENABLE, 0); }

static void log_all_samples(void) {
    const int was_in_call = this_thread.is_in_call;
    this_thread.is_in_call = 1;
    take_all_samples(log_samples);
    this_thread.is_in_call = was_in_call;
}

static void finish(void) {
    log_all_samples();
    sampling_record entry = {.kind = SAMPLING, .error = first_error, .has_spared_processor = has_spared_processor};
    entry.lost = sampling_mishaps.lost;
    entry.throttled = sampling_mishaps.throttled;
    define(&entry);
}

/* Another library may come to lie at the same addresses, so the samples must find their module before it goes. */
int dlclose(void *library) {
    if (!is_sampling || !process.is_on) return NEXT(dlclose)(library);
    const int is_watched = is_watching();
    int64_t paused_ns = is_watched ? pause_burst() : 0;
    log_all_samples();
    if (is_watched) continue_burst(paused_ns);
    const int result = NEXT(dlclose)(library);
    if (is_watched) paused_ns = pause_burst();
    forget_unloaded_modules();
    if (is_watched) continue_burst(paused_ns);
    return result;
}

LOADS(client, load_samples) {
    static client samples = {
        .process_starts = choose_periods,
        .counters_start = start_sampling,
        .counters_end = stop_following_meter,
        .thread_ends = stop_sampling,
        .events_were_disabled = enable_clock,
        .burst_is_logged = log_own_samples,
        .threads_stop = log_all_samples,
        .process_finishes = finish,
    };
    is_sampling = setting("sample") != NULL;
    if (!is_sampling) return;
    add_client(&samples);
    edges = (edge_hooks){.program_runs = note_run, .program_stops = note_stop, .counters_have_paused = collect};
}

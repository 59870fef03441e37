#include "sampler.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "../core/clock.h"
#include "../core/heapless.h"

enum { FIRST_CAPACITY = 2048 };

mishaps sampling_mishaps;

static ring no_ring;

/* Take its lock before that of a sampler. */
static struct {
    spinlock lock;
    sampler *first;
    int has_helper;
} all;

/* From here to `empty_rings`, all may run on the helper. */

static void count_mishaps(int64_t *kind, int64_t count) { __atomic_add_fetch(kind, count, __ATOMIC_RELAXED); }

static int make_room(sampler *s) {
    if (s->count < s->capacity) return 1;
    const size_t bytes = s->capacity * sizeof *s->collected;
    const long moved = system_call(SYS_mremap, s->collected, bytes, 2 * bytes, MREMAP_MAYMOVE);
    if ((void *)moved == MAP_FAILED) return 0;
    s->collected = (sample *)moved;
    s->capacity *= 2;
    return 1;
}

static source *source_with(feed *f, uint64_t id) {
    for (source *own = f->sources; own < f->sources + f->source_count; own++)
        if (own->period && own->id == id) return own;
    return NULL;
}

static void keep_sample(sampler *s, feed *f, const ring_entry *entry, int is_in_program) {
    source *own = source_with(f, entry->sample.id);
    if (!own) return;
    own->count++;
    own->recent_count++;
    if (!make_room(s)) return count_mishaps(&sampling_mishaps.lost, 1);
    const int input = f == &s->time ? NONE : (int)(own - f->sources);
    s->collected[s->count++] = (sample){(int64_t)entry->sample.time_ns, own->period, entry->sample.address, input, is_in_program};
}

/* The kernel has stopped the event, so a counter has missed something. */
static void note_throttling(sampler *s, feed *f, const ring_entry *entry) {
    source *own = source_with(f, entry->throttled.id);
    count_mishaps(&sampling_mishaps.throttled, 1);
    if (f == &s->counts) s->meter->is_spoiled = 1;
    if (own) own->is_throttled = 1;
}

/* Gives the time of the last sample, or 0. */
static int64_t empty_feed(sampler *s, feed *f) {
    const uint64_t end = end_of_ring(f->ring);
    const uint64_t runs_until = __atomic_load_n(&f->runs_until, __ATOMIC_ACQUIRE);
    const uint64_t runs_from = f->runs_from;
    int64_t last_ns = 0;
    ring_entry entry;
    for (uint64_t position = start_of_ring(f->ring); take_entry(f->ring, end, &entry); position = start_of_ring(f->ring)) {
        if (entry.header.type == PERF_RECORD_LOST) count_mishaps(&sampling_mishaps.lost, (int64_t)entry.lost.count);
        if (entry.header.type == PERF_RECORD_THROTTLE) note_throttling(s, f, &entry);
        if (!is_sample_of_program(&entry)) continue;
        keep_sample(s, f, &entry, runs_from <= position && position < runs_until);
        last_ns = (int64_t)entry.sample.time_ns;
    }
    /* Not before, because all of those samples had the old period. */
    for (source *own = f->sources; own < f->sources + f->source_count; own++)
        if (own->is_throttled) slow_down(own);
    return last_ns;
}

static void pace_counters(feed *f, int64_t time_ns) {
    int sharers = 0;
    for (int i = 0; i < f->source_count; i++) sharers += f->sources[i].period != 0;
    for (int i = 0; i < f->source_count; i++)
        if (f->sources[i].period) pace_counter(&f->sources[i], sharers, time_ns);
}

static void collect_while_locked(sampler *s) {
    const int64_t tick_ns = empty_feed(s, &s->time);
    const int64_t overflow_ns = empty_feed(s, &s->counts);
    pace_clock(&s->time.sources[0]);
    pace_counters(&s->counts, tick_ns > overflow_ns ? tick_ns : overflow_ns);
}

static int has_entries(const feed *f) { return end_of_ring(f->ring) != start_of_ring(f->ring); }

static void empty_rings(void) {
    take(&all.lock);
    for (sampler *s = all.first; s; s = s->next) {
        take(&s->lock);
        collect_while_locked(s);
        release(&s->lock);
    }
    release(&all.lock);
}

void collect_samples(sampler *s) {
    if (!has_entries(&s->time) && !has_entries(&s->counts)) return;
    const int program_errno = errno;
    take(&s->lock);
    collect_while_locked(s);
    release(&s->lock);
    errno = program_errno;
}

void keep_period(sampler *s, int64_t period_ns, int64_t count) {
    take(&s->lock);
    restart_clock(&s->time.sources[0], period_ns, count);
    release(&s->lock);
}

static void hand_over(sampler *s, sample_taker *taker) {
    if (s->count) taker(s, s->collected, s->count);
    s->count = 0;
}

void take_samples(sampler *s, sample_taker *taker) {
    if (!s->count) return;
    take(&s->lock);
    hand_over(s, taker);
    release(&s->lock);
}

void take_all_samples(sample_taker *taker) {
    take(&all.lock);
    for (sampler *s = all.first; s; s = s->next) {
        take(&s->lock);
        collect_while_locked(s);
        hand_over(s, taker);
        release(&s->lock);
    }
    release(&all.lock);
}

/* Says whether it has worked. */
static int add_source(feed *f, int place, int file, int64_t period, int64_t brisk_count, int ring_file) {
    source added = {.file = file, .period = period, .least_period = period, .since_ns = now_ns()};
    added.brisk_count = brisk_count;
    if (ioctl(file, PERF_EVENT_IOC_ID, &added.id)) return 0;
    f->sources[place] = added;
    if (file != ring_file) return !ioctl(file, PERF_EVENT_IOC_SET_OUTPUT, ring_file);
    ring *mapped = map_ring(file);
    if (mapped) f->ring = mapped;
    return mapped && watch_ring_of(file);
}

static void empty_out(feed *f) {
    if (f->ring != &no_ring) unmap_ring(f->ring);
    *f = (feed){.ring = &no_ring};
}

/* The program may have closed it, and have a file of its own under that number. */
static void close_clock(const source *clock) {
    uint64_t id;
    if (clock->period && !ioctl(clock->file, PERF_EVENT_IOC_ID, &id) && id == clock->id) close(clock->file);
}

static void free_sampler(sampler *s) {
    const int error = errno;
    close_clock(&s->time.sources[0]);
    empty_out(&s->time);
    if (s->collected != MAP_FAILED) munmap(s->collected, s->capacity * sizeof *s->collected);
    give_pages_back(s, sizeof *s);
    errno = error;
}

static int has_helper(void) {
    take(&all.lock);
    if (!all.has_helper) all.has_helper = start_helper(empty_rings);
    release(&all.lock);
    return all.has_helper;
}

static int start_clock(sampler *s, pid_t thread, int64_t period_ns) {
    int file = open_clock(thread, period_ns);
    if (file >= 0) file = out_of_the_way(file);
    if (file < 0) return 0;
    s->time.source_count = 1;
    if (!has_helper()) return close(file), 0;
    return add_source(&s->time, 0, file, period_ns, BRISK_SAMPLES_OF_TIME, file) && !ioctl(file, PERF_EVENT_IOC_ENABLE, 0);
}

sampler *start_sampler(pid_t thread, int64_t first_period_ns, void *owner) {
    sampler *s = take_pages(sizeof *s);
    if (!s) return NULL;
    *s = (sampler){.owner = owner, .time.ring = &no_ring, .counts.ring = &no_ring, .capacity = FIRST_CAPACITY};
    s->collected = mmap(NULL, s->capacity * sizeof *s->collected, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, NONE, 0);
    if (s->collected == MAP_FAILED || !start_clock(s, thread, allowed_period_ns(first_period_ns))) return free_sampler(s), NULL;
    take(&all.lock);
    s->next = all.first;
    if (s->next) s->next->previous = s;
    all.first = s;
    release(&all.lock);
    return s;
}

/* Without a ring it would not show if the kernel throttled them. */
static void stop_overflows(const perf_group *group) {
    const int error = errno;
    const int64_t never = INT64_MAX;
    for (int place = 0; place < group->count; place++)
        if (group->periods[place]) ioctl(group->files[place], PERF_EVENT_IOC_PERIOD, &never);
    errno = error;
}

int follow_meter(sampler *s, meter *m) {
    const perf_group *group = &m->perf;
    int ring_file = NONE, has_worked = 1;
    take(&s->lock);
    s->meter = m;
    s->counts.source_count = group->count;
    for (int place = 0; place < group->count && has_worked; place++) {
        if (!group->periods[place]) continue;
        if (ring_file == NONE) ring_file = group->files[place];
        /* A count for each second is only as exact as its time. */
        if (m->is_fine_grained) s->time.sources[0].brisk_count = BRISK_SAMPLES_OF_COUNTER;
        has_worked = add_source(&s->counts, place, group->files[place], group->periods[place], BRISK_SAMPLES_OF_COUNTER, ring_file);
    }
    if (!has_worked) {
        empty_out(&s->counts);
        stop_overflows(group);
    }
    release(&s->lock);
    return has_worked;
}

void leave_meter(sampler *s) {
    take(&s->lock);
    empty_out(&s->counts);
    s->meter = NULL;
    release(&s->lock);
}

void end_sampler(sampler *s) {
    take(&all.lock);
    if (s->next) s->next->previous = s->previous;
    *(s->previous ? &s->previous->next : &all.first) = s->next;
    release(&all.lock);
    free_sampler(s);
}

/* The tasks of LLVM's runtime.
 *
 * The runtime allocates a task's own variables, and behind them the shared ones. It is asked for room between the two, where the
 * probe's label goes. That is copied with the task, as for each task of a loop. */
#include "llvm.h"
#include "tasks.h"
#include "visits.h"

typedef struct task task;
typedef int32_t task_entry(int32_t thread, task *own);

/* As far as the probe needs to know it. */
struct task {
    void *shared;
    task_entry *entry;
};

typedef struct {
    task_label label;
    /* Where in the task its first iteration is, or 0. */
    ptrdiff_t offset_of_bound;
    /* An untied task is run once for each of its parts. */
    uint64_t starts;
} trailer;

static trailer *trailer_of(const task *own) { return (trailer *)own->shared - 1; }

static int32_t run_task(int32_t thread, task *own) {
    const trailer known = *trailer_of(own);
    const uint64_t bound = known.offset_of_bound ? *(uint64_t *)((char *)own + known.offset_of_bound) : 0;
    const uint64_t part = mix(mix(0, bound), ++trailer_of(own)->starts);
    running_task running;
    begin_task(&running, &known.label, part);
    int32_t result = ((task_entry *)known.label.code)(thread, own);
    end_task(&running);
    return result;
}

STANDS_BEFORE(task *, __kmpc_omp_task_alloc, (WHO, int32_t flags, size_t own_bytes, size_t shared_bytes, task_entry *entry)) {
    const visit own = begin_visit(NULL, CALLER);
    __typeof__(&__kmpc_omp_task_alloc) real = REAL_FOR(__kmpc_omp_task_alloc, CALLER);
    if (!own.is_watched) return real(place, thread, flags, own_bytes, shared_bytes, entry);
    const size_t padded_bytes = (own_bytes + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
    /* Without shared variables it would not say where they lie. */
    task *made = real(place, thread, flags, padded_bytes + sizeof(trailer), shared_bytes ? shared_bytes : sizeof(void *), run_task);
    *trailer_of(made) = (trailer){.label = label_task((uintptr_t)entry)};
    end_visit(&own);
    return made;
}

static task *with_bound(task *pattern, const uint64_t *first) {
    if (pattern->entry == run_task) trailer_of(pattern)->offset_of_bound = (const char *)first - (char *)pattern;
    return pattern;
}

#define NEEDS int32_t count, void *needs, int32_t distinct_count, void *distinct_needs
#define TASK_LOOP task *pattern, int can_wait, uint64_t *first, uint64_t *last, int64_t step, int has_no_group, int schedule, uint64_t grain

VISITS_FOR(int32_t, TASK, __kmpc_omp_task, (WHO, task *made), (place, thread, made))
VISITS_FOR(int32_t, TASK, __kmpc_omp_task_with_deps, (WHO, task *made, NEEDS), (place, thread, made, count, needs, distinct_count, distinct_needs))
VISITS(TASK, __kmpc_taskloop, (WHO, TASK_LOOP, void *copy),
       (place, thread, with_bound(pattern, first), can_wait, first, last, step, has_no_group, schedule, grain, copy))
VISITS(TASK, __kmpc_taskloop_5, (WHO, TASK_LOOP, int modifier, void *copy),
       (place, thread, with_bound(pattern, first), can_wait, first, last, step, has_no_group, schedule, grain, modifier, copy))

VISITS_FOR(int32_t, TASKWAIT, __kmpc_omp_taskwait, (WHO), (place, thread))
VISITS(TASKWAIT, __kmpc_end_taskgroup, (WHO), (place, thread))
VISITS(TASKWAIT, __kmpc_omp_wait_deps, (WHO, NEEDS), (place, thread, count, needs, distinct_count, distinct_needs))
VISITS(TASKWAIT, __kmpc_omp_taskwait_deps_51, (WHO, NEEDS, int32_t has_no_wait),
       (place, thread, count, needs, distinct_count, distinct_needs, has_no_wait))
VISITS_FOR(int32_t, NULL, __kmpc_omp_taskyield, (WHO, int part), (place, thread, part))

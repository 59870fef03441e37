/* Stands before the C library's ways to create and join a thread, so that each has the same lane in every run. */
#include "base.h"

#include <errno.h>
#include <stdlib.h>

#include "calls.h"
#include "loading.h"

/* The probe needs some of a thread's stack. A thread with less runs unwatched, and `record` says so if it does much. */
enum { MIN_STACK_BYTES = 64 << 10 };

/* Older C libraries lack the header of C11's threads. */
int thrd_create(pthread_t *thread, int (*work)(void *), void *argument);
int thrd_join(pthread_t thread, int *result);

typedef struct {
    void *work, *argument;
    /* NULL for a thread of a runtime. */
    lane *own;
} birth;

static int has_room_on_stack(const pthread_attr_t *attributes) {
    size_t bytes = 0;
    return !attributes || pthread_attr_getstacksize(attributes, &bytes) || bytes >= MIN_STACK_BYTES;
}

/* NULL if the thread is to run unwatched. */
static birth *plan_birth(void *work, void *argument, int is_for_runtime) {
    lane *creator = lane_as_creator();
    birth *planned = is_for_runtime || creator ? malloc(sizeof *planned) : NULL;
    if (!planned) return NULL;
    *planned = (birth){work, argument, is_for_runtime ? NULL : take_lane_of_child(creator)};
    if (is_for_runtime) return planned;
    /* It will wait for its threads. */
    if (creator->kind != MEMBER && !this_thread.idle_sleep) watch_sleep(&this_thread, SLEEP_BESIDE_WORK);
    if (planned->own) return planned;
    free(planned);
    return NULL;
}

static birth *prepare(const pthread_attr_t *attributes, void *work, void *argument) {
    load_probe();
    if (!can_follow_threads() || !has_room_on_stack(attributes)) return NULL;
    const int is_for_runtime = this_thread.is_in_call || is_thread_of_runtime();
    if (!is_watching()) return plan_birth(work, argument, is_for_runtime);
    const int64_t paused_ns = pause_burst();
    birth *planned = plan_birth(work, argument, is_for_runtime);
    continue_burst(paused_ns);
    return planned;
}

static void abandon(birth *planned) {
    if (planned->own) planned->own->is_taken = 0;
    free(planned);
}

static birth be_born(birth *planned) {
    const birth own = *planned;
    free(planned);
    if (own.own) hold_lane(own.own, pthread_self());
    enrol_thread(own.own, (uintptr_t)own.work);
    errno = 0;
    return own;
}

static void *run_pthread(void *planned) {
    const birth own = be_born(planned);
    return ((void *(*)(void *))own.work)(own.argument);
}

static int run_c11_thread(void *planned) {
    const birth own = be_born(planned);
    return ((int (*)(void *))own.work)(own.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *), void *argument) {
    birth *planned = prepare(attributes, work, argument);
    if (!planned) return NEXT(pthread_create)(thread, attributes, work, argument);
    int error = NEXT(pthread_create)(thread, attributes, run_pthread, planned);
    if (error) abandon(planned);
    return error;
}

int thrd_create(pthread_t *thread, int (*work)(void *), void *argument) {
    birth *planned = prepare(NULL, work, argument);
    if (!planned) return NEXT(thrd_create)(thread, work, argument);
    int error = NEXT(thrd_create)(thread, run_c11_thread, planned);
    if (error) abandon(planned);
    return error;
}

static void note_join(pthread_t joined) {
    lane *creator = lane_as_creator();
    if (creator && can_follow_threads()) free_lane_of_child(creator, joined);
}

/* The wait is idle, and a lane is free again at the same point of its creator's code in every run. The counters go on meanwhile,
 * because the thread may be cancelled there. */
#define JOINS(symbol, ...) { \
    const int is_watched = is_watching(); \
    const int64_t start_ns = is_watched ? pause_burst() : 0; \
    if (is_watched) let_run(); \
    const int error = NEXT(symbol)(thread, __VA_ARGS__); \
    if (is_watched) pause_counters(); \
    if (!error) note_join(thread); \
    if (is_watched) continue_burst(start_ns); \
    return error; \
}

int pthread_join(pthread_t thread, void **result) JOINS(pthread_join, result)
int pthread_tryjoin_np(pthread_t thread, void **result) JOINS(pthread_tryjoin_np, result)
int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *end) JOINS(pthread_timedjoin_np, result, end)
int thrd_join(pthread_t thread, int *result) JOINS(thrd_join, result)

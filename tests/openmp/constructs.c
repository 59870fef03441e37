/* One construct of OpenMP after another, chosen by the arguments. It prints a sum, and how often it has called `first`.
 *
 * Each item of work calls `first` and `second` equally often, and items differ in how often. So a burst's two counts are equal
 * only if both come from the same work. Threads nap by their process id, so that no two free runs share the work out alike.
 * With -DSDE, PAPI has the whole process's count as sde:::constructs::calls. */
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#ifdef SDE
#include <sde_lib.h>
#endif

enum { ITEMS = 24, STEPS = 3, NAP_MICROSECONDS = 300 };

static int step;
static long calls;
static long results[ITEMS * ITEMS];

__attribute__((noinline)) void first(void) { __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED); }
__attribute__((noinline)) void second(void) { __asm__ volatile(""); }

static void nap(void) { usleep((unsigned)(getpid() + omp_get_thread_num()) % 3 * NAP_MICROSECONDS); }

static long item(long i) {
    for (int k = 0; k <= i * 7 % 5; k++) first(), second();
    nap();
    __atomic_add_fetch(&results[i], i + 1, __ATOMIC_RELAXED);
    return i;
}

/* Not a constant, so that the compiler does not combine a region with its loop. */
int count = ITEMS;

static long schedules(void) {
    long sum = 0, last = 0;
#pragma omp parallel for schedule(dynamic, 2)
    for (int i = 0; i < ITEMS; i++) item(i);
#pragma omp parallel for schedule(runtime)
    for (int i = 0; i < ITEMS; i++) item(i);
#pragma omp parallel
    {
#pragma omp for schedule(static)
        for (int i = 0; i < count; i++) item(i);
#pragma omp for schedule(guided) lastprivate(last) nowait
        for (long i = count - 1; i >= 0; i -= 2) last = item(i);
#pragma omp for schedule(monotonic : dynamic) reduction(+ : sum)
        for (unsigned long long i = 0; i < (unsigned long long)count; i++) sum += item((long)i);
#pragma omp for schedule(runtime) collapse(2)
        for (unsigned i = 0; i < 3; i++)
            for (unsigned k = 0; k < (unsigned)count / 3; k++) item(i + k);
#pragma omp for schedule(dynamic)
        for (int i = ITEMS; i < count; i++) item(i);
    }
    return sum + last;
}

static long sections(void) {
    long shared = 0;
#pragma omp parallel sections
    {
#pragma omp section
        item(1);
#pragma omp section
        item(2);
#pragma omp section
        item(3);
#pragma omp section
        item(4);
    }
#pragma omp parallel reduction(+ : shared)
    {
        long own;
        nap();
#pragma omp single nowait
        item(2);
#pragma omp single copyprivate(own)
        own = item(3);
        shared += own;
        nap();
#pragma omp sections
        {
#pragma omp section
            item(1);
#pragma omp section
            item(2);
        }
    }
    return shared;
}

static long nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 4; i++) {
        item(i);
#pragma omp parallel for schedule(dynamic) num_threads(2)
        for (int k = 0; k < 5; k++) item(i + k);
#pragma omp parallel if (count < 0)
        {
#pragma omp for schedule(dynamic)
            for (int k = 0; k < 2; k++) item(k);
#pragma omp single
            item(i);
        }
    }
    return 0;
}

static long locks(void) {
    static omp_lock_t lock;
    long sum = 0;
    omp_init_lock(&lock);
#pragma omp parallel for schedule(dynamic, 3)
    for (int i = 0; i < ITEMS; i++) {
#pragma omp critical
        sum += item(i);
        omp_set_lock(&lock);
        item(i + 1);
        omp_unset_lock(&lock);
    }
    omp_destroy_lock(&lock);
    return sum;
}

static long tries(void) {
    static omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel
    {
        while (!omp_test_lock(&lock)) nap();
        item(omp_get_thread_num());
        usleep(10 * NAP_MICROSECONDS);
        omp_unset_lock(&lock);
    }
    omp_destroy_lock(&lock);
    return 0;
}

static long ordered(void) {
    long sum = 0, chain[ITEMS] = {1};
#pragma omp parallel for schedule(dynamic, 2) ordered
    for (int i = 0; i < ITEMS; i++) {
        long own = item(i);
#pragma omp task
        item(i + 1);
#pragma omp ordered
        sum = sum * 3 % 1009 + own;
    }
#pragma omp parallel for schedule(dynamic) ordered(1)
    for (int i = 1; i < ITEMS; i++) {
#pragma omp ordered depend(sink : i - 1)
        chain[i] = chain[i - 1] * 3 % 1009 + item(i);
#pragma omp ordered depend(source)
    }
    return sum + chain[ITEMS - 1];
}

static long tree(int depth) {
    long left, right;
    if (depth < 2) return item(depth);
#pragma omp task shared(left)
    left = tree(depth - 1);
#pragma omp task shared(right) if (depth > 2)
    right = tree(depth - 2);
#pragma omp taskwait
    return left + right + item(depth);
}

static long tasks(void) {
    long sum = 0, chain = 1, grown = 0;
#pragma omp parallel
    {
#pragma omp single
        {
            for (int i = 0; i < ITEMS; i++) {
#pragma omp task
                item(i);
#pragma omp task depend(inout : chain) shared(chain)
                chain = chain * 3 % 1009 + item(i);
            }
#pragma omp taskloop grainsize(2) reduction(+ : sum)
            for (int i = 0; i < count; i++) sum += item(i);
            grown = tree(5);
        }
        item(omp_get_thread_num() + step);
#pragma omp barrier
        item(step);
#pragma omp for schedule(dynamic) nowait
        for (int i = 0; i < ITEMS; i++) {
#pragma omp task
            item(i);
        }
#pragma omp single nowait
#pragma omp task untied
        for (int i = 0; i < 5; i++) {
#pragma omp task
            item(i);
        }
    }
    return sum + chain + grown;
}

/* A replay lets one thread go first that needs the lock, which another then holds while it waits for that. */
static long stalls(void) {
    static omp_lock_t lock;
    static int is_later_run;
    if (step) return 0;
    is_later_run = !access("ran", F_OK);
    fclose(fopen("ran", "w"));
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() != is_later_run) usleep(1000 * NAP_MICROSECONDS);
        omp_set_lock(&lock);
#pragma omp single nowait
        item(1);
        omp_unset_lock(&lock);
    }
    return 0;
}

/* Its loop has other bounds in each run. */
static long astray(void) {
    const int shift = getpid();
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < shift; i++)
        if (i < ITEMS) item(i);
    return 0;
}

int main(int argument_count, char **arguments) {
    static const struct { const char *name; long (*run)(void); } PARTS[] = {
        {"schedules", schedules}, {"sections", sections}, {"nested", nested}, {"locks", locks},
        {"tries", tries},         {"ordered", ordered},   {"tasks", tasks},   {"astray", astray},
        {"stalls", stalls},
    };
    long sum = 0;
#ifdef SDE
    papi_sde_register_counter(papi_sde_init("constructs"), "calls", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long, &calls);
#endif
    for (step = 0; step < STEPS; step++)
        for (int i = 1; i < argument_count; i++)
            for (size_t part = 0; part < sizeof PARTS / sizeof *PARTS; part++)
                if (!strcmp(arguments[i], PARTS[part].name)) sum += PARTS[part].run();
    for (int i = 0; i < ITEMS * ITEMS; i++) sum = sum * 31 % 1000003 + results[i];
    printf("%ld %ld\n", sum, calls);
}

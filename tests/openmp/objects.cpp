// What the runtime does for C++: it copies objects into tasks, combines them in a reduction, and passes on many shared variables.
// It prints a sum, and how often it has called `first`.
#include <atomic>
#include <cstdio>
#include <omp.h>

static std::atomic<long> calls;

extern "C" __attribute__((noinline)) void first() { calls++; }
extern "C" __attribute__((noinline)) void second() { __asm__ volatile(""); }

struct alignas(16) Number {
    long value = 0;
    Number() = default;
    Number(const Number &other) : value(other.value) { first(), second(); }
    Number &operator=(const Number &other) = default;
};

#pragma omp declare reduction(plus : Number : omp_out.value += omp_in.value, first())

#define TEN(do_with, prefix) \
    do_with(prefix##0) do_with(prefix##1) do_with(prefix##2) do_with(prefix##3) do_with(prefix##4) \
    do_with(prefix##5) do_with(prefix##6) do_with(prefix##7) do_with(prefix##8) do_with(prefix##9)
#define FORTY(do_with) TEN(do_with, a) TEN(do_with, b) TEN(do_with, c) TEN(do_with, d)
#define DECLARE(name) volatile long name = ++next;
#define ADD(name) own = own * 3 % 1009 + name;

int main() {
    std::atomic<long> sum{0};
    long next = 0;
    Number total, seed;
    FORTY(DECLARE)
#pragma omp parallel num_threads(6) reduction(plus : total)
    {
        long own = omp_get_thread_num();
        FORTY(ADD)
        total.value += own;
    }
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < 8; i++) {
        seed.value = i;
#pragma omp task firstprivate(seed) if (i % 2)
        sum += seed.value;
    }
    std::printf("%ld %ld\n", sum + total.value, calls.load());
}

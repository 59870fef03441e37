#include "clock.h"

int64_t clock_ns(clockid_t clock) {
    struct timespec time = {0};
    NEXT(clock_gettime)(clock, &time);
    return ns_of(time);
}

/* To open, read, write or close a file is a point at which a thread can be cancelled. Within the probe that would end the thread
 * sooner than the program means to, and perhaps while it holds a lock. */
#pragma once
#include "base.h"

#include <pthread.h>

static inline int forbid_cancelling(void) {
    int before;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

static inline void restore_cancelling(const int *before) { pthread_setcancelstate(*before, NULL); }

/* A cancellation waits until the end of the enclosing block. */
#define PUT_OFF_CANCELLING __attribute__((cleanup(restore_cancelling), unused)) const int cancel_state = forbid_cancelling()

#include "process.h"

#include <pthread.h>
#include <signal.h>

process_state process;
THREAD_LOCAL thread_state this_thread;

void *give_up(void) {
    if (process.header) __atomic_or_fetch(&process.header->flags, LOST, __ATOMIC_RELAXED);
    __atomic_store_n(&process.is_on, 0, __ATOMIC_RELAXED);
    return NULL;
}

int start_own_thread(void *(*work)(void *unused)) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, work, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) pthread_detach(thread);
    return error;
}

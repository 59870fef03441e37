#include "process.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "files.h"
#include "hooks.h"

/* NFS can hide a note for a minute. After this, `record` must be dead. */
enum { MAX_WAIT_FOR_END_S = 120 };

process_state process;
THREAD_LOCAL thread_state this_thread;

void *give_up(void) {
    if (process.header) note_flag(LOST);
    NOTIFY(record_breaks_off);
    __atomic_store_n(&process.is_on, 0, __ATOMIC_RELAXED);
    return NULL;
}

void wait_to_be_ended(void) {
    await_file(PERMIT, IS_GONE, MAX_WAIT_FOR_END_S);
    _exit(STATUS_OF_EARLY_END);
}

int start_own_thread(void *(*work)(void *unused)) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = NEXT(pthread_create)(&thread, NULL, work, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) pthread_detach(thread);
    return error;
}

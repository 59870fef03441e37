/* Logs the outcomes of MPI's calls, in the leading run. */
#include "messages.h"

static void log_places(int n, const int places[]) {
    for (int i = 0; i < n; i++) write_step(DETAIL, places[i]);
}

/* The program may never wait for a request, so the leader looks at its outcome whenever there is a chance. In MPICH 4.3 such a
 * look empties the status of a persistent one. */
static void peek(const call *c, pending *p) {
    MPI_Status status;
    int is_complete = 0;
    if (!p->is_active || !is_message(p) || p->is_persistent || p->is_exchange) return;
    REAL(Request_get_status)(p->handle, &is_complete, &status);
    if (is_complete) settle_message(c, p, &status);
}

LOADS(client, load_leader) {
    if (own_part() != LEADS) return;
    steering = shared_steering();
    steering.completed_some = log_places;
    steering.request_started = take_step_of_start;
    steering.request_seen = peek;
    steering.request_freed = peek;
}

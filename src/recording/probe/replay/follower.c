/* Makes MPI's calls come out as they did in the leading run. */
#include "messages.h"

#include <limits.h>

/* Its polls fail without asking MPI, which must still get a turn now and then. */
enum { POLLS_PER_TURN = 16 };

/* It has only this rank, and nothing is ever sent on it. */
static MPI_Comm nowhere;

/* Unlike a copy, a split runs none of the program's callbacks for attributes. */
static void open_nowhere(MPI_Comm self) { REAL(Comm_split)(self, 0, 0, &nowhere); }
static void close_nowhere(void) { PMPI_Comm_free(&nowhere); }

/* Receives come from the rank that the leader's did. One that the leader cancelled must get no message at all. */

static int source_in(const step *taken, int source) {
    return source == MPI_ANY_SOURCE && taken->value >= 0 ? (int)taken->value : source;
}

static origin origin_in(const step *taken, origin given) {
    if (taken->value == WAS_CANCELLED) return (origin){0, 0, nowhere};
    return (origin){source_in(taken, given.source), given.tag, given.comm};
}

static int logged_source(int source) { return source_in(own_step(), source); }
static origin logged_origin(origin given) { return origin_in(own_step(), given); }

/* Persistent receives get their stand-ins. */

static int has_stand_in(const pending *p) { return p && replayed(p)->stand_in != MPI_REQUEST_NULL; }

static void remember_receive(pending *p, void *data, int64_t n, MPI_Datatype type, MPI_Comm comm) {
    replayed_request *own = replayed(p);
    own->data = data;
    own->count = n;
    own->comm = comm;
    /* The program may free its type at once. */
    PMPI_Type_dup(type, &own->type);
}

static int start(const call *c, MPI_Request *request) {
    pending *p = find_request(request, TAKE_NONE);
    if (!p) return AS_CALLED(Start)(request);
    take_step_of_start(c, p);
    replayed_request *own = replayed(p);
    if (p->envelope.kind != POST_RECEIVE || own->count > INT_MAX) return AS_CALLED(Start)(request);
    origin from = origin_in(own->step, (origin){p->envelope.peer, p->envelope.tag, own->comm});
    if (from.source == p->envelope.peer && from.comm == own->comm) return AS_CALLED(Start)(request);
    return AS_CALLED(Irecv)(own->data, (int)own->count, own->type, from.source, from.tag, from.comm, &own->stand_in);
}

static int start_all(const call *c, int n, MPI_Request requests[]) {
    int result = MPI_SUCCESS;
    for (int i = 0; i < n && result == MPI_SUCCESS; i++) result = start(c, &requests[i]);
    return result;
}

static void put_in_stand_ins(batch *b) {
    for (int i = 0; i < b->count; i++)
        if (has_stand_in(b->all[i])) b->handles[i] = replayed(b->all[i])->stand_in;
}

static void take_out_stand_ins(batch *b) {
    for (int i = 0; i < b->count; i++) {
        if (!has_stand_in(b->all[i])) continue;
        replayed(b->all[i])->stand_in = b->handles[i];
        b->handles[i] = b->all[i]->handle;
    }
}

static int cancel(pending *p, MPI_Request *request) {
    int came_too_late = is_message(p) && replayed(p)->step->value >= 0;
    if (came_too_late) return MPI_SUCCESS;
    return AS_CALLED(Cancel)(has_stand_in(p) ? &replayed(p)->stand_in : request);
}

static void free_stand_in(const call *c, pending *p) {
    replayed_request *own = replayed(p);
    (void)c;
    if (has_stand_in(p)) AS_CALLED(Request_free)(&own->stand_in);
    if (own->type != MPI_DATATYPE_NULL) PMPI_Type_free(&own->type);
}

/* A wait is for just the requests that the leader's call completed. */

static int wait_for_place(const call *c, batch *b, int64_t place, MPI_Status *status) {
    if (place < 0 || place >= b->count || b->handles[place] == MPI_REQUEST_NULL) leave_the_log(c->called->name);
    return AS_CALLED(Wait)(&b->handles[place], status);
}

static int wait_any(const call *c, batch *b, int *place, MPI_Status *status) {
    int64_t logged = own_step()->value;
    if (logged == MPI_UNDEFINED || logged == UNKNOWN) return AS_CALLED(Waitany)(b->count, b->handles, place, status);
    *place = (int)logged;
    return wait_for_place(c, b, logged, status);
}

static int wait_some(const call *c, batch *b, int *done, int places[], MPI_Status statuses[]) {
    int64_t logged = own_step()->value;
    int result = MPI_SUCCESS;
    if (logged == MPI_UNDEFINED || logged == UNKNOWN) return AS_CALLED(Waitsome)(b->count, b->handles, done, places, statuses);
    if (logged > b->count) leave_the_log(c->called->name);
    for (*done = 0; *done < logged; ++*done) {
        places[*done] = (int)take_step(c->called->name, DETAIL)->value;
        int error = statuses[*done].MPI_ERROR = wait_for_place(c, b, places[*done], &statuses[*done]);
        if (error) result = MPI_ERR_IN_STATUS;
    }
    return result;
}

/* A poll fails as often as the leader's did. The one that is to find something waits for that. */

static int is_due(call *c) {
    static THREAD_LOCAL unsigned failures;
    int ignored;
    if (!take_failed_poll()) {
        enter(c);
        return 1;
    }
    if (++failures % POLLS_PER_TURN == 0) REAL(Iprobe)(MPI_ANY_SOURCE, MPI_ANY_TAG, nowhere, &ignored, MPI_STATUS_IGNORE);
    return 0;
}

static int test(call *c, MPI_Request *request, int *flag, MPI_Status *status) {
    *flag = is_due(c);
    return *flag ? AS_CALLED(Wait)(request, status) : MPI_SUCCESS;
}

static int test_all(call *c, int n, MPI_Request requests[], int *flag, MPI_Status statuses[]) {
    int result = MPI_SUCCESS;
    *flag = is_due(c);
    if (!*flag) return result;
    if (own_step()->value) return AS_CALLED(Waitall)(n, requests, statuses);
    /* The leader's met an error before all were complete. */
    for (*flag = 0; result == MPI_SUCCESS && !*flag;) result = AS_CALLED(Testall)(n, requests, flag, statuses);
    return result;
}

static int test_any(call *c, batch *b, int *place, int *flag, MPI_Status *status) {
    *flag = is_due(c);
    *place = MPI_UNDEFINED;
    return *flag ? wait_any(c, b, place, status) : MPI_SUCCESS;
}

static int test_some(call *c, batch *b, int *done, int places[], MPI_Status statuses[]) {
    *done = 0;
    return is_due(c) ? wait_some(c, b, done, places, statuses) : MPI_SUCCESS;
}

static int await_status(MPI_Request request, MPI_Status *status) {
    const pending *p = find_request(&request, TAKE_NONE);
    int result = MPI_SUCCESS;
    if (has_stand_in(p)) request = replayed(p)->stand_in;
    for (int flag = 0; result == MPI_SUCCESS && !flag;) result = AS_CALLED(Request_get_status)(request, &flag, status);
    return result;
}

static int get_status(call *c, MPI_Request request, int *flag, MPI_Status *status) {
    *flag = is_due(c);
    return *flag ? await_status(request, status) : MPI_SUCCESS;
}

static MPI_Status *status_at(MPI_Status statuses[], int place) { return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[place]; }

static int get_status_all(call *c, int n, const MPI_Request requests[], int *flag, MPI_Status statuses[]) {
    int result = MPI_SUCCESS;
    *flag = is_due(c);
    for (int i = 0; *flag && i < n && result == MPI_SUCCESS; i++) result = await_status(requests[i], status_at(statuses, i));
    return result;
}

/* Where no request was active, the status is the empty one of a null request. */
static int await_status_at(const call *c, int n, const MPI_Request requests[], int place, MPI_Status *status) {
    if (place != MPI_UNDEFINED && (place < 0 || place >= n)) leave_the_log(c->called->name);
    return await_status(place == MPI_UNDEFINED ? MPI_REQUEST_NULL : requests[place], status);
}

static int get_status_any(call *c, int n, const MPI_Request requests[], int *place, int *flag, MPI_Status *status) {
    *flag = is_due(c);
    *place = *flag ? (int)own_step()->value : MPI_UNDEFINED;
    return *flag ? await_status_at(c, n, requests, *place, status) : MPI_SUCCESS;
}

static int get_status_some(call *c, int n, const MPI_Request requests[], int *done, int places[], MPI_Status statuses[]) {
    int result = MPI_SUCCESS;
    *done = is_due(c) ? (int)own_step()->value : 0;
    if (*done > n) leave_the_log(c->called->name);
    for (int i = 0; i < *done && result == MPI_SUCCESS; i++) {
        places[i] = (int)take_step(c->called->name, DETAIL)->value;
        result = await_status_at(c, n, requests, places[i], status_at(statuses, i));
    }
    return result;
}

static int test_window(call *c, MPI_Win window, int *flag) {
    *flag = is_due(c);
    return *flag ? AS_CALLED(Win_wait)(window) : MPI_SUCCESS;
}

static int iprobe(call *c, origin from, int *flag, MPI_Status *status) {
    *flag = is_due(c);
    return *flag ? AS_CALLED(Probe)(logged_source(from.source), from.tag, from.comm, status) : MPI_SUCCESS;
}

static int improbe(call *c, origin from, int *flag, MPI_Message *message, MPI_Status *status) {
    *flag = is_due(c);
    *message = MPI_MESSAGE_NULL;
    return *flag ? AS_CALLED(Mprobe)(logged_source(from.source), from.tag, from.comm, message, status) : MPI_SUCCESS;
}

#ifdef HAS_CALLS_OF_MPI_4
static int parrived(call *c, MPI_Request request, int partition, int *flag) {
    int result = MPI_SUCCESS;
    *flag = 0;
    if (!is_due(c)) return result;
    while (result == MPI_SUCCESS && !*flag) result = AS_CALLED(Parrived)(request, partition, flag);
    return result;
}
#endif

LOADS(client, load_follower) {
    if (own_part() != FOLLOWS) return;
    steering = shared_steering();
    steering.initialized = open_nowhere;
    steering.finalizing = close_nowhere;
    steering.source_for = logged_source;
    steering.origin_for_irecv = logged_origin;
    steering.persistent_receive_made = remember_receive;
    steering.start_all = start_all;
    steering.batch_begins = put_in_stand_ins;
    steering.batch_ends = take_out_stand_ins;
    steering.cancel = cancel;
    steering.request_freed = free_stand_in;
    steering.wait_any = wait_any;
    steering.wait_some = wait_some;
    steering.test = test;
    steering.test_all = test_all;
    steering.test_any = test_any;
    steering.test_some = test_some;
    steering.get_status = get_status;
    steering.get_status_all = get_status_all;
    steering.get_status_any = get_status_any;
    steering.get_status_some = get_status_some;
    steering.test_window = test_window;
    steering.iprobe = iprobe;
    steering.improbe = improbe;
#ifdef HAS_CALLS_OF_MPI_4
    steering.parrived = parrived;
#endif
}

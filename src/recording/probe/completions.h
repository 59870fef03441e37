/* Wraps the calls that wait and test. A follower waits for just the requests that the leader's call completed. */

enum { FEW = 16 };

/* The requests of one call, and statuses for them. */
typedef struct {
    int count;
    MPI_Request *handles;
    pending **all, *few[FEW];
    MPI_Status *statuses, few_statuses[FEW];
} batch;

static inline void gather(batch *b, int n, MPI_Request handles[]) {
    b->count = n > 0 && handles ? n : 0;
    b->handles = handles;
    b->all = b->few;
    b->statuses = b->few_statuses;
    if (n > FEW) {
        b->all = malloc((size_t)n * (sizeof(pending *) + sizeof(MPI_Status)));
        b->statuses = b->all ? (MPI_Status *)(b->all + n) : MPI_STATUSES_IGNORE;
    }
    if (!b->all) {
        b->count = 0;
        give_up();
    }
    for (int i = 0; i < b->count; i++) {
        b->all[i] = find(&handles[i], TAKE_UNLESS_PERSISTENT);
        if (has_stand_in(b->all[i])) handles[i] = b->all[i]->stand_in;
    }
}

static MPI_Status *own_status(batch *b, MPI_Status *given) { return given == MPI_STATUS_IGNORE ? b->few_statuses : given; }
static MPI_Status *own_statuses(batch *b, MPI_Status *given) { return given == MPI_STATUSES_IGNORE ? b->statuses : given; }

/* `places` says which request each status is for. Without it they are in order. */
static inline void complete(call *c, batch *b, int n, const int places[], const MPI_Status statuses[]) {
    for (int i = 0; i < n; i++) {
        int place = places ? places[i] : i;
        if (place >= 0 && place < b->count) completed(c, b->all[place], &statuses[i]);
    }
}

/* Puts back the requests that are still under way: from the last, because each then goes to its bucket's front. */
static inline int scatter(batch *b, int result) {
    for (int i = b->count - 1; i >= 0; i--) {
        pending *p = b->all[i];
        if (has_stand_in(p)) {
            p->stand_in = b->handles[i];
            b->handles[i] = p->handle;
        }
        if (!p || p->is_persistent) continue;
        if (b->handles[i] == MPI_REQUEST_NULL) free(p);
        else keep(p);
    }
    if (b->all != b->few) free(b->all);
    return result;
}

static int wait_for_place(const call *c, batch *b, int64_t place, MPI_Status *status) {
    if (place < 0 || place >= b->count || b->handles[place] == MPI_REQUEST_NULL) leave_the_log(c->called->name);
    return REAL(Wait)(&b->handles[place], status);
}

static int wait_for_logged_one(const call *c, batch *b, int *place, MPI_Status *status) {
    int64_t logged = c->step->value;
    if (logged == MPI_UNDEFINED || logged == UNKNOWN) return REAL(Waitany)(b->count, b->handles, place, status);
    *place = (int)logged;
    return wait_for_place(c, b, logged, status);
}

static int wait_for_logged_some(const call *c, batch *b, int *done, int places[], MPI_Status statuses[]) {
    int64_t logged = c->step->value;
    int result = MPI_SUCCESS;
    if (logged == MPI_UNDEFINED || logged == UNKNOWN) return REAL(Waitsome)(b->count, b->handles, done, places, statuses);
    if (logged > b->count) leave_the_log(c->called->name);
    for (*done = 0; *done < logged && result == MPI_SUCCESS; ++*done) {
        places[*done] = (int)take_step(c->called->name, DETAIL)->value;
        result = wait_for_place(c, b, places[*done], &statuses[*done]);
    }
    return result;
}

static void complete_one(call *c, batch *b, const int *place, const MPI_Status *status) {
    settle_call(c, *place);
    complete(c, b, 1, place, status);
}

static void complete_some(call *c, batch *b, int done, const int places[], const MPI_Status statuses[]) {
    settle_call(c, done);
    for (int i = 0; is_leading && i < done; i++) write_step(DETAIL, places[i]);
    complete(c, b, done, places, statuses);
}

WRAP(Wait, (MPI_Request *request, MPI_Status *status), (request, status)) {
    batch b;
    gather(&b, 1, request);
    status = own_status(&b, status);
    enter(c);
    int result = real(request, status);
    if (returned(c, result)) complete(c, &b, 1, NULL, status);
    return scatter(&b, result);
}

WRAP(Waitall, (int n, MPI_Request requests[], MPI_Status *statuses), (n, requests, statuses)) {
    batch b;
    gather(&b, n, requests);
    statuses = own_statuses(&b, statuses);
    enter(c);
    int result = real(n, requests, statuses);
    if (returned(c, result)) complete(c, &b, n, NULL, statuses);
    return scatter(&b, result);
}

WRAP(Waitany, (int n, MPI_Request requests[], int *place, MPI_Status *status), (n, requests, place, status)) {
    batch b;
    gather(&b, n, requests);
    status = own_status(&b, status);
    enter(c);
    int result = is_following ? wait_for_logged_one(c, &b, place, status) : real(n, requests, place, status);
    if (returned(c, result)) complete_one(c, &b, place, status);
    return scatter(&b, result);
}

WRAP(Waitsome, (int n, MPI_Request requests[], int *done, int places[], MPI_Status *statuses),
     (n, requests, done, places, statuses)) {
    batch b;
    gather(&b, n, requests);
    statuses = own_statuses(&b, statuses);
    enter(c);
    int result = is_following ? wait_for_logged_some(c, &b, done, places, statuses) : real(n, requests, done, places, statuses);
    if (returned(c, result)) complete_some(c, &b, *done, places, statuses);
    return scatter(&b, result);
}

WRAP(Test, (MPI_Request *request, int *flag, MPI_Status *status), (request, flag, status)) {
    batch b;
    int result = MPI_SUCCESS;
    gather(&b, 1, request);
    status = own_status(&b, status);
    if (!is_following) result = real(request, flag, status);
    else if ((*flag = is_due(c))) result = REAL(Wait)(request, status);
    if (returned(c, result) && found(c, *flag)) complete(c, &b, 1, NULL, status);
    return scatter(&b, result);
}

WRAP(Testall, (int n, MPI_Request requests[], int *flag, MPI_Status *statuses), (n, requests, flag, statuses)) {
    batch b;
    int result = MPI_SUCCESS;
    gather(&b, n, requests);
    statuses = own_statuses(&b, statuses);
    if (!is_following) result = real(n, requests, flag, statuses);
    else if ((*flag = is_due(c))) result = REAL(Waitall)(n, requests, statuses);
    if (returned(c, result) && found(c, *flag)) complete(c, &b, n, NULL, statuses);
    return scatter(&b, result);
}

WRAP(Testany, (int n, MPI_Request requests[], int *place, int *flag, MPI_Status *status), (n, requests, place, flag, status)) {
    batch b;
    int result = MPI_SUCCESS;
    gather(&b, n, requests);
    status = own_status(&b, status);
    if (!is_following) result = real(n, requests, place, flag, status);
    else if ((*flag = is_due(c))) result = wait_for_logged_one(c, &b, place, status);
    else *place = MPI_UNDEFINED;
    if (returned(c, result) && found(c, *flag)) complete_one(c, &b, place, status);
    return scatter(&b, result);
}

WRAP(Testsome, (int n, MPI_Request requests[], int *done, int places[], MPI_Status *statuses),
     (n, requests, done, places, statuses)) {
    batch b;
    int result = MPI_SUCCESS;
    gather(&b, n, requests);
    statuses = own_statuses(&b, statuses);
    if (!is_following) result = real(n, requests, done, places, statuses);
    else if (is_due(c)) result = wait_for_logged_some(c, &b, done, places, statuses);
    else *done = 0;
    if (returned(c, result) && found(c, *done != 0)) complete_some(c, &b, *done, places, statuses);
    return scatter(&b, result);
}

#include "requests.h"

#include <pthread.h>
#include <stdlib.h>

#include "../core/log.h"
#include "steering.h"

enum { BUCKET_BITS = 12 };
/* Of the requests that share a handle, no more than these are searched for the one in the caller's variable. */
enum { MAX_NAMESAKES = 64 };

/* In the order of their serials. */
typedef struct { pending *first, *last; } bucket;

static struct {
    bucket buckets[1 << BUCKET_BITS];
    int64_t serials;
    /* Below MPI_THREAD_MULTIPLE, the program lets only one thread at a time into MPI, and so into this table. */
    int needs_lock;
} table;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void open_requests(int are_threads_free) { table.needs_lock |= are_threads_free; }

int can_threads_race(void) { return table.needs_lock && count_of_open_lanes() > 1; }

int64_t next_serial(void) { return process.is_tracing ? __atomic_fetch_add(&table.serials, 1, __ATOMIC_RELAXED) : 0; }

static void lock(void) { if (table.needs_lock) pthread_mutex_lock(&mutex); }
static void unlock(void) { if (table.needs_lock) pthread_mutex_unlock(&mutex); }

static bucket *bucket_of(MPI_Request handle) { return &table.buckets[mix(0, (uintptr_t)handle) >> (64 - BUCKET_BITS)]; }

void keep_request(pending *p) {
    bucket *b = bucket_of(p->handle);
    lock();
    pending **link = b->last && b->last->serial < p->serial ? &b->last->next : &b->first;
    while (*link && (*link)->serial < p->serial) link = &(*link)->next;
    p->next = *link;
    *link = p;
    if (!p->next) b->last = p;
    unlock();
}

pending *find_request(const MPI_Request *variable, int taking) {
    bucket *b = bucket_of(*variable);
    pending *found = NULL, *before_found = NULL, *before = NULL;
    int namesakes = 0;
    lock();
    for (pending *p = b->first; p && namesakes < MAX_NAMESAKES; before = p, p = p->next) {
        if (p->handle != *variable) continue;
        if (!found || p->variable == variable) {
            found = p;
            before_found = before;
        }
        if (p->variable == variable) break;
        namesakes++;
    }
    if (found && (taking == TAKE_ANY || (taking == TAKE_UNLESS_PERSISTENT && !found->is_persistent))) {
        *(before_found ? &before_found->next : &b->first) = found->next;
        if (b->last == found) b->last = before_found;
    }
    unlock();
    return found;
}

transfer_record event_of(const pending *p, int kind, int64_t time_ns, int partition) {
    transfer_record entry = p->envelope;
    entry.kind = kind;
    entry.time_ns = time_ns;
    entry.partition = partition;
    return entry;
}

void log_request(const pending *p, int kind, int64_t time_ns) {
    if (!process.is_tracing) return;
    transfer_record entry = event_of(p, kind, time_ns, NONE);
    add_event(&entry);
}

pending *track(call *c, const MPI_Request *variable, transfer_record envelope, int is_persistent) {
    const int kind = envelope.kind;
    if (kind == POST_SEND && !is_persistent) c->bytes = envelope.bytes;
    if (!process.is_tracing && kind != POST_RECEIVE && !is_persistent) return NULL;
    pending *p = malloc(sizeof *p + steering.request_bytes + (size_t)(kind == PRECV_INIT ? envelope.partitions : 0));
    if (!p) return give_up();
    p->handle = *variable;
    p->variable = variable;
    p->serial = next_serial();
    p->envelope = envelope;
    p->envelope.request = p->serial;
    p->envelope.round = NONE;
    p->is_persistent = is_persistent;
    p->is_active = !is_persistent;
    p->is_exchange = 0;
    p->starts = NULL;
    p->polled = p->of_client + steering.request_bytes;
    TELL(request_made, p);
    int is_posted = !is_persistent && (is_message(p) || kind == POST_COLLECTIVE);
    if (is_posted || is_partitioned(p)) log_request(p, kind, c->enter_ns);
    keep_request(p);
    return p;
}

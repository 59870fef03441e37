#include "lanes.h"

#include <stdio.h>

#include "heapless.h"

/* Threads that are never joined would otherwise get a log each, without end. */
enum { MAX_CREATED_LANES = 4096 };

static const pthread_mutex_t UNLOCKED = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static struct {
    pthread_mutex_t mutex;
    lane main;
    const lane *first;
    int created, strangers, open_others;
} lanes = {.mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .main.identity = 1};

void lock_threads(void) { pthread_mutex_lock(&lanes.mutex); }
void unlock_threads(void) { pthread_mutex_unlock(&lanes.mutex); }
void renew_lock_of_threads(void) { lanes.mutex = UNLOCKED; }

lane *main_lane(void) { return &lanes.main; }

/* Children stay in the order in which they were added. */
static lane *add_child(lane *parent, lane_kind kind, int level, int index) {
    lane *added = take_pages(sizeof *added);
    if (!added) return NULL;
    added->parent = parent;
    added->kind = kind;
    added->level = level;
    added->index = index;
    added->identity = mix(mix(mix(parent->identity, kind), (uint64_t)level), (uint64_t)index);
    lane **last = &parent->first_child;
    while (*last) last = &(*last)->next_sibling;
    return *last = added;
}

static int is_member(const lane *own, const lane *master, int level, int number) {
    return own && own->kind == MEMBER && own->parent == master && own->level == level && own->index == number;
}

lane *lane_of_member(lane *master, int level, int number) {
    if (is_member(this_thread.lane, master, level, number)) return this_thread.lane;
    lock_threads();
    lane *own = master->first_child;
    while (own && !is_member(own, master, level, number)) own = own->next_sibling;
    if (!own) own = add_child(master, MEMBER, level, number);
    unlock_threads();
    return own;
}

lane *lane_of_stranger(void) {
    lock_threads();
    lane *own = add_child(&lanes.main, STRANGER, 0, lanes.strangers++);
    unlock_threads();
    return own;
}

lane *take_lane_of_child(lane *creator) {
    int index = 0;
    lock_threads();
    lane *own = creator->first_child;
    for (; own && (own->kind != CREATED || own->is_taken); own = own->next_sibling) index += own->kind == CREATED;
    if (!own && lanes.created < MAX_CREATED_LANES) {
        lanes.created++;
        own = add_child(creator, CREATED, 0, index);
    }
    if (own) own->is_taken = 1;
    else if (process.header) note_flag(TOO_MANY_THREADS);
    unlock_threads();
    return own;
}

/* The id of a thread that has ended is given again, also if that one was never joined. */
void hold_lane(lane *own, pthread_t holder) {
    lock_threads();
    for (lane *other = own->parent->first_child; other; other = other->next_sibling)
        if (other->holder == holder) other->holder = 0;
    own->holder = holder;
    unlock_threads();
}

void free_lane_of_child(lane *creator, pthread_t joined) {
    lock_threads();
    for (lane *own = creator->first_child; own; own = own->next_sibling) {
        if (!own->is_taken || own->holder != joined) continue;
        own->is_taken = 0;
        own->holder = 0;
    }
    unlock_threads();
}

static int group_of(const lane *own) {
    if (own == lanes.first) return FIRST_THREAD;
    if (own->kind == STRANGER) return STRANGERS;
    return own->kind == MEMBER && group_of(own->parent) <= IN_ITS_TEAMS ? IN_ITS_TEAMS : OTHER_THREADS;
}

static int depth_of(const lane *own) {
    if (group_of(own) == IN_ITS_TEAMS) return own->level;
    return own->parent ? 1 + depth_of(own->parent) : 0;
}

void open_lane(lane *own) {
    if (own->is_open) return;
    lock_threads();
    own->is_open = 1;
    own->number = own == lanes.first ? 0 : __atomic_add_fetch(&lanes.open_others, 1, __ATOMIC_SEQ_CST);
    unlock_threads();
    if (!process.is_tracing) return;
    own->events = log_of_thread(own->number, OF_EVENTS);
    own->samples = log_of_thread(own->number, OF_SAMPLES);
    lane_record entry = {.kind = LANE, .thread = own->number, .identity = (int64_t)own->identity, .index = own->index};
    entry.group = group_of(own);
    entry.depth = depth_of(own);
    define(&entry);
}

void open_first_lane(lane *own) {
    lanes.first = own;
    open_lane(own);
}

int count_of_open_lanes(void) { return 1 + __atomic_load_n(&lanes.open_others, __ATOMIC_SEQ_CST); }

#include "sites.h"

#include <execinfo.h>
#include <string.h>

#include "cancelling.h"
#include "heapless.h"
#include "lanes.h"
#include "modules.h"

/* The probe and a binding put up to this many frames before the program's. */
enum { MAX_INNER_FRAMES = 10 };
enum { SITE_FRAMES = VALUES_IN_RECORD, FIRST_SITE_CAPACITY = 256 };

static int (*unwind)(void **frames, int room) = backtrace;

void prepare_sites(void) {
    void *frames[SITE_FRAMES];
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    void *faster = library ? dlsym(library, "unw_backtrace") : NULL;
    if (faster) unwind = (__typeof__(unwind))faster;
    unwind(frames, SITE_FRAMES);
}

static uint64_t *slot_of(uint64_t *keys, size_t capacity, uint64_t key) {
    size_t place = (key >> 1) & (capacity - 1);
    while (keys[place] && keys[place] != key) place = (place + 1) & (capacity - 1);
    return &keys[place];
}

static int make_room_for_site(site_set *known) {
    if (2 * known->count < known->capacity) return 1;
    size_t capacity = known->capacity ? 2 * known->capacity : FIRST_SITE_CAPACITY;
    uint64_t *keys = take_pages(capacity * sizeof *keys);
    if (!keys) return 0;
    for (size_t i = 0; i < known->capacity; i++)
        if (known->keys[i]) *slot_of(keys, capacity, known->keys[i]) = known->keys[i];
    give_pages_back(known->keys, known->capacity * sizeof *keys);
    known->keys = keys;
    known->capacity = capacity;
    return 1;
}

static void define_site(uint64_t key, void *const frames[], int count) {
    site_record entry = {.kind = SITE, .key = (int64_t)key};
    for (int i = 0; i < count; i++) {
        module *m = module_at((uintptr_t)frames[i]);
        if (!m) break;
        define_module(m);
        uint64_t offset = (uintptr_t)frames[i] - m->bias;
        entry.frames[entry.frame_count++] = (int64_t)((uint64_t)m->number << OFFSET_BITS | offset);
    }
    define(&entry);
}

static int is_inner_frame(const void *address) {
    const module *m = module_at((uintptr_t)address);
    return m && (m->is_probe || m->is_binding);
}

typedef struct {
    /* Never 0. */
    uint64_t key;
    void *frames[MAX_INNER_FRAMES + SITE_FRAMES];
    /* The program's. */
    int first, count;
} traced_site;

/* It is inlined, so that it adds no frame. */
__attribute__((always_inline)) static inline traced_site trace_site(void) {
    /* libunwind tries an address by writing it to a pipe. */
    PUT_OFF_CANCELLING;
    traced_site site = {0};
    int end = unwind(site.frames, LENGTH(site.frames));
    while (site.first < end && is_inner_frame(site.frames[site.first])) site.first++;
    /* Where the probe has called the program, as for a parallel region, the rest differs between the threads. */
    for (void **frame = site.frames + site.first; frame < site.frames + end && site.count < SITE_FRAMES; frame++) {
        if (is_in_probe((uintptr_t)*frame)) break;
        site.key = mix(site.key, (uintptr_t)*frame);
        site.count++;
    }
    site.key |= 1;
    return site;
}

uint64_t site_key(void) { return trace_site().key; }

static int64_t log_once(site_set *known, uint64_t key, void *const frames[], int count) {
    if (!make_room_for_site(known)) return 0;
    uint64_t *slot = slot_of(known->keys, known->capacity, key);
    if (!*slot) {
        *slot = key;
        known->count++;
        define_site(key, frames, count);
    }
    return (int64_t)key;
}

int64_t logged_site_key(void) {
    traced_site site = trace_site();
    return log_once(&this_thread.lane->sites, site.key, site.frames + site.first, site.count);
}

int64_t logged_site_of(uintptr_t code, site_set *known) {
    /* A frame is the address after a call. */
    void *frame = (void *)(code + 1);
    return log_once(known, mix(0, (uintptr_t)frame) | 1, &frame, 1);
}

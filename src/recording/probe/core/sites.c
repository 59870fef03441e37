#include "sites.h"

#include <execinfo.h>
#include <stdlib.h>
#include <string.h>

#include "log.h"
#include "modules.h"

/* The probe and a binding put up to this many frames before the program's. */
enum { MAX_INNER_FRAMES = 10 };
enum { SITE_FRAMES = VALUES_IN_RECORD, FIRST_SITE_CAPACITY = 256 };

static int (*unwind)(void **frames, int room) = backtrace;

/* The sites that this thread has logged: a hash set, at most half full. */
static THREAD_LOCAL struct {
    uint64_t *keys;
    size_t count, capacity;
} known_sites;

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

static int make_room_for_site(void) {
    if (2 * known_sites.count < known_sites.capacity) return 1;
    size_t capacity = known_sites.capacity ? 2 * known_sites.capacity : FIRST_SITE_CAPACITY;
    uint64_t *keys = calloc(capacity, sizeof *keys);
    if (!keys) return 0;
    for (size_t i = 0; i < known_sites.capacity; i++)
        if (known_sites.keys[i]) *slot_of(keys, capacity, known_sites.keys[i]) = known_sites.keys[i];
    free(known_sites.keys);
    known_sites.keys = keys;
    known_sites.capacity = capacity;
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
    traced_site site = {0};
    int end = unwind(site.frames, LENGTH(site.frames));
    while (site.first < end && is_inner_frame(site.frames[site.first])) site.first++;
    site.count = end - site.first < SITE_FRAMES ? end - site.first : SITE_FRAMES;
    for (int i = 0; i < site.count; i++) site.key = mix(site.key, (uintptr_t)site.frames[site.first + i]);
    site.key |= 1;
    return site;
}

uint64_t site_key(void) { return trace_site().key; }

int64_t logged_site_key(void) {
    traced_site site = trace_site();
    if (!make_room_for_site()) return 0;
    uint64_t *slot = slot_of(known_sites.keys, known_sites.capacity, site.key);
    if (!*slot) {
        *slot = site.key;
        known_sites.count++;
        define_site(site.key, site.frames + site.first, site.count);
    }
    return (int64_t)site.key;
}

void forget_sites(void) {
    free(known_sites.keys);
    memset(&known_sites, 0, sizeof known_sites);
}

/* After a fork, the first use of each page is slow, in the child and in the rank. These pay for that before the burst.
 *
 * Copying all pages would take long and empty the caches. So a first child, the scout, finds those that are written. */

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum { PAGES_AT_ONCE = 4096 };
/* In an entry of /proc/PID/pagemap: no other process has the page. */
#define IS_EXCLUSIVE (UINT64_C(1) << 56)

/* Shared by the rank and its children. Unless the list is whole, all pages count as written. */
static struct {
    size_t capacity, count;
    int is_whole;
    char *pages[];
} *written;
static size_t written_bytes;
/* Open only in a scout. */
static int pagemap = NONE;

static int has_own_pages(const mapping *m) { return !is_shared(m) && is_writable(m) && m->anonymous_kib; }

/* Says whether there was memory for it. */
static int make_page_list(void) {
    size_t capacity = (size_t)(bytes_of_copy() / getpagesize());
    written_bytes = sizeof *written + capacity * sizeof written->pages[0];
    written = mmap(NULL, written_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, NONE, 0);
    if (written != MAP_FAILED) written->capacity = capacity;
    return written != MAP_FAILED;
}

static void drop_page_list(void) { munmap(written, written_bytes); }

/* Acts on each run of pages that are in memory, and says whether that always worked. */
static int for_resident_pages(const mapping *m, int (*act)(const mapping *, char *start, size_t bytes)) {
    size_t page_bytes = (size_t)getpagesize();
    unsigned char is_resident[PAGES_AT_ONCE];
    int has_worked = 1;
    for (char *start = (char *)m->start; start < (char *)m->end; start += PAGES_AT_ONCE * page_bytes) {
        size_t pages = MIN((size_t)((char *)m->end - start) / page_bytes, PAGES_AT_ONCE);
        /* It has been unmapped since. */
        if (mincore(start, pages * page_bytes, is_resident)) continue;
        for (size_t first = 0, end = 0; first < pages; first = end + 1) {
            for (end = first; end < pages && is_resident[end] & 1;) end++;
            if (end > first) has_worked &= act(m, start + first * page_bytes, (end - first) * page_bytes);
        }
    }
    return has_worked;
}

static int list_exclusive_pages(const mapping *m, char *start, size_t bytes) {
    size_t page_bytes = (size_t)getpagesize(), pages = bytes / page_bytes;
    uint64_t entries[PAGES_AT_ONCE];
    off_t offset = (off_t)((uintptr_t)start / page_bytes * sizeof *entries);
    (void)m;
    if (pread(pagemap, entries, pages * sizeof *entries, offset) != (ssize_t)(pages * sizeof *entries)) return 0;
    for (size_t page = 0; page < pages; page++) {
        if (!(entries[page] & IS_EXCLUSIVE)) continue;
        if (written->count == written->capacity) return 0;
        written->pages[written->count++] = start + page * page_bytes;
    }
    return 1;
}

/* In a scout, after its burst. */
static void list_written_pages(void) {
    if (pagemap < 0) return;
    int is_whole = 1;
    for (const mapping *m = mappings; m < mappings + mapping_count; m++)
        if (has_own_pages(m)) is_whole &= for_resident_pages(m, list_exclusive_pages);
    written->is_whole = is_whole;
}

static int touch_pages(const mapping *m, char *start, size_t bytes) {
    for (volatile char *first = start; first < start + bytes; first += getpagesize()) {
        char value = *first;
        if (!written->is_whole && is_writable(m)) *first = value;
    }
    return 1;
}

/* In a child, before its burst. */
static void take_over_pages(void) {
    for (const mapping *m = mappings; m < mappings + mapping_count; m++) {
        /* Of the files that it has not written to, only the code is worth the time. */
        int is_worth_touching = m->anonymous_kib || (m->access[2] == 'x' && m->resident_kib);
        if (!is_shared(m) && m->access[0] == 'r' && is_worth_touching) for_resident_pages(m, touch_pages);
    }
    for (size_t i = 0; i < written->count; i++) {
        volatile char *first = written->pages[i];
        *first = *first;
    }
    /* Copying has split the huge pages. */
    for (const mapping *m = mappings; m < mappings + mapping_count; m++)
        if (has_own_pages(m) && m->huge_kib) madvise((void *)m->start, m->end - m->start, MADV_COLLAPSE);
}

/* The program's other threads may be running, so only the kernel can do this safely. */
static int make_writable(const mapping *m, char *start, size_t bytes) {
    (void)m;
    return !madvise(start, bytes, MADV_POPULATE_WRITE);
}

/* In the rank, after its children. Says whether it has worked, which takes Linux 5.14. */
static int take_back_pages(void) {
    int has_all = 1;
    for (const mapping *m = mappings; m < mappings + mapping_count; m++)
        if (has_own_pages(m)) has_all &= for_resident_pages(m, make_writable);
    return has_all;
}

#include "pages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "mappings.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum { PAGES_AT_ONCE = 4096, KIB = 1024 };
/* In an entry of /proc/PID/pagemap: no other process has the page, and it is a file's. */
#define IS_EXCLUSIVE (UINT64_C(1) << 56)
#define IS_OF_FILE (UINT64_C(1) << 61)

/* Shared by the rank and its children. */
static struct {
    size_t capacity, count;
    char *pages[];
} *written;
static size_t written_bytes;
/* Open only in a scout, and while the rank takes its pages back. */
static int pagemap = NONE;

void open_pagemap(void) { pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC); }

static int has_own_pages(const mapping *m) { return !is_shared(m) && is_writable(m) && m->anonymous_kib; }

int make_page_list(void) {
    /* No page that is written was not resident, but for those that the burst is the first to use. */
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage)) return 0;
    size_t capacity = (size_t)usage.ru_maxrss * KIB / (size_t)getpagesize();
    written_bytes = sizeof *written + capacity * sizeof written->pages[0];
    written = mmap(NULL, written_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, NONE, 0);
    if (written != MAP_FAILED) written->capacity = capacity;
    return written != MAP_FAILED;
}

void drop_page_list(void) { munmap(written, written_bytes); }

const void *page_list(void) { return written; }

int has_written_pages(void) { return written->count > 0; }

/* These set the lowest bit of `marks` for some pages from `start` on, and say whether they could. */
typedef int (*page_finder)(char *start, size_t pages, unsigned char marks[]);

static int find_resident(char *start, size_t pages, unsigned char marks[]) {
    return !mincore(start, pages * (size_t)getpagesize(), marks);
}

/* Not those that have only been read, which are a file's or the system's page of zeros. */
static int find_own(char *start, size_t pages, unsigned char marks[]) {
    uint64_t entries[PAGES_AT_ONCE];
    off_t offset = (off_t)((uintptr_t)start / (size_t)getpagesize() * sizeof *entries);
    if (pread(pagemap, entries, pages * sizeof *entries, offset) != (ssize_t)(pages * sizeof *entries)) return 0;
    for (size_t page = 0; page < pages; page++) marks[page] = (entries[page] & (IS_EXCLUSIVE | IS_OF_FILE)) == IS_EXCLUSIVE;
    return 1;
}

/* Acts on each run of the pages that are found, and says whether all that worked. */
static int for_pages(const mapping *m, page_finder find, int (*act)(char *start, size_t bytes)) {
    size_t page_bytes = (size_t)getpagesize();
    unsigned char marks[PAGES_AT_ONCE];
    int has_worked = 1;
    for (char *start = (char *)m->start; start < (char *)m->end; start += PAGES_AT_ONCE * page_bytes) {
        size_t pages = MIN((size_t)((char *)m->end - start) / page_bytes, PAGES_AT_ONCE);
        if (!find(start, pages, marks)) return 0;
        for (size_t first = 0, end = 0; first < pages; first = end + 1) {
            for (end = first; end < pages && marks[end] & 1;) end++;
            if (end > first) has_worked &= act(start + first * page_bytes, (end - first) * page_bytes);
        }
    }
    return has_worked;
}

static int for_own_pages(int (*act)(char *start, size_t bytes)) {
    int has_worked = 1;
    FOR_EACH_MAPPING(m)
        if (has_own_pages(m)) has_worked &= for_pages(m, find_own, act);
    return has_worked;
}

static int list_pages(char *start, size_t bytes) {
    for (char *page = start; page < start + bytes && written->count < written->capacity; page += getpagesize())
        written->pages[written->count++] = page;
    return 1;
}

void list_written_pages(void) { if (pagemap >= 0) for_own_pages(list_pages); }

static int read_pages(char *start, size_t bytes) {
    for (volatile char *first = start; first < start + bytes; first += getpagesize()) (void)*first;
    return 1;
}

void take_over_pages(void) {
    FOR_EACH_MAPPING(m) {
        /* Of the files that it has not written to, only the code is worth the time. */
        int is_worth_touching = m->anonymous_kib || (m->access[2] == 'x' && m->resident_kib);
        if (!is_shared(m) && m->access[0] == 'r' && is_worth_touching) for_pages(m, find_resident, read_pages);
    }
    for (size_t i = 0; i < written->count; i++) {
        volatile char *first = written->pages[i];
        *first = *first;
    }
    /* Copying has split the huge pages. */
    FOR_EACH_MAPPING(m)
        if (has_own_pages(m) && m->huge_kib) madvise((void *)m->start, m->end - m->start, MADV_COLLAPSE);
}

char *save_written_pages(void) {
    const size_t page_bytes = (size_t)getpagesize();
    char *copies = mmap(NULL, written->count * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, NONE, 0);
    if (copies == MAP_FAILED) return NULL;
    for (size_t i = 0; i < written->count; i++) memcpy(copies + i * page_bytes, written->pages[i], page_bytes);
    return copies;
}

void restore_written_pages(const char *copies) {
    const size_t page_bytes = (size_t)getpagesize();
    for (size_t i = 0; i < written->count; i++) memcpy(written->pages[i], copies + i * page_bytes, page_bytes);
}

/* The program's other threads may be running, so only the kernel can do this safely. */
static int make_writable(char *start, size_t bytes) { return !madvise(start, bytes, MADV_POPULATE_WRITE); }

int take_back_pages(void) {
    open_pagemap();
    int has_worked = for_own_pages(make_writable);
    close(pagemap);
    pagemap = NONE;
    return has_worked;
}

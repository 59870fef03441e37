#include "mappings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "../core/files.h"

enum { KIB = 1024, HEXADECIMAL = 16 };
/* A line of the list begins with two addresses and the access. */
enum { START_OF_LINE_BYTES = 48 };

mapping_list mappings;

int list_mappings(FILE *out) {
    FILE *file = fopen("/proc/self/smaps", "re");
    if (!file) return 0;
    char *line = NULL;
    size_t capacity = 0;
    mappings.count = 0;
    while (getline(&line, &capacity, file) > 0) {
        mapping next = {0};
        if (sscanf(line, "%lx-%lx %4s", &next.start, &next.end, next.access) == 3) {
            mapping *longer = realloc(mappings.all, (mappings.count + 1) * sizeof next);
            if (!longer) break;
            mappings.all = longer;
            mappings.all[mappings.count++] = next;
            fprintf(out, "mapping %s", line);
        } else if (mappings.count) {
            mapping *latest = &mappings.all[mappings.count - 1];
            sscanf(line, "Rss: %ld", &latest->resident_kib);
            sscanf(line, "Anonymous: %ld", &latest->anonymous_kib);
            sscanf(line, "AnonHugePages: %ld", &latest->huge_kib);
        }
    }
    int has_all = feof(file);
    free(line);
    fclose(file);
    return has_all;
}

static int protect_if_shared(const char *line, const void *const spared[2]) {
    char *rest;
    mapping m = {.start = strtoul(line, &rest, HEXADECIMAL)};
    m.end = strtoul(rest + 1, &rest, HEXADECIMAL);
    memcpy(m.access, rest + 1, sizeof m.access - 1);
    const int is_spared = m.start == (uintptr_t)spared[0] || m.start == (uintptr_t)spared[1];
    return !is_shared(&m) || !is_writable(&m) || is_spared || !mprotect((void *)m.start, m.end - m.start, PROT_READ);
}

/* The rank's list will not do, because its other threads may have mapped more since. */
int protect_shared_memory(const void *const spared[2]) {
    char block[PATH_MAX], line[START_OF_LINE_BYTES + 1] = "";
    size_t length = 0;
    ssize_t bytes;
    int has_worked = 1;
    const int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    while ((bytes = read(file, block, sizeof block)) > 0) {
        for (const char *letter = block; letter < block + bytes; letter++) {
            if (length < START_OF_LINE_BYTES) line[length++] = *letter;
            if (*letter != '\n') continue;
            has_worked &= protect_if_shared(line, spared);
            length = 0;
        }
    }
    if (file >= 0) close(file);
    return has_worked && !bytes;
}

int64_t bytes_of_copy(void) {
    int64_t bytes = 0;
    for (size_t i = 0; i < mappings.count; i++) bytes += mappings.all[i].anonymous_kib * KIB;
    return bytes;
}

/* The number after `label` on the first line that has one, or NONE. */
static int64_t number_in(const char *directory, const char *name, const char *label) {
    path full;
    snprintf(full.text, sizeof full.text, "%s/%s", directory, name);
    FILE *file = fopen(full.text, "re");
    if (!file) return NONE;
    char line[LINE_MAX];
    int64_t number = NONE;
    while (number == NONE && fgets(line, sizeof line, file))
        if (!strncmp(line, label, strlen(label))) sscanf(line + strlen(label), "%ld", &number);
    fclose(file);
    return number;
}

int64_t free_bytes(void) {
    static const char ROOT[] = "/sys/fs/cgroup", UNIFIED[] = "0::";
    int64_t least = number_in("/proc", "meminfo", "MemAvailable:") * KIB;
    char line[PATH_MAX - sizeof ROOT], group[PATH_MAX] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return least;
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, UNIFIED, strlen(UNIFIED))) snprintf(group, sizeof group, "%s%s", ROOT, line + strlen(UNIFIED));
    fclose(file);
    group[strcspn(group, "\n")] = 0;
    while (strlen(group) >= strlen(ROOT)) {
        int64_t limit = number_in(group, "memory.max", "");
        int64_t left = limit - number_in(group, "memory.stat", "anon ");
        if (limit != NONE && left < least) least = MAX(left, 0);
        *strrchr(group, '/') = 0;
    }
    return least;
}

#include "mappings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../core/files.h"

enum { KIB = 1024 };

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

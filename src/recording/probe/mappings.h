/* This process's mappings, and how much memory is left for a copy of them. */

enum { KIB = 1024 };

typedef struct {
    uintptr_t start, end;
    char access[5];
    int64_t resident_kib, anonymous_kib, huge_kib;
} mapping;

static int is_writable(const mapping *m) { return m->access[1] == 'w'; }
static int is_shared(const mapping *m) { return m->access[3] == 's'; }

static mapping *mappings;
static size_t mapping_count;

/* Fills `mappings`, and writes a line for each. Says whether it got all. */
static int list_mappings(FILE *out) {
    FILE *file = fopen("/proc/self/smaps", "re");
    if (!file) return 0;
    char *line = NULL;
    size_t capacity = 0;
    mapping_count = 0;
    while (getline(&line, &capacity, file) > 0) {
        mapping next = {0};
        if (sscanf(line, "%lx-%lx %4s", &next.start, &next.end, next.access) == 3) {
            mapping *longer = realloc(mappings, (mapping_count + 1) * sizeof next);
            if (!longer) break;
            mappings = longer;
            mappings[mapping_count++] = next;
            fprintf(out, "mapping %s", line);
        } else if (mapping_count) {
            mapping *latest = &mappings[mapping_count - 1];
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

static int64_t bytes_of_copy(void) {
    int64_t bytes = 0;
    for (size_t i = 0; i < mapping_count; i++) bytes += mappings[i].anonymous_kib * KIB;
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

/* The least of what the node has and what the limits of the job's control groups leave. Below 0 if unknown. */
static int64_t free_bytes(void) {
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

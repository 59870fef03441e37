#include "modules.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "heapless.h"
#include "log.h"

/* An entry never changes its place, so only adding one takes the lock. */
static struct {
    int count;
    module all[MAX_MODULES];
    const char *const *bindings;
} known;
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

int is_named(const char *file, const char *beginning) {
    const char *slash = strrchr(file, '/');
    return !strncmp(slash ? slash + 1 : file, beginning, strlen(beginning));
}

void name_bindings(const char *const names[]) { known.bindings = names; }

static int is_binding(const char *file) {
    for (const char *const *name = known.bindings; name && *name; name++)
        if (is_named(file, *name)) return 1;
    return 0;
}

static int holds(const module *m, uintptr_t address) { return m->start <= address && address < m->end; }

const char *file_of(const struct dl_phdr_info *loaded) {
    return loaded->dlpi_name[0] ? loaded->dlpi_name : "/proc/self/exe";
}

typedef struct {
    uintptr_t address;
    module found;
} module_search;

static int try_module(struct dl_phdr_info *loaded, size_t size, void *data) {
    module_search *search = data;
    module *m = &search->found;
    (void)size;
    m->start = UINTPTR_MAX;
    m->end = 0;
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
        uintptr_t start = loaded->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD) continue;
        if (start < m->start) m->start = start;
        if (start + segment->p_memsz > m->end) m->end = start + segment->p_memsz;
    }
    if (!holds(m, search->address)) {
        m->position++;
        return 0;
    }
    m->bias = loaded->dlpi_addr;
    char *file = take_pages(strlen(file_of(loaded)) + 1);
    m->file = file ? strcpy(file, file_of(loaded)) : NULL;
    m->is_binding = is_binding(loaded->dlpi_name);
    m->is_probe = holds(m, (uintptr_t)&process);
    return m->file != NULL;
}

static int is_same_module(const module *a, const module *b) { return a->start == b->start && a->end == b->end && !strcmp(a->file, b->file); }

/* A library that is loaded again and again would otherwise use up the entries. */
static module *known_as(const module *found) {
    for (module *m = known.all; m < known.all + known.count; m++)
        if (is_same_module(m, found)) return m;
    return NULL;
}

static module *add_module_at(uintptr_t address) {
    module_search search = {.address = address};
    if (!dl_iterate_phdr(try_module, &search)) return NULL;
    pthread_mutex_lock(&mutex);
    module *added = known_as(&search.found);
    if (added) added->is_unloaded = 0;
    if (added || known.count == MAX_MODULES) {
        give_pages_back((char *)search.found.file, strlen(search.found.file) + 1);
    } else {
        added = &known.all[known.count];
        *added = search.found;
        added->number = known.count;
        __atomic_store_n(&known.count, known.count + 1, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&mutex);
    return added;
}

module *module_at(uintptr_t address) {
    int count = __atomic_load_n(&known.count, __ATOMIC_ACQUIRE);
    for (int i = 0; i < count; i++)
        if (holds(&known.all[i], address) && !known.all[i].is_unloaded) return &known.all[i];
    return add_module_at(address);
}

static int is_loaded_as(struct dl_phdr_info *loaded, size_t size, void *data) {
    const module *m = data;
    (void)size;
    return loaded->dlpi_addr == m->bias && !strcmp(file_of(loaded), m->file);
}

void forget_unloaded_modules(void) {
    int count = __atomic_load_n(&known.count, __ATOMIC_ACQUIRE);
    for (module *m = known.all; m < known.all + count; m++)
        if (!m->is_unloaded && !dl_iterate_phdr(is_loaded_as, m)) m->is_unloaded = 1;
}

int is_in_probe(uintptr_t address) {
    static const module *probe;
    if (!probe) probe = module_at((uintptr_t)&process);
    /* A test links the core into its program. */
    return probe && probe->position && holds(probe, address);
}

static int touch_if_own(struct dl_phdr_info *loaded, size_t size, void *data) {
    const module *probe = data;
    (void)size;
    if (loaded->dlpi_addr != probe->bias) return 0;
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr; segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_R) || !segment->p_filesz) continue;
        const volatile char *start = (const char *)(loaded->dlpi_addr + segment->p_vaddr);
        for (size_t offset = 0; offset < segment->p_filesz; offset += (size_t)getpagesize()) (void)start[offset];
        (void)start[segment->p_filesz - 1];
    }
    return 1;
}

void touch_own_code(void) {
    module *probe = module_at((uintptr_t)&process);
    if (probe) dl_iterate_phdr(touch_if_own, probe);
}

typedef struct {
    uintptr_t address;
    char *file;
} mapping_search;

static void try_mapping(const char *line, void *data) {
    const mapping_search *search = data;
    const char *path = strchr(line, '/');
    uintptr_t start, end;
    if (!path || sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &start, &end) != 2) return;
    if (start <= search->address && search->address < end) snprintf(search->file, PATH_MAX, "%s", path);
}

/* The file of a library that was opened by a relative path, since the program may have changed its directory. */
static int find_mapped_file(const module *m, char file[PATH_MAX]) {
    file[0] = '\0';
    visit_pieces("/proc/self/maps", '\n', try_mapping, &(mapping_search){m->start, file});
    return file[0] != '\0';
}

void define_module(module *m) {
    char full[PATH_MAX];
    struct stat status = {0};
    lock_definitions();
    if (!m->is_defined) {
        m->is_defined = 1;
        const int has_path = m->file[0] == '/' ? follow_links(m->file, full) : find_mapped_file(m, full);
        stat(m->file[0] == '/' || !has_path ? m->file : full, &status);
        module_record entry = {.kind = MODULE, .number = m->number, .file_bytes = status.st_size, .modified_s = status.st_mtime};
        define_text(&entry, has_path ? full : m->file);
    }
    unlock_definitions();
}

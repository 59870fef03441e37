#include "ownership.h"

#include <pthread.h>
#include <sys/auxv.h>

#include "clock.h"
#include "log.h"

static struct {
    uintptr_t biases[MAX_MODULES];
    int count;
} needed;
/* The position of the first module that was loaded with the runtime's start or after it. It is 0 until then. */
static int first_late;
static pthread_once_t finding = PTHREAD_ONCE_INIT;

static int is_needed(uintptr_t bias) {
    for (int i = 0; i < needed.count; i++)
        if (needed.biases[i] == bias) return 1;
    return 0;
}

/* NULL if it is not loaded. Without a name it is the executable. */
static const struct link_map *map_of(const char *file) {
    struct link_map *map;
    void *library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    return library && !dlinfo(library, RTLD_DI_LINKMAP, &map) ? map : NULL;
}

/* The texts that its dynamic section points into. */
static const char *names_of(const struct link_map *map) {
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        /* On some machines the loader leaves this address as it is in the file. */
        uintptr_t address = entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRTAB) return (const char *)(address < map->l_addr ? address + map->l_addr : address);
    }
    return NULL;
}

/* Adds a library and all that it needs. */
static void add_needed(const char *file) {
    const struct link_map *map = map_of(file);
    if (!map || is_needed(map->l_addr) || needed.count == MAX_MODULES) return;
    needed.biases[needed.count++] = map->l_addr;
    const char *names = names_of(map);
    for (const ElfW(Dyn) *entry = map->l_ld; names && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED) add_needed(names + entry->d_un.d_val);
}

int is_named_by_executable(const module *m) {
    const struct link_map *executable = map_of(NULL);
    const char *names = executable ? names_of(executable) : NULL;
    if (!names) return 0;
    for (const ElfW(Dyn) *entry = executable->l_ld; entry->d_tag != DT_NULL; entry++) {
        const struct link_map *library = entry->d_tag == DT_NEEDED ? map_of(names + entry->d_un.d_val) : NULL;
        if (library && library->l_addr == m->bias) return 1;
    }
    return 0;
}

static void find_needed(void) {
    const module *probe = module_at((uintptr_t)&process);
    if (probe && probe->position) add_needed(probe->file);
}

static int count_module(struct dl_phdr_info *loaded, size_t size, void *count) {
    (void)loaded, (void)size;
    ++*(int *)count;
    return 0;
}

void note_start_of_runtime(void) {
    int count = 0;
    dl_iterate_phdr(count_module, &count);
    first_late = count;
}

int is_early(const module *m) { return !first_late || m->position < first_late; }

int is_of_program(const module *m) {
    pthread_once(&finding, find_needed);
    return is_early(m) && !is_needed(m->bias);
}

/* Says whether no module of this name has been listed yet, and remembers it. */
static int is_new(const char *name) {
    static uint64_t listed[MAX_MODULES];
    static int count;
    const uint64_t key = hash_of_text(name);
    for (int i = 0; i < count; i++)
        if (listed[i] == key) return 0;
    if (count == MAX_MODULES) return 0;
    listed[count++] = key;
    return 1;
}

/* The name by which it was started, unless that is a script's or leads elsewhere by now. */
static const char *name_of_executable(void) {
    struct stat named, running;
    const char *name = (const char *)getauxval(AT_EXECFN);
    int is_same = name && !stat(name, &named) && !stat("/proc/self/exe", &running) && is_same_file(&named, &running);
    return is_same ? name : process.program;
}

static int owner_of(const struct dl_phdr_info *loaded, int position) {
    const module *m = module_at((uintptr_t)loaded->dlpi_phdr);
    if (first_late && position >= first_late) return CAME_LATE;
    if (m && m->is_probe) return OF_PROBE;
    return m && is_of_program(m) && !m->is_binding ? OF_PROGRAM : OF_RUNTIME;
}

static int list_module(struct dl_phdr_info *loaded, size_t size, void *count) {
    struct stat status;
    const int position = (*(int *)count)++;
    (void)size;
    lock_definitions();
    if (is_new(loaded->dlpi_name) && !stat(file_of(loaded), &status)) {
        loaded_record entry = {.kind = LOADED, .changed_ns = ns_of(status.st_ctim), .position = position, .owner = owner_of(loaded, position)};
        define_text(&entry, absolute(position ? loaded->dlpi_name : name_of_executable()).text);
    }
    unlock_definitions();
    return 0;
}

void define_loaded_modules(void) {
    int count = 0;
    /* This opens libraries, which must not happen within the loader's list. */
    pthread_once(&finding, find_needed);
    dl_iterate_phdr(list_module, &count);
}

#include "ownership.h"

#include <pthread.h>

#include "log.h"

static struct {
    uintptr_t biases[MAX_MODULES];
    int count;
} needed;
/* The position of the first module that was loaded with the runtime's start or after it. It is 0 until then. */
static int first_late;

static int is_needed(uintptr_t bias) {
    for (int i = 0; i < needed.count; i++)
        if (needed.biases[i] == bias) return 1;
    return 0;
}

/* Adds a library and all that it needs. */
static void add_needed(const char *file) {
    struct link_map *map;
    const char *names = NULL;
    void *library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) || is_needed(map->l_addr) || needed.count == MAX_MODULES) return;
    needed.biases[needed.count++] = map->l_addr;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        /* On some machines the loader leaves this address as it is in the file. */
        uintptr_t address = entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRTAB) names = (const char *)(address < map->l_addr ? address + map->l_addr : address);
    }
    for (const ElfW(Dyn) *entry = map->l_ld; names && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED) add_needed(names + entry->d_un.d_val);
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
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_needed);
    return is_early(m) && !is_needed(m->bias);
}

static void list_module(module *m) {
    if (m->is_listed) return;
    m->is_listed = 1;
    define_module(m);
    int owner = m->is_probe ? OF_PROBE : is_of_program(m) && !m->is_binding ? OF_PROGRAM : OF_OTHERS;
    define(&(loaded_record){.kind = LOADED, .number = m->number, .position = m->position, .owner = owner});
}

void define_loaded_modules(void) { visit_loaded_modules(list_module); }

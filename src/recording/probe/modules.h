/* Finds the executable or library that an address lies in. */

enum { MAX_MODULES = 1024 };

typedef struct {
    uintptr_t start, end;
    /* An address less this is the one in the file, the same in every run. */
    uintptr_t bias;
    const char *file;
    /* In the order of loading. The executable is 0. */
    int position;
    int is_fortran_binding, is_probe, is_defined;
} module;

static module modules[MAX_MODULES];
static int module_count;
static pthread_mutex_t modules_mutex = PTHREAD_MUTEX_INITIALIZER;

static int is_named(const char *file, const char *beginning) {
    const char *slash = strrchr(file, '/');
    return !strncmp(slash ? slash + 1 : file, beginning, strlen(beginning));
}

static int is_fortran_binding(const char *file) {
    static const char *const BINDINGS[] = {"libmpichfort", "libmpifort", "libmpi_mpifh", "libmpi_usempi"};
    for (size_t i = 0; i < LENGTH(BINDINGS); i++)
        if (is_named(file, BINDINGS[i])) return 1;
    return 0;
}

static int holds(const module *m, uintptr_t address) { return m->start <= address && address < m->end; }

static const char *file_of(const struct dl_phdr_info *loaded) {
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
    m->file = strdup(file_of(loaded));
    m->is_fortran_binding = is_fortran_binding(loaded->dlpi_name);
    m->is_probe = holds(m, (uintptr_t)&is_on);
    return m->file != NULL;
}

static module *add_module_at(uintptr_t address) {
    module_search search = {.address = address};
    module *added = NULL;
    if (!dl_iterate_phdr(try_module, &search)) return NULL;
    pthread_mutex_lock(&modules_mutex);
    if (module_count < MAX_MODULES) {
        added = &modules[module_count];
        *added = search.found;
        __atomic_store_n(&module_count, module_count + 1, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&modules_mutex);
    return added;
}

/* NULL for code that was made while the program ran. */
static module *module_at(uintptr_t address) {
    int count = __atomic_load_n(&module_count, __ATOMIC_ACQUIRE);
    for (int i = 0; i < count; i++)
        if (holds(&modules[i], address)) return &modules[i];
    return add_module_at(address);
}

/* For dl_iterate_phdr: adds each to `modules`. */
static int note_module(struct dl_phdr_info *loaded, size_t size, void *unused) {
    (void)size, (void)unused;
    module_at((uintptr_t)loaded->dlpi_phdr);
    return 0;
}

/* Whether a call of a PMPI form from here is the program's: Fortran's bindings make those, and its own wrappers. */
static int calls_for_program(uintptr_t address) {
    const module *m = module_at(address);
    return m && (m->is_fortran_binding || m->position == 0);
}

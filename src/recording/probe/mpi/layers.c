#include "layers.h"

#include "../core/modules.h"
#include "../core/ownership.h"

static uintptr_t starter;

void note_starter(uintptr_t caller) {
    if (!starter) starter = caller;
}

/* Because the probe needs MPI, the loader looks in that before it looks in what the program's libraries need. A tool that only
 * they bring must be found through them. */
void *find_layer(const char *name, const char *profiled_name) {
    void *next = dlsym(RTLD_NEXT, name);
    const module *mpi = module_at((uintptr_t)dlsym(RTLD_NEXT, profiled_name));
    const module *library = module_at(starter);
    int is_next_of_mpi = mpi && module_at((uintptr_t)next) == mpi;
    if (!is_next_of_mpi || !library || !library->position || is_named_by_executable(mpi)) return next;
    void *handle = dlopen(library->file, RTLD_LAZY | RTLD_NOLOAD);
    void *theirs = handle ? dlsym(handle, name) : NULL;
    return theirs ? theirs : next;
}

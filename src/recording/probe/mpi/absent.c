/* Stands in for the wrappers where there is no mpicc. It only sees whether the program has loaded MPI all the same. */
#include "../core/base.h"

#include "../core/hooks.h"
#include "../core/modules.h"
#include "../core/process.h"

static int is_mpi(struct dl_phdr_info *loaded, size_t size, void *unused) {
    (void)size, (void)unused;
    return is_named(loaded->dlpi_name, "libmpi");
}

static void look_for_mpi(void) { if (dl_iterate_phdr(is_mpi, NULL)) note_flag(UNSEEN_MPI); }

LOADS(client, load_absence) {
    static client looker = {.work_ends = look_for_mpi};
    add_client(&looker);
}

/* Starts the recording of a program that has no ranks, before its own code runs. `record` says which that is. */
#include "base.h"

#include <stdlib.h>
#include <string.h>

#include "life.h"
#include "loading.h"

/* It will be a rank after all, if it ever starts MPI. */
static int is_one_of_several(void) {
    static const char *const SIZES[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE", "PALS_LOCAL_SIZE"};
    for (size_t i = 0; i < LENGTH(SIZES); i++)
        if (getenv(SIZES[i]) && atoi(getenv(SIZES[i])) > 1) return 1;
    return 0;
}

/* A script runs many tools of the system. Of those, only one with OpenMP can be what is meant. */
static int looks_like_program(void) {
    static const char *const OF_SYSTEM[] = {"/bin/", "/sbin/", "/lib", "/usr/bin/", "/usr/sbin/", "/usr/lib"};
    int is_of_system = 0;
    for (size_t i = 0; i < LENGTH(OF_SYSTEM); i++) is_of_system |= !strncmp(process.program, OF_SYSTEM[i], strlen(OF_SYSTEM[i]));
    if (!is_of_system) return 1;
    int has_openmp = dlsym(RTLD_NEXT, "omp_get_thread_num") != NULL;
    dlerror();
    return has_openmp;
}

__attribute__((constructor)) static void start_if_meant(void) {
    load_probe();
    const char *meant = setting("alone");
    if (!meant || !can_start() || is_one_of_several()) return;
    if (meant[0] ? !strcmp(meant, process.program) : looks_like_program()) start_alone();
}

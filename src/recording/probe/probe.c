/* The PMPI probe that `burstlake record` compiles and preloads. It wraps and counts, and sends no message of its own.
 *
 * It writes through shared mappings, so what it wrote outlives a rank that is killed. Whatever fails here, the
 * program's call is still made, and its result returned. src/formats/probe reads the files.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* MPI libraries disagree on the `const` in this function, so their declaration is put out of the way. */
#define MPI_Pready_list declared_Pready_list
#include <mpi.h>
#undef MPI_Pready_list

#include "log.h"
#include "calls.h"
#include "communicators.h"
#include "requests.h"
#include "messages.h"
#include "partitions.h"
#include "collectives.h"

/* Handles differ between MPI libraries, so with another one than ours the program starts again without the probe. */
static void require_same_mpi(char **arguments) {
    Dl_info own;
    void *probe = dladdr(&is_on, &own) ? dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!probe || dlsym(probe, "PMPI_Init") == dlsym(RTLD_DEFAULT, "PMPI_Init")) return;
    const char *others = getenv("BURSTLAKE_OTHER_PRELOAD");
    char program[PATH_MAX] = "";
    leave_note("other-mpi");
    unsetenv("BURSTLAKE_PROBE");
    setenv("LD_PRELOAD", others ? others : "", 1);
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0) execv(program, arguments);
}

__attribute__((constructor)) static void load(int count, char **arguments) {
    const char *setting = getenv("BURSTLAKE_PROBE");
    (void)count;
    if (!setting || !strchr(setting, ':')) return;
    is_tracing = !strncmp(setting, "trace:", 6), loaded_ns = clock_ns(CLOCK_MONOTONIC);
    snprintf(folder, sizeof folder, "%s", strchr(setting, ':') + 1);
    require_same_mpi(arguments);
}

static int initialised(const char *name, int64_t enter_ns, int result) {
    static record *cells[2 * SIZE_CLASSES];
    call c = {name, cells, enter_ns, clock_ns(CLOCK_MONOTONIC), NONE, 0, 0};
    record first = {.kind = HEADER, .version = VERSION, .time_ns = loaded_ns, .flags = is_tracing ? TRACING : 0};
    int level = 0;
    if (result != MPI_SUCCESS || !folder[0] || header) return result;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank), PMPI_Comm_size(MPI_COMM_WORLD, &first.ranks), PMPI_Query_thread(&level);
    snprintf(profile.name, sizeof profile.name, "%d.rank", rank);
    snprintf(communicators.name, sizeof communicators.name, "%d.comms", rank);
    int file = create(profile.name, O_EXCL);
    if (file < 0) return leave_note("another-job"), result;
    close(file);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    for (char *letter = host; *letter; letter++) first.host = (int64_t)((uint64_t)first.host * 1099511628211u + (uint8_t)*letter);
    first.epoch_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
    owner = getpid(), is_threaded = level == MPI_THREAD_MULTIPLE, is_on = !pthread_key_create(&thread_exit, end_thread);
    if (!(header = append(&profile, first))) return result;
    if (is_tracing) PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    log_entry(&c);
    define(MPI_COMM_WORLD, 0);
    return leave(&c, result);
}

int MPI_Init(int *count, char ***arguments) {
    int64_t enter_ns = clock_ns(CLOCK_MONOTONIC);
    return initialised("MPI_Init", enter_ns, PMPI_Init(count, arguments));
}

int MPI_Init_thread(int *count, char ***arguments, int wanted, int *given) {
    int64_t enter_ns = clock_ns(CLOCK_MONOTONIC);
    return initialised("MPI_Init_thread", enter_ns, PMPI_Init_thread(count, arguments, wanted, given));
}

WRAP(Finalize, (void), (), header->flags |= FINALIZED)

__attribute__((destructor)) static void unload(void) {
    if (header && is_on && owner == getpid()) header->end_ns = clock_ns(CLOCK_MONOTONIC);
}

#include "rdma.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* InfiniBand, RoCE and EFA go through verbs. Omni-Path, TrueScale, Slingshot and Aries have devices of their own. */
#define OF_VERBS "/infiniband/uverbs"
static const char *const OF_OTHERS[] = {"/dev/hfi1", "/dev/ipath", "/dev/cxi", "/dev/kgni"};

/* It is, if the kernel copies pinned pages at a fork, as from Linux 5.12, or with RDMAV_FORK_SAFE. */
static int are_verbs_safe(void) {
    void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int (*is_prepared)(void) = library ? (int (*)(void))dlsym(library, "ibv_is_fork_initialized") : NULL;
    const int is_safe = is_prepared && is_prepared();
    if (library) dlclose(library);
    /* The program must not find our error there. */
    dlerror();
    return is_safe;
}

static int is_unsafe_device(const char *file) {
    for (size_t i = 0; i < LENGTH(OF_OTHERS); i++)
        if (strstr(file, OF_OTHERS[i])) return 1;
    return strstr(file, OF_VERBS) && !are_verbs_safe();
}

int is_fork_unsafe(void) {
    DIR *files = opendir("/proc/self/fd");
    int is_unsafe = !files;
    for (const struct dirent *entry; !is_unsafe && (entry = readdir(files));) {
        char file[PATH_MAX] = "";
        is_unsafe = readlinkat(dirfd(files), entry->d_name, file, sizeof file - 1) > 0 && is_unsafe_device(file);
    }
    if (files) closedir(files);
    return is_unsafe;
}

/* Preloaded, it adds the name of each file that is synced to the file `synced`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int fsync(int file) {
    int (*real)(int) = dlsym(RTLD_NEXT, "fsync");
    char link[64], name[4096] = "/";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    readlink(link, name, sizeof name - 1);
    FILE *list = fopen("synced", "a");
    fprintf(list, "%s\n", strrchr(name, '/') + 1);
    fclose(list);
    return real(file);
}

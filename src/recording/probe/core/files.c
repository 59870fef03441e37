#include "files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process.h"

path path_of(const char *name) {
    path full;
    snprintf(full.text, sizeof full.text, "%s/%s", process.folder, name);
    return full;
}

file_name name_for_rank(const char *ending) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%d.%s", process.rank, ending);
    return name;
}

file_name name_for_thread(const char *ending) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%d.%d.%s", process.rank, this_thread.number - 1, ending);
    return name;
}

int create_file(const char *name, int flags) {
    path full = path_of(name);
    return open(full.text, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
}

void leave_note(const char *name, const char *text) {
    int file = create_file(name, O_TRUNC);
    if (file < 0) return;
    dprintf(file, "%s", text);
    close(file);
}

const void *map_file(const char *full_path, size_t *bytes) {
    struct stat status;
    void *content = MAP_FAILED;
    int file = open(full_path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return NULL;
    if (!fstat(file, &status)) content = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (content == MAP_FAILED) return NULL;
    *bytes = (size_t)status.st_size;
    return content;
}

#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cancelling.h"
#include "process.h"

enum { MAX_ENDING_BYTES = 48 };
enum { NAPS_PER_SECOND = 20, MICROSECONDS_PER_SECOND = 1000000 };

path path_of(const char *name) {
    path full;
    snprintf(full.text, sizeof full.text, "%s/%s", process.folder, name);
    return full;
}

path absolute(const char *name) {
    path full = {""};
    if (name[0] != '/' && getcwd(full.text, PATH_MAX)) strcat(full.text, "/");
    size_t length = strlen(full.text);
    snprintf(full.text + length, sizeof full.text - length, "%s", strncmp(name, "./", 2) ? name : name + 2);
    return full;
}

file_name link_to(int file) {
    file_name link;
    snprintf(link.text, sizeof link.text, "/proc/self/fd/%d", file);
    return link;
}

file_name name_for_rank(const char *ending) {
    file_name name;
    if (process.is_alone) snprintf(name.text, sizeof name.text, "alone.%.*s", MAX_ENDING_BYTES, ending);
    else snprintf(name.text, sizeof name.text, "%d.%.*s", process.rank, MAX_ENDING_BYTES, ending);
    return name;
}

file_name name_for_thread(uint64_t thread, const char *ending) {
    char rest[NAME_BYTES];
    snprintf(rest, sizeof rest, "%llu.%s", (unsigned long long)thread, ending);
    return name_for_rank(rest);
}

int create_file(const char *name, int flags) {
    path full = path_of(name);
    return open(full.text, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
}

void leave_note(const char *name, const char *text) {
    PUT_OFF_CANCELLING;
    int file = create_file(name, O_TRUNC);
    if (file < 0) return;
    for (ssize_t bytes; *text && (bytes = write(file, text, strlen(text))) > 0;) text += bytes;
    close(file);
}

void leave_mark(const char *name) {
    if (access(path_of(name).text, F_OK)) leave_note(name, "");
}

static int is_there(const char *name) {
    /* NFS asks its server anew only when the folder is opened. */
    int folder = open(process.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) close(folder);
    return !access(path_of(name).text, F_OK);
}

int await_file(const char *name, int state, int seconds) {
    PUT_OFF_CANCELLING;
    for (int naps = 0; is_there(name) != state; naps++) {
        if (naps == seconds * NAPS_PER_SECOND) return 0;
        usleep(MICROSECONDS_PER_SECOND / NAPS_PER_SECOND);
    }
    return 1;
}

void sync_file(const char *name) {
    PUT_OFF_CANCELLING;
    int file = create_file(name, 0);
    if (file < 0 || (fsync(file) && errno != EINVAL)) give_up();
    if (file >= 0) close(file);
}

const void *map_file(const char *full_path, size_t *bytes) {
    PUT_OFF_CANCELLING;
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

#include "heapless.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cancelling.h"
#include "files.h"

/* They are not on the stack, of which a handler may have little. */
typedef struct {
    _Alignas(struct dirent64) char block[4096];
    char piece[2 * PATH_MAX];
} buffers;

void *take_pages(size_t bytes) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, NONE, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void give_pages_back(void *pages, size_t bytes) { if (pages) munmap(pages, bytes); }

int follow_links(const char *file_path, char plain[PATH_MAX]) {
    PUT_OFF_CANCELLING;
    const int file = open(file_path, O_PATH | O_CLOEXEC);
    if (file < 0) return 0;
    const ssize_t length = readlink(link_to(file).text, plain, PATH_MAX - 1);
    close(file);
    if (length > 0) plain[length] = '\0';
    return length > 0;
}

static void read_pieces(int file, buffers *own, char ending, text_visitor *visit, void *data) {
    size_t length = 0;
    for (ssize_t bytes; (bytes = read(file, own->block, sizeof own->block)) > 0;) {
        for (const char *letter = own->block; letter < own->block + bytes; letter++) {
            if (*letter == ending) {
                own->piece[length] = '\0';
                visit(own->piece, data);
                length = 0;
            } else if (length < sizeof own->piece - 1) {
                own->piece[length++] = *letter;
            }
        }
    }
}

void visit_pieces(const char *file_path, char ending, text_visitor *visit, void *data) {
    PUT_OFF_CANCELLING;
    const int file = open(file_path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    buffers *own = take_pages(sizeof *own);
    if (own) read_pieces(file, own, ending, visit, data);
    give_pages_back(own, sizeof *own);
    close(file);
}

static void read_names(int folder, buffers *own, text_visitor *visit, void *data) {
    for (long bytes; (bytes = syscall(SYS_getdents64, folder, own->block, sizeof own->block)) > 0;) {
        for (long offset = 0; offset < bytes;) {
            const struct dirent64 *entry = (const struct dirent64 *)(own->block + offset);
            if (entry->d_name[0] != '.') visit(entry->d_name, data);
            offset += entry->d_reclen;
        }
    }
}

void visit_names(const char *folder_path, text_visitor *visit, void *data) {
    PUT_OFF_CANCELLING;
    const int folder = open(folder_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    buffers *own = take_pages(sizeof *own);
    if (own) read_names(folder, own, visit, data);
    give_pages_back(own, sizeof *own);
    close(folder);
}

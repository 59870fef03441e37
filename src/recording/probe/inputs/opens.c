/* Stands before the C library's ways to open and read a file. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include "inputs.h"

#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

/* What a program that is compiled with _FORTIFY_SOURCE calls. */
int __open_2(const char *name, int flags);
int __open64_2(const char *name, int flags);

static int opened(int file, int folder, const char *name, int flags) {
    note_open(file, folder == AT_FDCWD ? name : NULL, flags, NULL);
    return file;
}

/* The body of a wrapper. Only a call that can create a file has a mode. */
#define OPENS(symbol, folder, ...) { \
    va_list rest; \
    va_start(rest, flags); \
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
    va_end(rest); \
    return opened(NEXT(symbol)(__VA_ARGS__, flags, mode), folder, name, flags); \
}

int open(const char *name, int flags, ...) OPENS(open, AT_FDCWD, name)
int open64(const char *name, int flags, ...) OPENS(open64, AT_FDCWD, name)
int openat(int folder, const char *name, int flags, ...) OPENS(openat, folder, folder, name)
int openat64(int folder, const char *name, int flags, ...) OPENS(openat64, folder, folder, name)
int __open_2(const char *name, int flags) { return opened(NEXT(__open_2)(name, flags), AT_FDCWD, name, flags); }
int __open64_2(const char *name, int flags) { return opened(NEXT(__open64_2)(name, flags), AT_FDCWD, name, flags); }

static FILE *opened_stream(FILE *stream, const char *name, const char *mode) {
    if (!stream) return NULL;
    if (strchr(mode, '+') && mode[0] != 'w') note_open(fileno(stream), name, O_RDWR, stream);
    else if (mode[0] == 'r') note_open(fileno(stream), name, O_RDONLY, stream);
    else if (mode[0] == 'w') note_output(stream);
    return stream;
}

FILE *fopen(const char *name, const char *mode) { return opened_stream(NEXT(fopen)(name, mode), name, mode); }
FILE *fopen64(const char *name, const char *mode) { return opened_stream(NEXT(fopen64)(name, mode), name, mode); }
FILE *freopen(const char *name, const char *mode, FILE *old) { return opened_stream(NEXT(freopen)(name, mode, old), name, mode); }
FILE *freopen64(const char *name, const char *mode, FILE *old) { return opened_stream(NEXT(freopen64)(name, mode, old), name, mode); }

int fclose(FILE *stream) {
    before_close(stream);
    int result = NEXT(fclose)(stream);
    after_close(stream);
    return result;
}

ssize_t read(int file, void *into, size_t bytes) {
    note_read(file);
    return NEXT(read)(file, into, bytes);
}

ssize_t pread(int file, void *into, size_t bytes, off_t offset) {
    note_read(file);
    return NEXT(pread)(file, into, bytes, offset);
}

ssize_t pread64(int file, void *into, size_t bytes, off64_t offset) {
    note_read(file);
    return NEXT(pread64)(file, into, bytes, offset);
}

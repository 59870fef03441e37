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

static int opened(int file, int flags) {
    note_open(file, flags, NULL);
    return file;
}

/* The body of a wrapper. Only a call that can create a file has a mode. */
#define OPENS(symbol, ...) { \
    va_list rest; \
    va_start(rest, flags); \
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
    va_end(rest); \
    return opened(NEXT(symbol)(__VA_ARGS__, flags, mode), flags); \
}

int open(const char *name, int flags, ...) OPENS(open, name)
int open64(const char *name, int flags, ...) OPENS(open64, name)
int openat(int folder, const char *name, int flags, ...) OPENS(openat, folder, name)
int openat64(int folder, const char *name, int flags, ...) OPENS(openat64, folder, name)
int __open_2(const char *name, int flags) { return opened(NEXT(__open_2)(name, flags), flags); }
int __open64_2(const char *name, int flags) { return opened(NEXT(__open64_2)(name, flags), flags); }

static FILE *opened_stream(FILE *stream, const char *mode) {
    if (stream && mode[0] == 'r') note_open(fileno(stream), strchr(mode, '+') ? O_RDWR : O_RDONLY, stream);
    return stream;
}

FILE *fopen(const char *name, const char *mode) { return opened_stream(NEXT(fopen)(name, mode), mode); }
FILE *fopen64(const char *name, const char *mode) { return opened_stream(NEXT(fopen64)(name, mode), mode); }

int fclose(FILE *stream) {
    note_close(stream);
    return NEXT(fclose)(stream);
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

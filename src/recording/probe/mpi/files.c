/* Wraps the calls for files. */
#include "wrap.h"

#include "requests.h"

#define PIECE(buffer) buffer data, COUNT n, MPI_Datatype type
#define ACCESSES(name, buffer) TIMED_SIZED(name, (MPI_File file, PIECE(buffer), MPI_Status *status), (file, data, n, type, status))
#define ACCESSES_AT(name, buffer) \
    TIMED_SIZED(name, (MPI_File file, MPI_Offset at, PIECE(buffer), MPI_Status *status), (file, at, data, n, type, status))
#define POSTS_ACCESS(name, buffer) POSTS_SIZED(name, (MPI_File file, PIECE(buffer)), (file, data, n, type))
#define POSTS_ACCESS_AT(name, buffer) POSTS_SIZED(name, (MPI_File file, MPI_Offset at, PIECE(buffer)), (file, at, data, n, type))

/* The non-blocking collectives came with MPI 3.1. */
#if MPI_VERSION > 3 || MPI_SUBVERSION >= 1
#define POSTS_TOGETHER(verb, buffer) POSTS_ACCESS(File_i##verb##_all, buffer) POSTS_ACCESS_AT(File_i##verb##_at_all, buffer)
#else
#define POSTS_TOGETHER(verb, buffer)
#endif

#define EVERY_ACCESS(verb, buffer) \
    ACCESSES(File_##verb, buffer) \
    ACCESSES(File_##verb##_all, buffer) \
    ACCESSES(File_##verb##_shared, buffer) \
    ACCESSES(File_##verb##_ordered, buffer) \
    ACCESSES_AT(File_##verb##_at, buffer) \
    ACCESSES_AT(File_##verb##_at_all, buffer) \
    POSTS_ACCESS(File_i##verb, buffer) \
    POSTS_ACCESS(File_i##verb##_shared, buffer) \
    POSTS_ACCESS_AT(File_i##verb##_at, buffer) \
    POSTS_TOGETHER(verb, buffer) \
    TIMED_SIZED(File_##verb##_all_begin, (MPI_File file, PIECE(buffer)), (file, data, n, type)) \
    TIMED_SIZED(File_##verb##_ordered_begin, (MPI_File file, PIECE(buffer)), (file, data, n, type)) \
    TIMED_SIZED(File_##verb##_at_all_begin, (MPI_File file, MPI_Offset at, PIECE(buffer)), (file, at, data, n, type))
EVERY_ACCESS(read, void *)
EVERY_ACCESS(write, const void *)

/* These have no count, and so only one form. */
#ifndef LARGE_COUNTS
#define ENDS(name, buffer) TIMED(name, (MPI_File file, buffer data, MPI_Status *status), (file, data, status))
#define EVERY_END(verb, buffer) \
    ENDS(File_##verb##_all_end, buffer) ENDS(File_##verb##_ordered_end, buffer) ENDS(File_##verb##_at_all_end, buffer)
EVERY_END(read, void *)
EVERY_END(write, const void *)

TIMED(File_open, (MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *made), (comm, name, mode, info, made))
TIMED(File_close, (MPI_File *file), (file))
TIMED(File_sync, (MPI_File file), (file))
TIMED(File_set_size, (MPI_File file, MPI_Offset size), (file, size))
TIMED(File_preallocate, (MPI_File file, MPI_Offset size), (file, size))
TIMED(File_set_atomicity, (MPI_File file, int flag), (file, flag))
TIMED(File_set_info, (MPI_File file, MPI_Info info), (file, info))
TIMED(File_seek_shared, (MPI_File file, MPI_Offset at, int whence), (file, at, whence))
TIMED(File_set_view, (MPI_File file, MPI_Offset at, MPI_Datatype unit, MPI_Datatype layout, const char *format, MPI_Info info),
      (file, at, unit, layout, format, info))
#endif

/* The files in the recording's folder. */
#pragma once
#include "base.h"

#include <limits.h>

#pragma GCC visibility push(hidden)

enum { NAME_BYTES = 64 };

typedef struct { char text[NAME_BYTES]; } file_name;
typedef struct { char text[PATH_MAX + NAME_BYTES]; } path;

path path_of(const char *name);
/* RANK.ending, and RANK.THREAD.ending. */
file_name name_for_rank(const char *ending);
file_name name_for_thread(const char *ending);
int create_file(const char *name, int flags);
/* Leaves a small file that tells `record` what happened. */
void leave_note(const char *name, const char *text);
/* Maps a whole file for reading. Gives NULL if it is missing or empty. */
const void *map_file(const char *full_path, size_t *bytes);

#pragma GCC visibility pop

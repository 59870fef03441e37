/* The files in the recording's folder. */
#pragma once
#include "base.h"

#include <limits.h>
#include <sys/stat.h>

#pragma GCC visibility push(hidden)

enum { NAME_BYTES = 64 };

typedef struct { char text[NAME_BYTES]; } file_name;
typedef struct { char text[PATH_MAX + NAME_BYTES]; } path;

path path_of(const char *name);
/* A path from the working directory, as one from the root. Its links stay links, because they may be pointed elsewhere. */
path absolute(const char *name);
static inline int is_same_file(const struct stat *a, const struct stat *b) { return a->st_dev == b->st_dev && a->st_ino == b->st_ino; }
/* The link in /proc that leads to an open file. */
file_name link_to(int file);
/* RANK.ending, and RANK.THREAD.ending. A process that is alone has a word in place of the rank, so that it is not in the way
 * of a job that the command starts later. */
file_name name_for_rank(const char *ending);
file_name name_for_thread(uint64_t thread, const char *ending);
int create_file(const char *name, int flags);
/* Leaves a small file that tells `record` what happened. */
void leave_note(const char *name, const char *text);
/* The same without a text, for a name that all ranks share. */
void leave_mark(const char *name);
/* Waits until a file is there, or until it is gone. Says whether that has happened within this time. */
enum { IS_GONE, IS_THERE };
int await_file(const char *name, int state, int seconds);
/* Makes sure that other hosts, and this one after a crash, see all that has been written to it. */
void sync_file(const char *name);
/* Maps a whole file for reading. Gives NULL if it is missing or empty. */
const void *map_file(const char *full_path, size_t *bytes);

#pragma GCC visibility pop

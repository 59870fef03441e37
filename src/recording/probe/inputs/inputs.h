/* Notes the files that a rank reads, each with a digest of what it held. `record` compares them between the runs of a series. */
#pragma once
#include "../core/base.h"

#include <stdio.h>

#pragma GCC visibility push(hidden)

/* The program has opened this file with these flags. `stream` may be NULL, and so may `name` if it is not from the working directory. */
void note_open(int file, const char *name, int flags, FILE *stream);
void note_read(int file);
/* It has made this stream, to write. */
void note_output(FILE *stream);
void before_close(FILE *stream);
void after_close(const FILE *stream);

#pragma GCC visibility pop

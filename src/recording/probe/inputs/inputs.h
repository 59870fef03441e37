/* Notes the files that a rank reads, each with a digest of what it held. `record` compares them between the runs of a series. */
#pragma once
#include "../core/base.h"

#include <stdio.h>

#pragma GCC visibility push(hidden)

/* The program has opened this file with these flags. `stream` may be NULL. */
void note_open(int file, int flags, FILE *stream);
void note_read(int file);
/* Before the stream is closed. */
void note_close(FILE *stream);

#pragma GCC visibility pop

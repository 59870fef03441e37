/* Tells the program's modules from the runtime's: those that the probe needs, and all that are loaded from its start on. In a
 * process without ranks, that is the start of the recording until MPI starts. */
#pragma once
#include "base.h"
#include "modules.h"

#pragma GCC visibility push(hidden)

void note_start_of_runtime(void);
int is_of_program(const module *m);
/* Whether it was loaded before the runtime started. */
int is_early(const module *m);
/* Logs every module that is loaded now and has not been listed, with its place and its owner. */
void define_loaded_modules(void);
/* Whether the executable itself needs it, and not only one of its libraries. */
int is_named_by_executable(const module *m);

#pragma GCC visibility pop

/* Finds the executable or library that an address lies in. */
#pragma once
#include "base.h"

#include <link.h>

#pragma GCC visibility push(hidden)

enum { MAX_MODULES = 1024 };

typedef struct {
    uintptr_t start, end;
    /* An address less this is the one in the file, the same in every run. */
    uintptr_t bias;
    const char *file;
    /* In the order of loading. The executable is 0. */
    int position;
    /* Its place among those that have been met, by which the log knows it. */
    int number;
    int is_binding, is_probe, is_defined, has_started_thread, is_unloaded;
} module;

/* NULL for code that was made while the program ran. */
module *module_at(uintptr_t address);
/* After a library has been closed, since another may get its addresses. */
void forget_unloaded_modules(void);
int is_in_probe(uintptr_t address);
const char *file_of(const struct dl_phdr_info *loaded);
int is_named(const char *file, const char *beginning);
/* Gives the beginnings of the names of the libraries that pass the program's calls on to a runtime. NULL ends the list. */
void name_bindings(const char *const names[]);
/* Reads each page of the probe's code. A wrapper that first ran in a burst would otherwise add a page fault to its counters. */
void touch_own_code(void);
/* Logs it, once. Its size and its date let `ingest` see that a file is no longer the one that ran. */
void define_module(module *m);

#pragma GCC visibility pop

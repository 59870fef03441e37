/* Finds where a call was made from. A site is logged once, as modules and offsets, and `ingest` names them. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

/* The keys of the sites that a lane has logged: a hash set, at most half full. */
typedef struct {
    uint64_t *keys;
    size_t count, capacity;
} site_set;

/* libunwind is over ten times as fast as the C library. Either is slow the first time. */
void prepare_sites(void);
/* The key of the site of the call that this thread is in. It is never 0. */
uint64_t site_key(void);
/* The same, once the site has been logged. 0 stands for none. */
int64_t logged_site_key(void);
/* The same for a site whose only frame is the start of a function. */
int64_t logged_site_of(uintptr_t code, site_set *known);

#pragma GCC visibility pop

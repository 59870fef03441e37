/* Finds where a call was made from. A site is logged once, as modules and offsets, and `ingest` names them. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

/* libunwind is over ten times as fast as the C library. Either is slow the first time. */
void prepare_sites(void);
/* The key of the site of the call that this thread is in. It is never 0. */
uint64_t site_key(void);
/* The same, once the site has been logged. 0 stands for none. */
int64_t logged_site_key(void);
void forget_sites(void);

#pragma GCC visibility pop

/* After a fork, the first use of each page is slow, in the child and in the rank. These pay for that before the burst.
 *
 * Copying all pages would take long and empty the caches. So a first child, the scout, finds those that are written. */
#pragma once
#include "../core/base.h"

#pragma GCC visibility push(hidden)

/* Says whether there was memory for it. */
int make_page_list(void);
void drop_page_list(void);
/* Where that lies. A scout writes to it. */
const void *page_list(void);
/* Whether a scout has filled it. */
int has_written_pages(void);
/* In a scout, before its burst. */
void open_pagemap(void);
/* In a scout, after its burst. */
void list_written_pages(void);
/* In a child, before its burst. */
void take_over_pages(void);
/* In a child, before its burst. NULL without memory. */
char *save_written_pages(void);
/* Those have the stack too, so this must run on another. */
void restore_written_pages(const char *copies);
/* In the rank, after its children. Says whether it has worked, which takes Linux 5.14. */
int take_back_pages(void);

#pragma GCC visibility pop

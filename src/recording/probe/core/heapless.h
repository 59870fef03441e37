/* Memory and reading for all that runs as the process ends, or under a lock that is taken then.
 *
 * A handler of a signal may call `exit` while its thread is within `malloc`. To come in there again would abort the program or
 * hang it, and `fopen`, `glob`, `realpath` and `dprintf` all may. */
#pragma once
#include "base.h"

#include <limits.h>

#pragma GCC visibility push(hidden)

/* Whole pages of zeros, or NULL. They cause no page fault later, which a burst would count. */
void *take_pages(size_t bytes);
void give_pages_back(void *pages, size_t bytes);

/* Gives the path without links, and says whether it has. */
int follow_links(const char *file_path, char plain[PATH_MAX]);

typedef void text_visitor(const char *text, void *data);
/* Visits each piece of a file that ends in this character, without it. A piece is cut off at the length of a line with a path. */
void visit_pieces(const char *file_path, char ending, text_visitor *visit, void *data);
/* Visits the names in a folder, but for those that begin with a dot. */
void visit_names(const char *folder_path, text_visitor *visit, void *data);

#pragma GCC visibility pop

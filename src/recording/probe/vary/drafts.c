#include "drafts.h"

path path_of_rank(const char *ending) { return path_of(name_for_rank(ending).text); }

FILE *start_draft(void) { return fopen(path_of_rank("draft").text, "we"); }

int publish(FILE *draft, const char *ending) {
    int has_failed = ferror(draft);
    return !(fclose(draft) | has_failed) && !rename(path_of_rank("draft").text, path_of_rank(ending).text);
}

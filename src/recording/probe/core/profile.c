#include "profile.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "log.h"

/* No size, and one class for each bit of a size. Calls that received a message have these again. */
enum { SIZE_CLASSES = 64, CELLS = 2 * SIZE_CLASSES };

static pthread_mutex_t shared_cells_mutex = PTHREAD_MUTEX_INITIALIZER;

/* As `cell_record` has it. */
static int class_of(const call *c) {
    int size_class = c->bytes < 0 ? NONE : 63 - __builtin_clzll((uint64_t)c->bytes | 1);
    return (size_class + 1) << 1 | c->has_received;
}

/* NULL once the record has ended. */
static cell_record *add_cell(cell_record ***cells, const call *c) {
    if (!*cells) *cells = calloc(CELLS, sizeof **cells);
    if (!*cells) return give_up();
    cell_record fresh = {.kind = CELL, .call_class = class_of(c), .min_ns = c->exit_ns - c->enter_ns};
    memcpy(fresh.name, c->called->name, strnlen(c->called->name, sizeof fresh.name));
    return (*cells)[fresh.call_class] = add_to_profile(&fresh);
}

static inline void add_to_cells(cell_record ***cells, const call *c) {
    int64_t ns = c->exit_ns - c->enter_ns;
    cell_record *cell = *cells ? (*cells)[class_of(c)] : NULL;
    if (!cell) cell = add_cell(cells, c);
    if (!cell) return;
    cell->calls++;
    cell->total_ns += ns;
    if (ns < cell->min_ns) cell->min_ns = ns;
}

void add_call_to_profile(const call *c) {
    if (is_on_first_lane()) return add_to_cells(&c->called->first_cells, c);
    pthread_mutex_lock(&shared_cells_mutex);
    add_to_cells(&c->called->shared_cells, c);
    pthread_mutex_unlock(&shared_cells_mutex);
}

#include "rewinding.h"

#include <sys/mman.h>
#include <unistd.h>

#include "pages.h"

/* The loader may look a function up on it, and saves all registers for that. */
enum { STACK_BYTES = 64 << 10 };

/* It is in a mapping of its own, which is not restored. */
static struct {
    ucontext_t start, restoring;
    char *copies;
    _Alignas(max_align_t) char stack[STACK_BYTES];
} *kept;

ucontext_t *prepare_rewinding(void) {
    kept = mmap(NULL, sizeof *kept, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, NONE, 0);
    return kept == MAP_FAILED ? NULL : &kept->start;
}

int save_memory(void) {
    kept->copies = save_written_pages();
    return kept->copies != NULL;
}

static void restore_memory(void) { restore_written_pages(kept->copies); }

void rewind_child(void) {
    getcontext(&kept->restoring);
    kept->restoring.uc_stack = (stack_t){.ss_sp = kept->stack, .ss_size = sizeof kept->stack};
    kept->restoring.uc_link = &kept->start;
    makecontext(&kept->restoring, restore_memory, 0);
    setcontext(&kept->restoring);
    _exit(0);
}

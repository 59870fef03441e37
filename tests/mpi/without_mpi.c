/* A client of the probe's core that knows no MPI. It records calls of its own making, as a runtime's wrappers would. */
#include "../../src/recording/probe/core/life.h"

static void make_call(function *called) {
    call c;
    begin_call(&c, called);
    enter(&c);
    returned(&c);
    end_call(&c);
}

int main(void) {
    static function start = {.name = "MPI_Init"}, step = {.name = "MPI_Barrier"}, end = {.name = "MPI_Finalize"};
    if (!can_start()) return 1;
    call c = begin_first_call(&start);
    if (!open_process(0, 1)) return 1;
    end_first_call(&c);
    for (int i = 0; i < 3; i++) make_call(&step);
    begin_call(&c, &end);
    enter(&c);
    end_work(&c);
    returned(&c);
    end_last_call(&c, 1);
}

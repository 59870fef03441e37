/* Wraps MPI 4.1's calls that wait until the buffered messages have gone. Their non-blocking forms wait in a wrapped call. */
#include "wrap.h"

#ifdef HAS_CALLS_OF_MPI_4_1
TIMED(Comm_flush_buffer, (MPI_Comm comm), (comm))
TIMED(Session_flush_buffer, (MPI_Session session), (session))

/* The macros need a parameter. */
static int flush_buffer(__typeof__(&PMPI_Buffer_flush) real) {
    static function called = {.name = "MPI_Buffer_flush"};
    call c;
    if (!is_watching()) return real();
    begin_call(&c, &called);
    enter(&c);
    int result = real();
    returned(&c);
    end_call(&c);
    return result;
}

int MPI_Buffer_flush(void) { return flush_buffer(LAYER(Buffer_flush)); }
int PMPI_Buffer_flush(void) { return flush_buffer(REAL(Buffer_flush)); }
#endif

/* Replays MPI's own clock, as clocks.c does those of the system. */
#include "../mpi/library.h"

#include "../core/process.h"
#include "clocks.h"

static double wtime(double (*real)(void), uintptr_t caller) {
    union { double seconds; int64_t bits; } reading;
    int was_in_call = this_thread.is_in_call;
    this_thread.is_in_call = 1;
    reading.seconds = real();
    this_thread.is_in_call = was_in_call;
    reading.bits = as_logged("MPI_Wtime", WTIME, caller, reading.bits);
    return reading.seconds;
}

double MPI_Wtime(void) { return wtime(LAYER(Wtime), CALLER); }
double PMPI_Wtime(void) { return wtime(REAL(Wtime), CALLER); }

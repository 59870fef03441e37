/* The MPI library that the probe is compiled for. The probe sends no message of its own. */
#pragma once
#include "../core/base.h"
#include "layers.h"

/* MPI libraries disagree on the `const` in this function, so their declarations are put out of the way. */
#define MPI_Pready_list declared_Pready_list
#define PMPI_Pready_list declared_profiled_Pready_list
#include <mpi.h>
#undef MPI_Pready_list
#undef PMPI_Pready_list

/* The library's own function, where the probe has one of that name. */
#define REAL(name) ({ \
    static void *address; \
    if (!address) address = dlsym(RTLD_NEXT, "PMPI_" #name); \
    (__typeof__(&PMPI_##name))address; \
})

/* The program has made the call that this thread is in by its PMPI name, which other tools do not stand before. */
__attribute__((visibility("hidden"))) extern THREAD_LOCAL int is_below_layers;
/* What is called for the program goes through the same tools as its own call would have. */
#define AS_CALLED(name) (is_below_layers ? REAL(name) : LAYER(name))

/* Open MPI 5 has them but for large counts, and still calls itself MPI 3.1. */
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define HAS_CALLS_OF_MPI_4
#endif
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
#define HAS_CALLS_OF_MPI_4_1
#endif

static inline int is_of_class(int result, int wanted) {
    int own = MPI_SUCCESS;
    return result != MPI_SUCCESS && !PMPI_Error_class(result, &own) && own == wanted;
}

static inline int64_t size_of(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0) PMPI_Type_size_x(type, &size);
    return count * size;
}

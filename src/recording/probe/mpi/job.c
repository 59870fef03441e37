/* Starts the recording in MPI_Init, and ends it in MPI_Finalize. */
#include "library.h"

#include <unistd.h>

#include "../core/files.h"
#include "../core/life.h"
#include "../core/modules.h"
#include "../core/settings.h"
#include "communicators.h"
#include "steering.h"

mpi_steering steering;

/* The function by which a module shows its MPI. It must be one that the probe does not wrap. */
static void *mpi_of(const module *m) {
    void *library = m ? dlopen(m->position ? m->file : NULL, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return library ? dlsym(library, "PMPI_Comm_rank") : NULL;
}

/* Handles differ between MPI libraries, so with another one than ours the program starts again without the probe. */
static void require_same_mpi(void *theirs) {
    void *ours = mpi_of(module_at((uintptr_t)&process));
    if (!ours || !theirs || ours == theirs) return;
    leave_note("other-mpi", "");
    restart_alone();
}

LOADS_RUNTIME static void load_mpi(void) {
    static const char *const FORTRAN_BINDINGS[] = {"libmpichfort", "libmpifort", "libmpi_mpifh", "libmpi_usempi", NULL};
    if (!process.folder[0]) return;
    name_bindings(FORTRAN_BINDINGS);
    require_same_mpi(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"));
}

/* A library that the program loaded itself, as Python loads mpi4py, shows its MPI only now. */
static call before_init(function *called, uintptr_t caller) {
    require_same_mpi(mpi_of(module_at(caller)));
    return begin_first_call(called);
}

static int open_rank(void) {
    int rank = 0, ranks = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    open_requests();
    return open_process(rank, ranks);
}

static int after_init(call *c, int result) {
    int is_recorded = result == MPI_SUCCESS && open_rank();
    if (settings.trial_slots) {
        if (is_recorded) run_trial();
        REAL(Finalize)();
        _exit(STATUS_OF_EARLY_END);
    }
    if (!is_recorded) {
        abandon_first_call();
        return result;
    }
    open_communicators();
    TELL(initialized);
    end_first_call(c);
    return result;
}

static int init(uintptr_t caller, int *count, char ***arguments) {
    static function called = {.name = "MPI_Init"};
    if (!can_start()) return REAL(Init)(count, arguments);
    call c = before_init(&called, caller);
    return after_init(&c, REAL(Init)(count, arguments));
}

static int init_thread(uintptr_t caller, int *count, char ***arguments, int wanted, int *given) {
    static function called = {.name = "MPI_Init_thread"};
    if (!can_start()) return REAL(Init_thread)(count, arguments, wanted, given);
    call c = before_init(&called, caller);
    return after_init(&c, REAL(Init_thread)(count, arguments, wanted, given));
}

static int finalize(void) {
    static function called = {.name = "MPI_Finalize"};
    call c;
    if (!is_watching()) return REAL(Finalize)();
    begin_call(&c, &called);
    enter(&c);
    end_work(&c);
    TELL(finalizing);
    int result = REAL(Finalize)();
    returned(&c);
    finish_process(result == MPI_SUCCESS);
    end_call(&c);
    return result;
}

/* MPI itself calls none of these, so the PMPI forms need not ask who does. */
int MPI_Init(int *count, char ***arguments) { return init(CALLER, count, arguments); }
int PMPI_Init(int *count, char ***arguments) { return init(CALLER, count, arguments); }
int MPI_Finalize(void) { return finalize(); }
int PMPI_Finalize(void) { return finalize(); }

int MPI_Init_thread(int *count, char ***arguments, int wanted, int *given) {
    return init_thread(CALLER, count, arguments, wanted, given);
}

int PMPI_Init_thread(int *count, char ***arguments, int wanted, int *given) {
    return init_thread(CALLER, count, arguments, wanted, given);
}

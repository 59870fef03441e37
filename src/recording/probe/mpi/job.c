/* Starts the recording with MPI_Init or the first session, and ends it with the last of them. */
#include "library.h"

#include <pthread.h>

#include "../core/files.h"
#include "../core/life.h"
#include "../core/loading.h"
#include "../core/modules.h"
#include "../core/ownership.h"
#include "../core/sites.h"
#include "communicators.h"
#include "holders.h"
#include "steering.h"

mpi_steering steering;
THREAD_LOCAL int is_below_layers;

/* Threads may start and end sessions at once. Only the very first start holds this while it is in MPI, because any other call
 * may wait there for a thread that needs it. */
static pthread_mutex_t holders_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* The function by which a module shows its MPI. It must be one that the probe does not wrap. */
static void *mpi_of(const module *m) {
    void *library = m ? dlopen(m->position ? m->file : NULL, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return library ? dlsym(library, "PMPI_Comm_rank") : NULL;
}

/* Handles differ between MPI libraries, so with another one than ours the program starts again without the probe. */
static void require_same_mpi(void *theirs) {
    void *ours = mpi_of(module_at((uintptr_t)&process));
    if (!ours || !theirs || ours == theirs) return;
    leave_mark("other-mpi");
    restart_alone();
}

LOADS(runtime, load_mpi) {
    static const char *const FORTRAN_BINDINGS[] = {"libmpichfort", "libmpifort", "libmpi_mpifh", "libmpi_usempi", NULL};
    if (!process.folder[0]) return;
    name_bindings(FORTRAN_BINDINGS);
    require_same_mpi(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"));
}

static int open_rank(void) {
    int rank = 0, ranks = 0;
    MPI_Group all = group_of_all();
    PMPI_Group_rank(all, &rank);
    PMPI_Group_size(all, &ranks);
    PMPI_Group_free(&all);
    return open_process(rank, ranks);
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the newest first. Libraries close their files in those callbacks,
 * which are the program's own work. So the probe sets the oldest attribute and the newest, and is told when they run. */
static void on_finalize(MPI_Comm_delete_attr_function *callback) {
    int key;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}

/* The call of MPI_Finalize that this thread is in, until it is entered. */
static THREAD_LOCAL call *closing;

/* Enters a call that ends a holder. */
static void enter_end(call *c, holder ended) {
    enter(c);
    pthread_mutex_lock(&holders_mutex);
    if (holder_count() == 1) end_work(c);
    remove_holder(ended);
    pthread_mutex_unlock(&holders_mutex);
}

static void enter_finalize(void) {
    call *c = closing;
    const int64_t site = c->site;
    const int has_callback_called = process.header->end_ns > c->enter_ns;
    closing = NULL;
    if (has_callback_called) begin_call(c, c->called);
    this_thread.is_in_call = 1;
    c->site = site;
    enter_end(c, WORLD);
}

static int before_callbacks(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    if (!closing) return MPI_SUCCESS;
    this_thread.is_in_call = 0;
    resume_counters();
    return MPI_SUCCESS;
}

static int after_callbacks(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    if (closing) enter_finalize();
    return MPI_SUCCESS;
}

static void open_holder(holder started) {
    int level = MPI_THREAD_MULTIPLE;
    if (!started.session) PMPI_Query_thread(&level);
    open_requests(level == MPI_THREAD_MULTIPLE);
    if (holder_count() == 1) open_communicators(group_of_all);
    lend_communicator();
    if (started.session) return;
    define_communicator(MPI_COMM_WORLD, (lineage){.parent = NONE});
    on_finalize(after_callbacks);
}

/* Says whether the call is watched. A library that the program loaded itself, as Python loads mpi4py, shows its MPI only now. */
static int begin_start(call *c, function *called, uintptr_t caller) {
    if (can_start()) {
        require_same_mpi(mpi_of(module_at(caller)));
        *c = begin_first_call(called);
        return 1;
    }
    if (!is_watching()) return 0;
    begin_call(c, called);
    if (process.is_alone) {
        require_same_mpi(mpi_of(module_at(caller)));
        note_start_of_runtime();
    }
    enter(c);
    return 1;
}

static int end_start(call *c, holder started, int result) {
    const int is_first = !process.header;
    if (result == MPI_SUCCESS) add_holder(started);
    if (is_first && (result != MPI_SUCCESS || !open_rank())) {
        abandon_first_call();
        return result;
    }
    if (result == MPI_SUCCESS) open_holder(started);
    if (is_first) {
        end_first_call(c);
        return result;
    }
    if (result == MPI_SUCCESS && holder_count() == 1) resume_work();
    returned(c);
    end_call(c);
    return result;
}

static int end_end(call *c, int result) {
    pthread_mutex_lock(&holders_mutex);
    lend_communicator();
    returned(c);
    if (holder_count()) end_call(c);
    else end_last_call(c, result == MPI_SUCCESS);
    pthread_mutex_unlock(&holders_mutex);
    return result;
}

static int init(__typeof__(&PMPI_Init) real, uintptr_t caller, int *count, char ***arguments) {
    static function called = {.name = "MPI_Init"};
    call c;
    if (!begin_start(&c, &called, caller)) return real(count, arguments);
    return end_start(&c, WORLD, real(count, arguments));
}

static int init_thread(__typeof__(&PMPI_Init_thread) real, uintptr_t caller, int *count, char ***arguments, int wanted, int *given) {
    static function called = {.name = "MPI_Init_thread"};
    call c;
    if (!begin_start(&c, &called, caller)) return real(count, arguments, wanted, given);
    return end_start(&c, WORLD, real(count, arguments, wanted, given));
}

static int finalize(__typeof__(&PMPI_Finalize) real) {
    static function called = {.name = "MPI_Finalize"};
    call c;
    /* The thread is still in some other call, which only an error handler can have left. */
    if (process.is_on && this_thread.is_in_call && !closing) note_flag(ESCAPED);
    if (!is_watching() || !holder_count()) return real();
    begin_call(&c, &called);
    if (process.is_tracing) c.site = logged_site_key();
    closing = &c;
    on_finalize(before_callbacks);
    int result = real();
    if (closing) enter_finalize();
    return end_end(&c, result);
}

/* MPI itself calls none of these, so the PMPI forms need not ask who does. */
int MPI_Finalize(void) { return finalize(LAYER(Finalize)); }
int PMPI_Finalize(void) { return finalize(REAL(Finalize)); }

int MPI_Init(int *count, char ***arguments) {
    note_starter(CALLER);
    return init(LAYER(Init), CALLER, count, arguments);
}

int PMPI_Init(int *count, char ***arguments) { return init(REAL(Init), CALLER, count, arguments); }

int MPI_Init_thread(int *count, char ***arguments, int wanted, int *given) {
    note_starter(CALLER);
    return init_thread(LAYER(Init_thread), CALLER, count, arguments, wanted, given);
}

int PMPI_Init_thread(int *count, char ***arguments, int wanted, int *given) {
    return init_thread(REAL(Init_thread), CALLER, count, arguments, wanted, given);
}

#ifdef HAS_CALLS_OF_MPI_4
static int start_session(__typeof__(&PMPI_Session_init) real, uintptr_t caller, MPI_Info info, MPI_Errhandler handler, MPI_Session *made) {
    static function called = {.name = "MPI_Session_init"};
    call c;
    pthread_mutex_lock(&holders_mutex);
    const int is_first = !process.header;
    int is_watched = begin_start(&c, &called, caller);
    if (!is_first) pthread_mutex_unlock(&holders_mutex);
    int result = real(info, handler, made);
    if (!is_first) pthread_mutex_lock(&holders_mutex);
    if (is_watched) end_start(&c, (holder){made}, result);
    pthread_mutex_unlock(&holders_mutex);
    return result;
}

static int end_session(__typeof__(&PMPI_Session_finalize) real, MPI_Session *session) {
    static function called = {.name = "MPI_Session_finalize"};
    call c;
    if (!is_watching() || !session || !holder_count()) return real(session);
    begin_call(&c, &called);
    enter_end(&c, (holder){session});
    return end_end(&c, real(session));
}

int MPI_Session_init(MPI_Info info, MPI_Errhandler handler, MPI_Session *made) {
    note_starter(CALLER);
    return start_session(LAYER(Session_init), CALLER, info, handler, made);
}

int PMPI_Session_init(MPI_Info info, MPI_Errhandler handler, MPI_Session *made) {
    return start_session(REAL(Session_init), CALLER, info, handler, made);
}

int MPI_Session_finalize(MPI_Session *session) { return end_session(LAYER(Session_finalize), session); }
int PMPI_Session_finalize(MPI_Session *session) { return end_session(REAL(Session_finalize), session); }
#endif

/* The life of a rank: loading, MPI_Init, MPI_Finalize and the exit. */

enum { HOST_BYTES = 256 };

static int64_t loaded_ns;
static pid_t owner;
/* How the process was started. */
static struct {
    char program[PATH_MAX], directory[PATH_MAX];
    char **arguments;
} start;

/* The function by which a module shows its MPI. It must be one that the probe does not wrap. */
static void *mpi_of(const module *m) {
    void *library = m ? dlopen(m->position ? m->file : NULL, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return library ? dlsym(library, "PMPI_Comm_rank") : NULL;
}

/* Handles differ between MPI libraries, so with another one than ours the program starts again without the probe. */
static void require_same_mpi(void *theirs) {
    void *ours = mpi_of(module_at((uintptr_t)&is_on));
    if (!ours || !theirs || ours == theirs) return;
    const char *others = getenv("BURSTLAKE_OTHER_PRELOAD");
    leave_note("other-mpi", "");
    /* A trial must not become a whole run. */
    if (trial_slots) _exit(STATUS_OF_EARLY_END);
    unsetenv("BURSTLAKE_PROBE");
    setenv("LD_PRELOAD", others ? others : "", 1);
    if (!chdir(start.directory)) execv(start.program, start.arguments);
}

__attribute__((constructor)) static void load(int count, char **arguments) {
    const char *setting = getenv("BURSTLAKE_PROBE");
    if (!setting || !strchr(setting, ':')) return;
    is_tracing = !strncmp(setting, "trace:", strlen("trace:"));
    loaded_ns = now_ns();
    snprintf(folder, sizeof folder, "%s", strchr(setting, ':') + 1);
    read_settings();
    if (readlink("/proc/self/exe", start.program, sizeof start.program - 1) < 0) start.program[0] = 0;
    if (!getcwd(start.directory, sizeof start.directory)) strcpy(start.directory, ".");
    /* The program may reorder its own list. */
    start.arguments = calloc((size_t)count + 1, sizeof *arguments);
    if (start.arguments) memcpy(start.arguments, arguments, (size_t)count * sizeof *arguments);
    require_same_mpi(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"));
    const module *probe = module_at((uintptr_t)&is_on);
    if (probe) load_clocks(probe->file, start.program);
}

/* A forked child shares the mappings of the logs, and is no rank. */
static void stop_in_child(void) { is_on = 0; }

/* Claims this rank's files. That fails in a second job of the same command. */
static int open_rank(void) {
    record first = {.kind = HEADER, .version = VERSION, .time_ns = loaded_ns, .flags = is_tracing ? TRACING : 0};
    char host[HOST_BYTES] = "";
    int level = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &first.ranks);
    PMPI_Query_thread(&level);
    snprintf(profile.name, sizeof profile.name, "%d.rank", rank);
    snprintf(definitions.name, sizeof definitions.name, "%d.comms", rank);
    int file = create(profile.name, O_EXCL);
    if (file < 0) {
        leave_note("another-job", "");
        return 0;
    }
    close(file);
    gethostname(host, sizeof host - 1);
    first.host = (int64_t)hash_of_text(host);
    first.epoch_ns = clock_ns(CLOCK_REALTIME) - now_ns();
    owner = getpid();
    is_threaded = level == MPI_THREAD_MULTIPLE;
    is_on = !pthread_key_create(&thread_exit, end_thread) && !pthread_atfork(NULL, NULL, stop_in_child);
    header = append(&profile, first);
    define_text((record){.kind = NODE}, host);
    return header != NULL;
}

__attribute__((noreturn)) static void end_trial(int is_recorded) {
    if (is_recorded) {
        for (int i = 0; i < module_count; i++)
            if (!modules[i].is_probe) define_module(&modules[i]);
        choose_sets();
        header->flags |= FINALIZED;
    }
    REAL(Finalize)();
    _exit(STATUS_OF_EARLY_END);
}

/* A library that the program loaded itself, as Python loads mpi4py, shows its MPI only now. */
static call before_init(function *called, uintptr_t caller) {
    is_in_call = 1;
    require_same_mpi(mpi_of(module_at(caller)));
    /* By these, `record` sees whether the program is still that of the earlier runs. */
    if (trial_slots) dl_iterate_phdr(note_module, NULL);
    end_early_clocks();
    return (call){.called = called, .enter_ns = now_ns(), .bytes = NONE};
}

static int after_init(call *c, int result) {
    int is_recorded = result == MPI_SUCCESS && open_rank();
    if (trial_slots) end_trial(is_recorded);
    if (!is_recorded) {
        is_in_call = 0;
        return result;
    }
    if (is_tracing) {
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
        prepare_sites();
        define(MPI_COMM_WORLD, 0);
    }
    if (is_following) {
        REAL(Comm_dup)(MPI_COMM_SELF, &nowhere);
        start_watchdog();
    }
    log_early_clocks();
    start_thread();
    start_sampling();
    addresses(c, rank, header->ranks);
    enter(c);
    returned(c, result);
    if (is_leading) log_pace(c->exit_ns);
    return end(c, result);
}

static int is_first_init(void) { return folder[0] && !header && !is_in_call; }

static int init(uintptr_t caller, int *count, char ***arguments) {
    static function called = {.name = "MPI_Init"};
    if (!is_first_init()) return REAL(Init)(count, arguments);
    call c = before_init(&called, caller);
    return after_init(&c, REAL(Init)(count, arguments));
}

static int init_thread(uintptr_t caller, int *count, char ***arguments, int wanted, int *given) {
    static function called = {.name = "MPI_Init_thread"};
    if (!is_first_init()) return REAL(Init_thread)(count, arguments, wanted, given);
    call c = before_init(&called, caller);
    return after_init(&c, REAL(Init_thread)(count, arguments, wanted, given));
}

static int finalize(void) {
    static function called = {.name = "MPI_Finalize"};
    call c;
    if (!is_watching()) return REAL(Finalize)();
    begin(&c, &called);
    enter(&c);
    note_call_times(c.enter_ns, c.enter_ns);
    if (own_meter) define_cpu_time();
    stop_counters();
    stop_sampling();
    /* It can take long on a large job, and the log does not say how long. */
    progress.is_waiting = 0;
    if (is_following) PMPI_Comm_free(&nowhere);
    int result = REAL(Finalize)();
    if (returned(&c, result)) header->flags |= FINALIZED;
    if (is_following) stop_watchdog();
    return end(&c, result);
}

/* MPI itself calls none of these, so the PMPI forms need not ask who does. */
int MPI_Init(int *count, char ***arguments) { return init(CALLER, count, arguments); }
int PMPI_Init(int *count, char ***arguments) { return init(CALLER, count, arguments); }
int MPI_Init_thread(int *count, char ***arguments, int wanted, int *given) { return init_thread(CALLER, count, arguments, wanted, given); }
int PMPI_Init_thread(int *count, char ***arguments, int wanted, int *given) { return init_thread(CALLER, count, arguments, wanted, given); }
int MPI_Finalize(void) { return finalize(); }
int PMPI_Finalize(void) { return finalize(); }

__attribute__((destructor)) static void unload(void) {
    if (!header || !is_on || owner != getpid()) return;
    header->end_ns = now_ns();
    stop_sampling();
    if (is_following && !progress.is_finished) stop_watchdog();
}

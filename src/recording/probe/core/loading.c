#include "loading.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "files.h"
#include "process.h"
#include "settings.h"

typedef void (*loader)(void);

/* The linker defines these around the functions of each stage, if it has any. */
#define STAGE(name) \
    __attribute__((weak, visibility("hidden"))) extern loader __start_burstlake_##name[], __stop_burstlake_##name[]
STAGE(core);
STAGE(runtime);
STAGE(client);

extern __attribute__((visibility("hidden"))) next_function __start_burstlake_next[], __stop_burstlake_next[];

static char start_directory[PATH_MAX];

/* AddressSanitizer otherwise refuses to start behind a preloaded library. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

static void read_order(const char *order) {
    process.is_tracing = !strncmp(order, "trace:", strlen("trace:"));
    process.is_summing = !process.is_tracing;
    process.start_ns = now_ns();
    if (readlink("/proc/self/exe", process.program, sizeof process.program - 1) < 0) process.program[0] = 0;
    if (!getcwd(start_directory, sizeof start_directory)) strcpy(start_directory, ".");
    snprintf(process.folder, sizeof process.folder, "%s", strchr(order, ':') + 1);
    read_settings();
    /* If no rank appears, `record` can tell by this whether the probe reached the program. */
    const char *expected = setting("program");
    if (expected && !strcmp(expected, process.program)) leave_mark("loaded");
}

static void find_next_functions(void) {
    for (next_function *own = __start_burstlake_next; own < __stop_burstlake_next; own++) own->address = dlsym(RTLD_NEXT, own->name);
    /* The program must not find our error there. */
    dlerror();
}

static void run_stage(const loader *first, const loader *end) {
    for (; first < end; first++) (*first)();
}

__attribute__((constructor)) void load_probe(void) {
    static int is_loaded;
    if (is_loaded) return;
    is_loaded = 1;
    find_next_functions();
    const char *order = getenv("BURSTLAKE_PROBE");
    if (order && strchr(order, ':')) read_order(order);
    run_stage(__start_burstlake_core, __stop_burstlake_core);
    run_stage(__start_burstlake_runtime, __stop_burstlake_runtime);
    run_stage(__start_burstlake_client, __stop_burstlake_client);
}

/* NULL if they cannot be read. */
static char **read_arguments(void) {
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file) return NULL;
    char **arguments = NULL;
    for (size_t count = 0; (arguments = realloc(arguments, (count + 1) * sizeof *arguments)); count++) {
        size_t capacity = 0;
        arguments[count] = NULL;
        if (getdelim(&arguments[count], &capacity, 0, file) > 0) continue;
        arguments[count] = NULL;
        break;
    }
    fclose(file);
    return arguments;
}

void restart_alone(void) {
    const char *others = getenv("BURSTLAKE_OTHER_PRELOAD");
    char **arguments = read_arguments();
    unsetenv("BURSTLAKE_PROBE");
    setenv("LD_PRELOAD", others ? others : "", 1);
    if (arguments && !chdir(start_directory)) execv(process.program, arguments);
}

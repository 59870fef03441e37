/* Stands for a libpapi.so with components that few machines have. An event's name says which. Energy rises by 1,000 with each page
 * fault, and a library's own counter goes up and down. */
#include <papi.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static const PAPI_component_info_t COMPONENTS[] = {
    {.name = "rapl"},
    {.name = "coretemp"},
    {.name = "pcp"},
    {.name = "sde"},
    {.name = "perf_event_uncore", .disabled = PAPI_EPERM, .disabled_reason = "Set perf_event_paranoid to 0"},
};
enum { RAPL, CORETEMP, PCP, SDE, UNCORE, COUNT };

/* A set has room for one event. */
static int is_started, added, members;

int PAPI_get_component_index(const char *name) {
    for (int i = 0; i < COUNT; i++)
        if (!strncmp(name, COMPONENTS[i].name, strlen(COMPONENTS[i].name))) return i;
    return PAPI_ENOCMP;
}

int PAPI_event_name_to_code(const char *name, int *code) {
    *code = PAPI_get_component_index(name);
    return *code < 0 ? PAPI_ENOEVNT : PAPI_OK;
}

int PAPI_get_event_info(int code, PAPI_event_info_t *info) {
    memset(info, 0, sizeof *info);
    if (code == PCP) info->timescope = PAPI_TIMESCOPE_POINT;
    return PAPI_OK;
}

int PAPI_read(int set, long long *values) {
    static int readings;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    values[0] = added == RAPL ? 1000 * usage.ru_minflt : ++readings % 3;
    return PAPI_OK;
}

/* Each process that starts the counter of energy adds a line to the file `opened`. */
int PAPI_start(int set) {
    static int is_noted;
    if (added != RAPL || is_noted++) return PAPI_OK;
    FILE *file = fopen("opened", "a");
    fputs("rapl\n", file);
    return fclose(file);
}

int PAPI_library_init(int version) { return is_started = version; }
int PAPI_is_initialized(void) { return is_started; }
void PAPI_shutdown(void) { is_started = 0; }
int PAPI_thread_init(unsigned long (*id)(void)) { return PAPI_OK; }
int PAPI_unregister_thread(void) { return PAPI_OK; }
int PAPI_get_event_component(int code) { return code; }
const PAPI_component_info_t *PAPI_get_component_info(int index) { return &COMPONENTS[index]; }
int PAPI_create_eventset(int *set) { return members = *set = PAPI_OK; }
int PAPI_add_event(int set, int code) { return added = code, members++ ? PAPI_ECNFLCT : PAPI_OK; }
int PAPI_stop(int set, long long *values) { return PAPI_OK; }
int PAPI_cleanup_eventset(int set) { return PAPI_OK; }
int PAPI_destroy_eventset(int *set) { return PAPI_OK; }
char *PAPI_strerror(int error) { return "Event does not exist"; }

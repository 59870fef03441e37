#include "papi_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "formulas.h"
#include "papi_library.h"
#include "perf_group.h"

enum { PAPI_DATATYPE_FP64 = 2, PAPI_VALUETYPE_ABSOLUTE = 1, PAPI_TIMESCOPE_POINT = 3 };
enum { PFM_USER_AND_KERNEL = 0x9, PFM_OS_PERF_EVENT_EXT = 2 };

/* pfm_perf_encode_arg_t. */
typedef struct {
    struct perf_event_attr *event;
    char **full_name;
    size_t size;
    int index, processor, flags, padding;
} encoding_request;

#define PROCESSOR "perf_event"
/* All other components count for a whole socket or node. */
static const char *const OF_ONE_PROCESS[] = {PROCESSOR, "sde", "appio", "io", "topdown", "cuda", "rocm", "rocp_sdk", "intel_gpu", NULL};
/* Of what these read, only energy is a running count. They do not say so themselves. */
static const char *const SENSORS[] = {"coretemp", "lmsensors", "sensors_ppc", "rapl", "powercap", "powercap_ppc", "libmsr", "emon",
                                      "nvml", "rocm_smi", "amd_smi", "gaudi2", "micpower", "host_micpower", NULL};

static int is_among(const char *name, const char *const names[]) {
    while (*names && strcmp(*names, name)) names++;
    return *names != NULL;
}

/* The component that would have an event of this name. NULL if PAPI was built without it. */
static const papi_component *component_for(const char *name) {
    char own[NAME_BYTES] = PROCESSOR;
    const char *end = strstr(name, ":::");
    if (end) snprintf(own, sizeof own, "%.*s", (int)(end - name), name);
    else if (strcasestr(name, "unc_") || strstr(name, "rapl::")) strcpy(own, PROCESSOR "_uncore");
    int index = papi.get_component_index(own);
    return index < 0 ? NULL : papi.get_component_info(index);
}

/* PAPI knows no event of a component that it has turned off. */
static outcome_of_opening why_unknown(const char *name, int error) {
    const papi_component *owner = component_for(name);
    int is_off = owner && owner->disabled_reason[0];
    int is_of_processor = owner && !strcmp(owner->name, PROCESSOR);
    const char *detail = is_off ? owner->disabled_reason : papi.strerror(error);
    int fault = is_off ? COMPONENT_OFF : UNKNOWN_NAME;
    if (is_of_processor && is_perf_forbidden()) fault = FORBIDDEN;
    else if (is_of_processor && !has_hardware_counters()) fault = NO_PMU;
    detail = detail ? strdup(detail) : NULL;
    return (outcome_of_opening){fault, detail ? detail : ""};
}

/* As PAPI would count it: in user mode, unless its name says otherwise. */
static int encode(const char *name, struct perf_event_attr *event) {
    encoding_request request = {.event = event, .size = sizeof request};
    event->size = sizeof *event;
    if (papi.encode(name, PFM_USER_AND_KERNEL, PFM_OS_PERF_EVENT_EXT, &request)) return 0;
    if (!strstr(name, ":u=")) event->exclude_user = 0;
    if (!strstr(name, ":k=")) event->exclude_kernel = 1;
    event->exclude_guest = event->exclude_host = event->pinned = event->exclusive = 0;
    return 1;
}

/* Says whether the counter is a sum of this thread's events. */
static int find_terms(counter *c, const papi_event *info) {
    int64_t weights[MAX_TERMS] = {1};
    int is_preset = !strncmp(c->name, "PAPI_", strlen("PAPI_"));
    int count = is_preset ? (int)info->term_count : 1;
    if (!papi.encode || count < 1 || count > MAX_TERMS) return 0;
    if (is_preset && !find_weights(info->derivation, info->postfix, count, weights)) return 0;
    c->terms = calloc((size_t)count, sizeof *c->terms);
    if (!c->terms) return 0;
    for (int i = 0; i < count; i++) {
        if (!encode(is_preset ? info->term_names[i] : c->name, &c->terms[i].event)) return 0;
        c->terms[i].weight = weights[i];
    }
    c->term_count = count;
    return 1;
}

static int has_qualifier(const char *name, const char *qualifier) {
    for (const char *at = name; (at = strcasestr(at, qualifier)); at++)
        if (strchr(":", at[strlen(qualifier)])) return 1;
    return 0;
}

/* PAPI takes these qualifiers of a processor's event, and then counts something else than they say. */
static outcome_of_opening check_qualifiers(const char *name) {
    if (strcasestr(name, ":cpu=")) return (outcome_of_opening){BOUND_TO_CORE, ""};
    return has_qualifier(name, ":k") ? (outcome_of_opening){BARE_KERNEL, ""} : OPENED;
}

static int is_energy(const char *name) { return strcasestr(name, "energy") && !strcasestr(name, "range"); }

static int is_gauge(const char *name, const char *component, const papi_event *info) {
    if (is_among(component, SENSORS) && !is_energy(name)) return 1;
    return info->timescope == PAPI_TIMESCOPE_POINT || info->value_type == PAPI_VALUETYPE_ABSOLUTE || info->data_type == PAPI_DATATYPE_FP64;
}

static outcome_of_opening look_up(counter *c) {
    static papi_event info;
    int error = papi.event_name_to_code(c->name, &c->papi_code);
    if (error) return why_unknown(c->name, error);
    c->papi_component = papi.get_event_component(c->papi_code);
    const papi_component *owner = papi.get_component_info(c->papi_component);
    const char *component = owner ? owner->name : "";
    int is_of_processor = !strcmp(component, PROCESSOR);
    outcome_of_opening qualified = is_of_processor ? check_qualifiers(c->name) : OPENED;
    if (qualified.fault) return qualified;
    memset(&info, 0, offsetof(papi_event, rest));
    /* A library may define its own counters only later, and until then nothing is known of them. */
    if (strcmp(component, "sde")) error = papi.get_event_info(c->papi_code, &info);
    if (is_of_processor && !error && find_terms(c, &info)) return OPENED;
    if (is_gauge(c->name, component, &info)) return (outcome_of_opening){GAUGE, ""};
    c->is_per_node = !is_among(component, OF_ONE_PROCESS);
    c->wraps_around = is_among(component, SENSORS);
    return papi.is_shared ? (outcome_of_opening){PAPI_IN_USE, ""} : OPENED;
}

void look_up_papi_names(void) {
    int is_needed = 0;
    for (int i = 0; i < settings.counter_count; i++) is_needed |= settings.counters[i].source == FROM_PAPI;
    if (!is_needed) return;
    int is_open = open_papi();
    for (counter *c = settings.counters; c < settings.counters + settings.counter_count; c++)
        if (c->source == FROM_PAPI) c->lookup = is_open ? look_up(c) : (outcome_of_opening){NO_PAPI, ""};
    finish_with_names();
}

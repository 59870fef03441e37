/* PAPI, which is loaded when it is first needed. No header of PAPI is used. */
#pragma once
#include "base.h"

#pragma GCC visibility push(hidden)

enum { PAPI_OK = 0, PAPI_EINVAL = -1, PAPI_EPERM = -15, PAPI_NULL = -1 };

/* The beginning of PAPI_event_info_t, which is the same from PAPI 5 on, and room for what later versions add. */
typedef struct {
    unsigned code;
    char symbol[1024], short_description[64], description[1024];
    int component;
    char units[64];
    int location, data_type, value_type, timescope, update_type, update_frequency;
    unsigned term_count, event_type;
    char derivation[64], postfix[256];
    unsigned term_codes[12];
    char term_names[12][256];
    char rest[256 << 10];
} papi_event;

/* The beginning of PAPI_component_info_t. */
typedef struct {
    char name[128], short_name[64], description[128], versions[3][64], disabled_reason[128];
} papi_component;

typedef struct {
    int (*library_init)(int version);
    int (*is_initialized)(void);
    void (*shutdown)(void);
    int (*thread_init)(unsigned long (*thread_id)(void));
    int (*unregister_thread)(void);
    int (*event_name_to_code)(const char *name, int *code);
    int (*get_event_info)(int code, papi_event *event);
    int (*get_event_component)(int code);
    int (*get_component_index)(const char *name);
    const papi_component *(*get_component_info)(int component);
    int (*create_eventset)(int *set);
    int (*add_event)(int set, int code);
    int (*start)(int set);
    int (*read)(int set, long long values[]);
    int (*stop)(int set, long long values[]);
    int (*cleanup_eventset)(int set);
    int (*destroy_eventset)(int *set);
    char *(*strerror)(int error);
    /* Of libpfm, by which PAPI turns names into the kernel's events. It may be NULL. */
    int (*encode)(const char *name, int privileges, int interface, void *request);
    /* The program uses PAPI itself. */
    int is_shared;
} papi_library;

extern papi_library papi;

/* Says whether PAPI can be used. */
int open_papi(void);
/* Leaves PAPI as the program would have found it, or else ready to count on any thread. */
void finish_with_names(void);

#pragma GCC visibility pop

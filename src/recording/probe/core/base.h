/* What every file of the probe begins with. It comes before any header of the system.
 *
 * The probe is preloaded, so a name that it exported could take the place of one of the program's. Every header therefore
 * hides what it declares, and all else is static but for the functions that the probe stands before. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LENGTH(array) (sizeof(array) / sizeof(array)[0])
#define SPREAD(...) __VA_ARGS__
#define CALLER ((uintptr_t)__builtin_return_address(0))

typedef struct {
    const char *name;
    void *address;
} next_function;

/* The system's function that one of ours stands before. The linker lists them all, and they are looked up when the probe is loaded.
 * Later a thread might have to wait for the loader, while the thread that holds the loader's lock waits for it in a constructor. */
#define NEXT(symbol) ({ \
    __attribute__((used, section("burstlake_next"))) static next_function listed = {#symbol, NULL}; \
    if (!listed.address) listed.address = dlsym(RTLD_NEXT, #symbol); \
    (__typeof__(&symbol))listed.address; \
})

/* Defines a function that sets a part up. The stages are core, runtime and client, in that order. They are no constructors,
 * because a library's own constructor can start the runtime before ours have run. */
#define LOADS(stage, name) \
    static void name(void); \
    __attribute__((used, section("burstlake_" #stage))) static void (*name##_entry)(void) = name; \
    static void name(void)

enum { NONE = -1 };

/* Adds a value to a hash. The factor is 2^64 over the golden ratio. */
static inline uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

static inline uint64_t hash_of_text(const char *text) {
    uint64_t hash = 0;
    for (; *text; text++) hash = mix(hash, (uint8_t)*text);
    return hash;
}

/* Packs a thread's events and samples, which mostly repeat earlier ones. src/formats/probe/packing.rs has the format. */
#pragma once
#include "base.h"

#include "records.h"

#pragma GCC visibility push(hidden)

enum {
    WORDS_IN_RECORD = RECORD_BYTES / sizeof(uint64_t),
    /* A slot, a mask, a check, and ten bytes for each word. */
    MAX_PACKED_BYTES = 3 + 10 * WORDS_IN_RECORD,
};

/* What the reader knows from the records so far. It begins as zeros. */
typedef struct history {
    uint64_t time_ns;
    uint64_t slots[FORGET][WORDS_IN_RECORD];
} history;

/* Writes a record at `place`, where the bytes are zeros, and gives its length. The first byte comes last, so that a killed rank
 * leaves no half record. */
size_t pack(history *past, const void *record, uint8_t *place);

#pragma GCC visibility pop

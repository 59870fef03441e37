#include "packing.h"

#include <stddef.h>
#include <string.h>

enum {
    TIME_WORD = offsetof(exit_record, time_ns) / sizeof(uint64_t),
    SITE_WORD = offsetof(entry_record, site) / sizeof(uint64_t),
    /* The slots below this are for a kind each. The others are shared among the calls. */
    FIRST_SLOT_OF_CALLS = 64,
    /* Each byte of a number has seven of its bits, and this one if more bytes follow. */
    MORE = 0x80,
};

/* 2^64 over the golden ratio, which spreads similar words. */
static const uint64_t SPREAD = 0x9E3779B97F4A7C15u;

/* The slot whose record is likeliest to be similar. Any other would only make the log longer. */
static uint8_t slot_of(const uint64_t words[]) {
    int32_t kind;
    memcpy(&kind, words, sizeof kind);
    if (kind != ENTER_CALL && kind != RETURN_AS) return (uint8_t)kind;
    uint64_t hash = (uint64_t)kind;
    for (int word = SITE_WORD; word < WORDS_IN_RECORD; word++) hash = (hash ^ words[word]) * SPREAD;
    return (uint8_t)(FIRST_SLOT_OF_CALLS + (hash >> 32) % (FORGET - FIRST_SLOT_OF_CALLS));
}

static uint8_t *put_difference(uint8_t *end, uint64_t difference) {
    const int is_negative = (int64_t)difference < 0;
    uint64_t number = is_negative ? ~(difference << 1) : difference << 1;
    for (; number >= MORE; number >>= 7) *end++ = (uint8_t)(number | MORE);
    *end++ = (uint8_t)number;
    return end;
}

static uint8_t check_of(const uint64_t words[]) {
    uint64_t sum = 0;
    for (int word = 0; word < WORDS_IN_RECORD; word++) sum += words[word];
    const uint8_t check = (uint8_t)(sum * SPREAD >> 56);
    return check ? check : 1;
}

size_t pack(history *past, const void *record, uint8_t *place) {
    uint64_t words[WORDS_IN_RECORD];
    memcpy(words, record, sizeof words);
    const uint8_t slot = slot_of(words);
    uint64_t *expected = past->slots[slot];
    uint8_t *end = place + 2;
    unsigned same_words = 0;
    expected[TIME_WORD] = past->time_ns;
    /* This kind has no time, and to repeat the last costs nothing. */
    if (slot == COLLECTIVE) words[TIME_WORD] = past->time_ns;
    for (int word = 0; word < WORDS_IN_RECORD; word++) {
        if (words[word] == expected[word]) same_words |= 1u << word;
        else end = put_difference(end, words[word] - expected[word]);
    }
    *end++ = check_of(words);
    memcpy(expected, words, sizeof words);
    past->time_ns = words[TIME_WORD];
    place[1] = (uint8_t)same_words;
    __atomic_store_n(place, slot, __ATOMIC_RELEASE);
    return (size_t)(end - place);
}

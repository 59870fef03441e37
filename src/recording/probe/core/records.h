/* The records that the probe writes. This file follows from src/formats/probe/records.rs, whose test writes it. */
#pragma once
#include <stdint.h>

#define UNKNOWN INT64_MIN
enum { RECORD_BYTES = 64 };

enum {
    VERSION = 2,
    VALUES_IN_RECORD = 6,
    /* The counters of a run. The header has a bit for each. */
    MAX_SET = 32,
    /* A site's frame has its module's number above this many bits of offset. */
    OFFSET_BITS = 48,
    /* The length of the jump that leads to a moved loop. */
    JUMP_BYTES = 5,
    /* A site's bursts that come before any child runs, and so are not slowed by one. */
    BURSTS_BEFORE_VISIT = 3,
};

enum {
    /* A header's flags: the runtime has ended well, the record has ended early, and it is a trace. */
    FINALIZED = 1,
    LOST = 2,
    TRACING = 4,
};

enum {
    /* The kinds of record. The rest of a file was claimed and never written. */
    END = 0,
    HEADER = 1,
    CELL = 2,
    MEMBERS = 3,
    ENTER_CALL = 4,
    LEAVE_CALL = 5,
    COLLECTIVE = 6,
    /* From here to COLLECTIVE_DONE, each is a transfer. */
    SEND = 7,
    RECEIVE = 8,
    POST_SEND = 9,
    POST_RECEIVE = 10,
    SEND_DONE = 11,
    CANCELLED = 12,
    /* The partitioned events, in the order of the model's. */
    PSEND_INIT = 13,
    PRECV_INIT = 14,
    START = 15,
    READY = 16,
    ARRIVED = 17,
    NOT_ARRIVED = 18,
    PSEND_DONE = 19,
    PRECV_DONE = 20,
    FREE = 21,
    POST_COLLECTIVE = 22,
    COLLECTIVE_DONE = 23,
    COUNTS = 24,
    POLL_TIME = 25,
    SITE = 26,
    MODULE = 27,
    NODE = 28,
    CPU_TIME = 29,
    FAULT = 30,
    CHOSEN = 31,
};

enum {
    /* Why a counter cannot be counted. */
    NO_FAULT = 0,
    NO_PAPI = 1,
    UNKNOWN_NAME = 2,
    UNCOUNTABLE = 3,
    FORBIDDEN = 4,
    NO_SYMBOL = 5,
    SEVERAL_SYMBOLS = 6,
    NO_ROOM = 7,
};

/* The first record of RANK.rank. */
typedef struct {
    int32_t kind;
    int32_t version;
    int64_t start_ns;
    /* A hash of its name. */
    int64_t host;
    int64_t end_ns;
    /* How many the job has. */
    int32_t ranks;
    int32_t flags;
    char unused_40[4];
    /* A bit for each counter that was ever above 0. */
    uint32_t risen_counters;
    /* From the host's clock to the calendar. */
    int64_t epoch_ns;
    char unused_56[8];
} header_record;
_Static_assert(sizeof(header_record) == RECORD_BYTES, "the compiler has added padding");

/* Calls of one name and class, in a profile. A rank can have two such. */
typedef struct {
    int32_t kind;
    /* Twice one more than the size class, which is -1 without a size, and 1 more if the calls received a message. */
    int32_t call_class;
    int64_t min_ns;
    int64_t calls;
    int64_t total_ns;
    char name[32];
} cell_record;
_Static_assert(sizeof(cell_record) == RECORD_BYTES, "the compiler has added padding");

/* Some evenly spaced members of a communicator, as ranks of the world. */
typedef struct {
    int32_t kind;
    int32_t count;
    char unused_8[8];
    /* The probe missed the call that made it, and so met it only at its first use. */
    int64_t is_late;
    char unused_24[8];
    int32_t first;
    int32_t stride;
    int32_t communicator;
    char unused_44[20];
} members_record;
_Static_assert(sizeof(members_record) == RECORD_BYTES, "the compiler has added padding");

typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t time_ns;
    int64_t failed_polls;
    /* Its key, or 0. */
    int64_t site;
    char name[32];
} entry_record;
_Static_assert(sizeof(entry_record) == RECORD_BYTES, "the compiler has added padding");

typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t time_ns;
    char unused_16[48];
} exit_record;
_Static_assert(sizeof(exit_record) == RECORD_BYTES, "the compiler has added padding");

/* Of the open call. */
typedef struct {
    int32_t kind;
    char unused_4[12];
    int64_t bytes_received;
    int64_t bytes_sent;
    /* As a rank of the communicator, or -1. */
    int32_t root;
    char unused_36[4];
    int32_t communicator;
    char unused_44[20];
} collective_record;
_Static_assert(sizeof(collective_record) == RECORD_BYTES, "the compiler has added padding");

/* An event of a message or a request. What does not apply to it is -1 or 0. */
typedef struct {
    int32_t kind;
    int32_t partition;
    int64_t time_ns;
    int64_t request;
    int64_t bytes;
    /* As a rank of the communicator. */
    int32_t peer;
    int32_t tag;
    int32_t communicator;
    int32_t partitions;
    /* How often a persistent request had been started before. */
    int64_t round;
    char unused_56[8];
} transfer_record;
_Static_assert(sizeof(transfer_record) == RECORD_BYTES, "the compiler has added padding");

/* What some counters counted in the burst that ends here. */
typedef struct {
    int32_t kind;
    int32_t first_counter;
    int64_t time_ns;
    int64_t values[6];
} counts_record;
_Static_assert(sizeof(counts_record) == RECORD_BYTES, "the compiler has added padding");

/* The failed polls in the burst that ends here. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t time_ns;
    /* When the first began. */
    int64_t since_ns;
    int64_t total_ns;
    char unused_32[32];
} poll_time_record;
_Static_assert(sizeof(poll_time_record) == RECORD_BYTES, "the compiler has added padding");

typedef struct {
    int32_t kind;
    int32_t frame_count;
    int64_t key;
    /* The innermost first. */
    int64_t frames[6];
} site_record;
_Static_assert(sizeof(site_record) == RECORD_BYTES, "the compiler has added padding");

/* A NODE has only its name. A MODULE has its path in such pieces too, and a FAULT the system's words. */
typedef struct {
    int32_t kind;
    /* From 0. A text goes on in the records after it. */
    int32_t piece;
    char unused_8[24];
    char text[32];
} text_piece_record;
_Static_assert(sizeof(text_piece_record) == RECORD_BYTES, "the compiler has added padding");

typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t number;
    int64_t file_bytes;
    int64_t modified_s;
    char unused_32[32];
} module_record;
_Static_assert(sizeof(module_record) == RECORD_BYTES, "the compiler has added padding");

typedef struct {
    int32_t kind;
    char unused_4[4];
    /* Its place in the settings. */
    int64_t counter;
    int64_t cause;
    char unused_24[40];
} fault_record;
_Static_assert(sizeof(fault_record) == RECORD_BYTES, "the compiler has added padding");

/* Processor time outside the runtime. */
typedef struct {
    int32_t kind;
    char unused_4[12];
    /* Of the threads that have counters. */
    int64_t counted_ns;
    int64_t process_ns;
    char unused_32[32];
} cpu_time_record;
_Static_assert(sizeof(cpu_time_record) == RECORD_BYTES, "the compiler has added padding");

/* Where a trial has put a counter. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t counter;
    /* For an anchor, -1. */
    int64_t set;
    char unused_24[40];
} chosen_record;
_Static_assert(sizeof(chosen_record) == RECORD_BYTES, "the compiler has added padding");

/* The records that the probe writes. This file follows from src/formats/probe/records.rs, whose test writes it. */
#pragma once
#include <stdint.h>

#define UNKNOWN INT64_MIN
enum { RECORD_BYTES = 64 };

enum {
    VERSION = 6,
    /* In a packed log, this byte in place of a slot empties all slots. */
    FORGET = 255,
    VALUES_IN_RECORD = 6,
    /* The counters of a run. The header has a bit for each. */
    MAX_SET = 32,
    /* A site's frame has its module's number above this many bits of offset. */
    OFFSET_BITS = 48,
    /* The length of the jump that leads to a moved loop. */
    JUMP_BYTES = 5,
    /* A site's bursts that come before any child runs, and so are not slowed by one. */
    BURSTS_BEFORE_VISIT = 3,
    /* How often a child can time a short burst. */
    MAX_WARM_RUNS = 15,
    /* The most that its tape holds. */
    TAPE_BYTES = 268435456,
};

enum {
    /* A header's flags: the runtime has ended well, the record has ended early, and it is a trace. */
    FINALIZED = 1,
    LOST = 2,
    TRACING = 4,
    /* The hits of breakpoints were too many to leave its times as they are. */
    SLOWED = 8,
    /* An error handler has left a call without returning. */
    ESCAPED = 16,
    /* The process is a program without MPI's ranks, and is recorded from its start to its exit. */
    ALONE = 32,
    /* It has loaded MPI, and the probe was compiled without. */
    UNSEEN_MPI = 64,
    /* GCC's runtime has run a `target` region on the host as a task of its own. */
    UNSEEN_TARGET = 128,
    /* It has had more threads than there are lanes for. */
    TOO_MANY_THREADS = 256,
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
    LOADED = 32,
    INPUT = 33,
    LOG_LENGTH = 34,
    END_MARK = 35,
    /* From here to THREAD_STOPS, each is an event too. */
    RETURN_AS = 36,
    THREAD_RUNS = 37,
    THREAD_STOPS = 38,
    LANE = 39,
    OPEN_BURST = 40,
    THREAD_CODE = 41,
    SAMPLE = 42,
    SAMPLING = 43,
};

enum {
    /* Why a counter cannot be counted. */
    NO_FAULT = 0,
    NO_PAPI = 1,
    UNKNOWN_NAME = 2,
    UNCOUNTABLE = 3,
    FORBIDDEN = 4,
    NO_PMU = 5,
    BUSY = 6,
    NO_ROOM = 7,
    EFFICIENCY_CORE = 8,
    COMPONENT_OFF = 9,
    GAUGE = 10,
    PAPI_IN_USE = 11,
    NO_BREAKPOINT = 12,
    /* Its function may yet come with a library. A later run counts it. */
    NOT_LOADED = 13,
    BOUND_TO_CORE = 14,
    BARE_KERNEL = 15,
    /* An optional one needs more of the processor's counters than are free. The run goes on without it. */
    LEFT_OUT = 16,
    /* The process may not open a file for each counter of each thread. */
    NO_FILES = 17,
};

enum {
    /* Where a counter is read. */
    FROM_PAPI = 0,
    FROM_PERF = 1,
    FROM_BREAKPOINT = 2,
    /* Its role. */
    WANTED = 0,
    ANCHOR = 1,
    DEFAULT_INSTRUCTIONS = 2,
    DEFAULT_CYCLES = 3,
    OPTIONAL = 4,
    FALLBACK = 5,
    /* Its traits: it happens in the kernel, it rises whenever a thread runs, and it counts misses, which are rare. */
    NEEDS_KERNEL = 1,
    ALWAYS_RISES = 2,
    COUNTS_MISSES = 4,
    /* How a function is found: by its place in a file, by the loader, or not at all in a file without symbols. */
    BY_OFFSET = 0,
    BY_SYMBOL = 1,
    STRIPPED = 2,
};

enum {
    /* Whose work a counter counts. What PAPI reads itself may be that of the whole process. */
    OF_THREAD = 0,
    OF_NODE = 1,
    OF_PROCESS = 2,
};

enum {
    /* A rank's threads are numbered in this order. The first has started the recording. */
    FIRST_THREAD = 0,
    IN_ITS_TEAMS = 1,
    OTHER_THREADS = 2,
    /* Nobody was seen to create these, so only their first calls tell them apart. */
    STRANGERS = 3,
};

enum {
    /* What one of a thread's logs holds. */
    OF_EVENTS = 0,
    OF_SAMPLES = 1,
};

enum {
    /* Whose a module is. Of one that is loaded after the runtime's start, that is not known. */
    OF_PROGRAM = 0,
    OF_PROBE = 1,
    OF_RUNTIME = 2,
    CAME_LATE = 3,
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
    /* A bit for each counter that ever had a value, and one for each that was ever above 0. */
    uint32_t known_counters;
    uint32_t risen_counters;
    /* From the host's clock to the calendar. */
    int64_t epoch_ns;
    /* How many RANK.comms has. It gets another if the process goes on after MPI_Finalize. */
    int32_t end_marks;
    char unused_60[4];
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
    /* What tells it from others that are made from its parent at the same time. */
    int64_t tag;
    /* The probe missed the call that made it, and so met it only at its first use. */
    int64_t is_late;
    char unused_24[8];
    int32_t first;
    int32_t stride;
    int32_t communicator;
    /* One more than the number of the communicator that it was made from, or 0. */
    int32_t parent_number;
    char unused_48[16];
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

/* The end of a call of OpenMP, which need not be the one that the thread has entered. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t time_ns;
    /* Which part of which task or ordered chunk begins here, the same in a replay. It is 0 outside those. */
    int64_t piece;
    int64_t site;
    char name[32];
} return_record;
_Static_assert(sizeof(return_record) == RECORD_BYTES, "the compiler has added padding");

/* A thread begins or ends outside any call. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t time_ns;
    char unused_16[8];
    /* Of the function that it runs. */
    int64_t site;
    char unused_32[32];
} edge_record;
_Static_assert(sizeof(edge_record) == RECORD_BYTES, "the compiler has added padding");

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

/* The time without work in the burst that ends here: in failed polls, in a runtime, or asleep. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t time_ns;
    /* When the first failed poll began, or 0. */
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

/* A NODE has only its name. A MODULE, a LOADED and an INPUT have their paths in such pieces too, and a FAULT the system's words. */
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
    /* Of the threads that are recorded. */
    int64_t counted_ns;
    int64_t process_ns;
    /* Of the processes that a program without ranks has started. */
    int64_t children_ns;
    /* Of other threads than the first, before the recording began. */
    int64_t early_ns;
    char unused_48[16];
} cpu_time_record;
_Static_assert(sizeof(cpu_time_record) == RECORD_BYTES, "the compiler has added padding");

/* What a thread's log stands for. All but `thread` is the same in every run. */
typedef struct {
    int32_t kind;
    int32_t thread;
    int64_t identity;
    int32_t group;
    /* How many teams or creators lie between it and the process's main thread. */
    int32_t depth;
    /* Its number in its team, or among its creator's threads. */
    int32_t index;
    char unused_28[36];
} lane_record;
_Static_assert(sizeof(lane_record) == RECORD_BYTES, "the compiler has added padding");

/* A thread was still in a burst when the work ended. The events that end that burst follow this record. */
typedef struct {
    int32_t kind;
    int32_t thread;
    /* How many its log had. If it has more, the thread has ended the burst itself. */
    int64_t records;
    char unused_16[48];
} open_burst_record;
_Static_assert(sizeof(open_burst_record) == RECORD_BYTES, "the compiler has added padding");

/* A module that has started a thread of its own code, outside any call that the probe knows. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t module;
    char unused_16[48];
} thread_code_record;
_Static_assert(sizeof(thread_code_record) == RECORD_BYTES, "the compiler has added padding");

/* A member of a set of counters that fit together. The run counts set 0, in the order of these records. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t counter;
    int64_t set;
    int64_t scope;
    char unused_32[32];
} chosen_record;
_Static_assert(sizeof(chosen_record) == RECORD_BYTES, "the compiler has added padding");

/* A module, in a run that has counters. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t changed_ns;
    /* In the order of loading. The executable is 0. */
    int64_t position;
    int64_t owner;
    char unused_32[32];
} loaded_record;
_Static_assert(sizeof(loaded_record) == RECORD_BYTES, "the compiler has added padding");

/* A file that the rank has read. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t digest;
    /* When it was last written, made or renamed. */
    int64_t changed_ns;
    char unused_24[40];
} input_record;
_Static_assert(sizeof(input_record) == RECORD_BYTES, "the compiler has added padding");

/* Where a thread was. These have a log of their own, in which those of one burst are in no order. */
typedef struct {
    int32_t kind;
    /* Its place in the set, or -1 for time. */
    int32_t counter;
    int64_t time_ns;
    int64_t weight;
    /* As the module's file counts. */
    int64_t address;
    /* -1 for code that was made while the program ran. */
    int32_t module;
    /* The thread was in a call, a poll or the probe. */
    int32_t is_in_call;
    char unused_40[24];
} sample_record;
_Static_assert(sizeof(sample_record) == RECORD_BYTES, "the compiler has added padding");

/* What has gone wrong with the rank's samples so far. */
typedef struct {
    int32_t kind;
    /* Why a thread is not sampled, as the system's number, or 0. */
    int32_t error;
    int64_t lost;
    /* How often the kernel has stopped an event. */
    int64_t throttled;
    /* The kernel would have stopped the processor's counters, so they leave no samples. */
    int32_t has_spared_processor;
    char unused_28[36];
} sampling_record;
_Static_assert(sizeof(sampling_record) == RECORD_BYTES, "the compiler has added padding");

typedef struct {
    int32_t kind;
    int32_t thread;
    int64_t records;
    int32_t content;
    char unused_20[4];
    /* Where the last of them ends. */
    int64_t bytes;
    char unused_32[32];
} log_length_record;
_Static_assert(sizeof(log_length_record) == RECORD_BYTES, "the compiler has added padding");

/* A whole RANK.comms has this record. The lengths of the logs come before it. */
typedef struct {
    int32_t kind;
    char unused_4[4];
    int64_t profile_records;
    char unused_16[48];
} end_mark_record;
_Static_assert(sizeof(end_mark_record) == RECORD_BYTES, "the compiler has added padding");

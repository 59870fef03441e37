/* The records that the probe writes. src/formats/probe/records.rs reads them. */

enum { VERSION = 2, NONE = -1, SIZE_CLASSES = 64, VALUES_IN_RECORD = 6 };
/* The flags of a header. */
enum { FINALIZED = 1, LOST = 2, TRACING = 4 };
enum {
    END, HEADER, CELL, MEMBERS, ENTER, LEAVE, COLLECTIVE, SEND, RECEIVE, POST_SEND, POST_RECEIVE, SEND_DONE, CANCELLED,
    PSEND_INIT, PRECV_INIT, START, READY, ARRIVED, NOT_ARRIVED, PSEND_DONE, PRECV_DONE, FREE,
    POST_COLLECTIVE, COLLECTIVE_DONE, COUNTS, POLL_TIME, SITE, MODULE, NODE, CPU_TIME, FAULT, CHOSEN
};
/* Why a counter cannot be counted. */
enum { NO_FAULT, NO_PAPI, UNKNOWN_NAME, UNCOUNTABLE, FORBIDDEN, NO_SYMBOL, SEVERAL_SYMBOLS, NO_ROOM };

#define UNKNOWN INT64_MIN

typedef struct {
    int32_t kind;
    union { int32_t partition, version, size_class, count, piece, first_counter; };
    union { int64_t time_ns, min_ns, key; };
    union {
        int64_t values[VALUES_IN_RECORD];
        struct {
            union { int64_t request, calls, failed_polls, bytes_received, host, is_late, file_bytes, fault, set, counted_ns, since_ns; };
            union { int64_t bytes, total_ns, end_ns, site, modified_s; };
            union {
                char name[32];
                struct {
                    union { int32_t peer, root, first, ranks; };
                    union { int32_t tag, stride, flags; };
                    int32_t communicator;
                    union { int32_t partitions, risen_counters; };
                    union { int64_t round, epoch_ns; };
                };
            };
        };
    };
} record;

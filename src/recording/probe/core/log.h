/* Logs are written through shared mappings, which outlive a killed rank. */
#pragma once
#include "base.h"

#include <sys/types.h>

#include "files.h"
#include "process.h"

#pragma GCC visibility push(hidden)

typedef struct {
    file_name name;
    /* Its entries are updated in place, so what was mapped stays mapped. */
    int is_pinned;
    /* It has the events or the samples of this thread. */
    int is_of_thread, thread, content;
    char *window;
    size_t used, capacity;
    off_t offset;
    /* It outlives the thread that writes the log. */
    struct ledger *ledger;
    /* These two are for `append`. */
    struct history *past;
    int is_packing;
} logfile;

/* Room for one more entry, whose size must divide 64 KiB. NULL once the record has ended. */
void *claim(logfile *log, size_t bytes);

/* Claims the files of this rank, and says whether they were free. In a second job of the same command they are not. */
int open_rank_logs(void);

/* A `record` below is any of those in records.h. */

/* Adds an event or a sample to a thread's log, unless the record of the process has ended. */
void append(logfile *log, const void *record);

/* Adds the header or a cell to RANK.rank, and gives its place, where it may be updated. */
void *add_to_profile(const void *record);

/* Adds something that the events refer to, to RANK.comms. */
void define(const void *record);
/* The same for a record that is laid out as a `text_piece_record`. It is repeated as often as the text needs. */
void define_text(const void *record, const char *text);
/* Between these two, no other thread defines anything. */
void lock_definitions(void);
void unlock_definitions(void);

/* Each thread of a trace has logs of its own: RANK.THREAD.log for OF_EVENTS, and RANK.THREAD.sampled for OF_SAMPLES. */
logfile log_of_thread(int thread, int content);
int64_t length_of(const logfile *log);

/* Syncs the definitions and the header, so that `record` can read them while the rank runs. */
void publish_definitions(void);
/* Logs how long each log is, syncs them all, and only then marks the header as that of a whole record. It may be repeated. */
void seal_logs(void);

#pragma GCC visibility pop

//! The probe's records. This is their one definition: a test writes the probe's `core/records.h` from it.

pub(super) use super::layout::Entry;
use super::layout::{Field, Text, constants, records};

/// The first has no counters, sites or names of nodes, the second no end mark, the third only threads that call MPI,
/// the fourth no samples, and the fifth whole records in its threads' logs.
pub(super) const VERSIONS: std::ops::RangeInclusive<i32> = 1..=limit::VERSION as i32;
/// Among the values of a record.
pub(super) const UNKNOWN: i64 = i64::MIN;

pub(crate) mod limit {
    super::constants! { usize:
        VERSION = 6,
        /// In a packed log, this byte in place of a slot empties all slots.
        FORGET = 255,
        VALUES_IN_RECORD = 6,
        /// The counters of a run. The header has a bit for each.
        MAX_SET = 32,
        /// A site's frame has its module's number above this many bits of offset.
        OFFSET_BITS = 48,
        /// The length of the jump that leads to a moved loop.
        JUMP_BYTES = 5,
        /// A site's bursts that come before any child runs, and so are not slowed by one.
        BURSTS_BEFORE_VISIT = 3,
        /// How often a child can time a short burst.
        MAX_WARM_RUNS = 15,
        /// The most that its tape holds.
        TAPE_BYTES = 268435456,
    }
}

pub(super) mod flag {
    super::constants! { i32:
        /// A header's flags: the runtime has ended well, the record has ended early, and it is a trace.
        FINALIZED = 1,
        LOST = 2,
        TRACING = 4,
        /// The hits of breakpoints were too many to leave its times as they are.
        SLOWED = 8,
        /// An error handler has left a call without returning.
        ESCAPED = 16,
        /// The process is a program without MPI's ranks, and is recorded from its start to its exit.
        ALONE = 32,
        /// It has loaded MPI, and the probe was compiled without.
        UNSEEN_MPI = 64,
        /// GCC's runtime has run a `target` region on the host as a task of its own.
        UNSEEN_TARGET = 128,
        /// It has had more threads than there are lanes for.
        TOO_MANY_THREADS = 256,
    }
}

pub(super) mod kind {
    super::constants! { i32:
        /// The kinds of record. The rest of a file was claimed and never written.
        END = 0,
        HEADER = 1,
        CELL = 2,
        MEMBERS = 3,
        ENTER_CALL = 4,
        LEAVE_CALL = 5,
        COLLECTIVE = 6,
        /// From here to COLLECTIVE_DONE, each is a transfer.
        SEND = 7,
        RECEIVE = 8,
        POST_SEND = 9,
        POST_RECEIVE = 10,
        SEND_DONE = 11,
        CANCELLED = 12,
        /// The partitioned events, in the order of the model's.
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
        /// From here to THREAD_STOPS, each is an event too.
        RETURN_AS = 36,
        THREAD_RUNS = 37,
        THREAD_STOPS = 38,
        LANE = 39,
        OPEN_BURST = 40,
        THREAD_CODE = 41,
        SAMPLE = 42,
        SAMPLING = 43,
    }
}

pub(super) mod cause {
    super::constants! { i64:
        /// Why a counter cannot be counted.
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
        /// Its function may yet come with a library. A later run counts it.
        NOT_LOADED = 13,
        BOUND_TO_CORE = 14,
        BARE_KERNEL = 15,
        /// An optional one needs more of the processor's counters than are free. The run goes on without it.
        LEFT_OUT = 16,
        /// The process may not open a file for each counter of each thread.
        NO_FILES = 17,
    }
}

/// The numbers in the settings, and in the answer that says where functions lie.
pub(super) mod asked {
    super::constants! { i32:
        /// Where a counter is read.
        FROM_PAPI = 0,
        FROM_PERF = 1,
        FROM_BREAKPOINT = 2,
        /// Its role.
        WANTED = 0,
        ANCHOR = 1,
        DEFAULT_INSTRUCTIONS = 2,
        DEFAULT_CYCLES = 3,
        OPTIONAL = 4,
        FALLBACK = 5,
        /// Its traits: it happens in the kernel, it rises whenever a thread runs, and it counts misses, which are rare.
        NEEDS_KERNEL = 1,
        ALWAYS_RISES = 2,
        COUNTS_MISSES = 4,
        /// How a function is found: by its place in a file, by the loader, or not at all in a file without symbols.
        BY_OFFSET = 0,
        BY_SYMBOL = 1,
        STRIPPED = 2,
    }
}

pub(super) mod scope {
    super::constants! { i64:
        /// Whose work a counter counts. What PAPI reads itself may be that of the whole process.
        OF_THREAD = 0,
        OF_NODE = 1,
        OF_PROCESS = 2,
    }
}

pub(super) mod group {
    super::constants! { i32:
        /// A rank's threads are numbered in this order. The first has started the recording.
        FIRST_THREAD = 0,
        IN_ITS_TEAMS = 1,
        OTHER_THREADS = 2,
        /// Nobody was seen to create these, so only their first calls tell them apart.
        STRANGERS = 3,
    }
}

pub(super) mod content {
    super::constants! { i32:
        /// What one of a thread's logs holds.
        OF_EVENTS = 0,
        OF_SAMPLES = 1,
    }
}

pub(super) mod owner {
    super::constants! { i64:
        /// Whose a module is. Of one that is loaded after the runtime's start, that is not known.
        OF_PROGRAM = 0,
        OF_PROBE = 1,
        OF_RUNTIME = 2,
        CAME_LATE = 3,
    }
}

records! {
    /// The first record of RANK.rank.
    Header as header_record {
        version: i32 = 4,
        start_ns: i64 = 8,
        /// A hash of its name.
        host: i64 = 16,
        end_ns: i64 = 24,
        /// How many the job has.
        ranks: i32 = 32,
        flags: i32 = 36,
        /// A bit for each counter that ever had a value, and one for each that was ever above 0.
        known_counters: u32 = 40,
        risen_counters: u32 = 44,
        /// From the host's clock to the calendar.
        epoch_ns: i64 = 48,
        /// How many RANK.comms has. It gets another if the process goes on after MPI_Finalize.
        end_marks: i32 = 56,
    }

    /// Calls of one name and class, in a profile. A rank can have two such.
    CellSums as cell_record {
        /// Twice one more than the size class, which is -1 without a size, and 1 more if the calls received a message.
        call_class: i32 = 4,
        min_ns: i64 = 8,
        calls: i64 = 16,
        total_ns: i64 = 24,
        name: Text = 32,
    }

    /// Some evenly spaced members of a communicator, as ranks of the world.
    Members as members_record {
        count: i32 = 4,
        /// What tells it from others that are made from its parent at the same time.
        tag: i64 = 8,
        /// The probe missed the call that made it, and so met it only at its first use.
        is_late: i64 = 16,
        first: i32 = 32,
        stride: i32 = 36,
        communicator: i32 = 40,
        /// One more than the number of the communicator that it was made from, or 0.
        parent_number: i32 = 44,
    }

    CallEntry as entry_record {
        time_ns: i64 = 8,
        failed_polls: i64 = 16,
        /// Its key, or 0.
        site: i64 = 24,
        name: Text = 32,
    }

    CallExit as exit_record {
        time_ns: i64 = 8,
    }

    /// The end of a call of OpenMP, which need not be the one that the thread has entered.
    CallReturn as return_record {
        time_ns: i64 = 8,
        /// Which part of which task or ordered chunk begins here, the same in a replay. It is 0 outside those.
        piece: i64 = 16,
        site: i64 = 24,
        name: Text = 32,
    }

    /// A thread begins or ends outside any call.
    ThreadEdge as edge_record {
        time_ns: i64 = 8,
        /// Of the function that it runs.
        site: i64 = 24,
    }

    /// Of the open call.
    CollectiveDetails as collective_record {
        bytes_received: i64 = 16,
        bytes_sent: i64 = 24,
        /// As a rank of the communicator, or -1.
        root: i32 = 32,
        communicator: i32 = 40,
    }

    /// An event of a message or a request. What does not apply to it is -1 or 0.
    Transfer as transfer_record {
        partition: i32 = 4,
        time_ns: i64 = 8,
        request: i64 = 16,
        bytes: i64 = 24,
        /// As a rank of the communicator.
        peer: i32 = 32,
        tag: i32 = 36,
        communicator: i32 = 40,
        partitions: i32 = 44,
        /// How often a persistent request had been started before.
        round: i64 = 48,
    }

    /// What some counters counted in the burst that ends here.
    Counts as counts_record {
        first_counter: i32 = 4,
        time_ns: i64 = 8,
        values: [i64; limit::VALUES_IN_RECORD] = 16,
    }

    /// The time without work in the burst that ends here: in failed polls, in a runtime, or asleep.
    PollTime as poll_time_record {
        time_ns: i64 = 8,
        /// When the first failed poll began, or 0.
        since_ns: i64 = 16,
        total_ns: i64 = 24,
    }

    Site as site_record {
        frame_count: i32 = 4,
        key: i64 = 8,
        /// The innermost first.
        frames: [i64; limit::VALUES_IN_RECORD] = 16,
    }

    /// A NODE has only its name. A MODULE, a LOADED and an INPUT have their paths in such pieces too, and a FAULT the system's words.
    TextPiece as text_piece_record {
        /// From 0. A text goes on in the records after it.
        piece: i32 = 4,
        text: Text = 32,
    }

    ModuleFile as module_record {
        number: i64 = 8,
        file_bytes: i64 = 16,
        modified_s: i64 = 24,
    }

    CounterFault as fault_record {
        /// Its place in the settings.
        counter: i64 = 8,
        cause: i64 = 16,
    }

    /// Processor time outside the runtime.
    CpuTime as cpu_time_record {
        /// Of the threads that are recorded.
        counted_ns: i64 = 16,
        process_ns: i64 = 24,
        /// Of the processes that a program without ranks has started.
        children_ns: i64 = 32,
        /// Of other threads than the first, before the recording began.
        early_ns: i64 = 40,
    }

    /// What a thread's log stands for. All but `thread` is the same in every run.
    Lane as lane_record {
        thread: i32 = 4,
        identity: i64 = 8,
        group: i32 = 16,
        /// How many teams or creators lie between it and the process's main thread.
        depth: i32 = 20,
        /// Its number in its team, or among its creator's threads.
        index: i32 = 24,
    }

    /// A thread was still in a burst when the work ended. The events that end that burst follow this record.
    OpenBurst as open_burst_record {
        thread: i32 = 4,
        /// How many its log had. If it has more, the thread has ended the burst itself.
        records: i64 = 8,
    }

    /// A module that has started a thread of its own code, outside any call that the probe knows.
    ThreadCode as thread_code_record {
        module: i64 = 8,
    }

    /// A member of a set of counters that fit together. The run counts set 0, in the order of these records.
    Choice as chosen_record {
        counter: i64 = 8,
        set: i64 = 16,
        scope: i64 = 24,
    }

    /// A module, in a run that has counters.
    LoadedModule as loaded_record {
        changed_ns: i64 = 8,
        /// In the order of loading. The executable is 0.
        position: i64 = 16,
        owner: i64 = 24,
    }

    /// A file that the rank has read.
    InputFile as input_record {
        digest: i64 = 8,
        /// When it was last written, made or renamed.
        changed_ns: i64 = 16,
    }

    /// Where a thread was. These have a log of their own, in which those of one burst are in no order.
    Sample as sample_record {
        /// Its place in the set, or -1 for time.
        counter: i32 = 4,
        time_ns: i64 = 8,
        weight: i64 = 16,
        /// As the module's file counts.
        address: i64 = 24,
        /// -1 for code that was made while the program ran.
        module: i32 = 32,
        /// The thread was in a call, a poll or the probe.
        is_in_call: i32 = 36,
    }

    /// What has gone wrong with the rank's samples so far.
    Sampling as sampling_record {
        /// Why a thread is not sampled, as the system's number, or 0.
        error: i32 = 4,
        lost: i64 = 8,
        /// How often the kernel has stopped an event.
        throttled: i64 = 16,
        /// The kernel would have stopped the processor's counters, so they leave no samples.
        has_spared_processor: i32 = 24,
    }

    LogLength as log_length_record {
        thread: i32 = 4,
        records: i64 = 8,
        content: i32 = 16,
        /// Where the last of them ends.
        bytes: i64 = 24,
    }

    /// A whole RANK.comms has this record. The lengths of the logs come before it.
    EndMark as end_mark_record {
        profile_records: i64 = 8,
    }
}

impl Header {
    pub fn has(&self, flag: i32) -> bool {
        self.flags & flag != 0
    }
}

/// Whether a record of this kind belongs in a thread's log.
pub(super) fn is_event(own_kind: i32) -> bool {
    matches!(own_kind, kind::ENTER_CALL..=kind::POLL_TIME | kind::RETURN_AS..=kind::THREAD_STOPS)
}

#[cfg(test)]
mod tests {
    use super::super::layout::RECORD_BYTES;
    use super::*;

    const HEADER: &str = "src/recording/probe/core/records.h";

    #[test]
    fn the_header_of_the_probe_follows_from_these_definitions() {
        let modules = [
            limit::in_c,
            flag::in_c,
            kind::in_c,
            cause::in_c,
            asked::in_c,
            scope::in_c,
            group::in_c,
            content::in_c,
            owner::in_c,
        ];
        let constants = modules.map(|in_c| in_c()).join("\n");
        let expected = format!(
            "/* The records that the probe writes. This file follows from src/formats/probe/records.rs, whose test writes it. */
#pragma once
#include <stdint.h>

#define UNKNOWN INT64_MIN
enum {{ RECORD_BYTES = {RECORD_BYTES} }};

{constants}
{}",
            records_in_c()
        );
        let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(HEADER);
        if std::env::var_os("BURSTLAKE_WRITE_HEADER").is_some() {
            std::fs::write(&path, &expected).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap() == expected;
        assert!(is_current, "{HEADER} is outdated; run this test with BURSTLAKE_WRITE_HEADER=1");
    }
}

//! The stored tables, each declared once. Writers fill them by name, and a test holds `docs/tables.md` to them.

use datafusion::arrow::datatypes::DataType::{Boolean, Float64, Int32, Int64, Utf8};

use super::schema::{Column, Declaration, Owner, optional, required};

/// The tables that this version knows. A lake may hold others, which are kept and not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Table {
    Runs,
    Counters,
    Labels,
    Threads,
    Bursts,
    Regions,
    Samples,
    Loops,
    MpiEvents,
    Messages,
    Communicators,
    CollectiveRequests,
    PartitionEvents,
    CallProfile,
    Bottlenecks,
    LoopVariants,
    Matches,
    Merged,
    Substitutes,
}

impl Table {
    pub const ALL: [Self; 19] = [
        Self::Runs,
        Self::Counters,
        Self::Labels,
        Self::Threads,
        Self::Bursts,
        Self::Regions,
        Self::Samples,
        Self::Loops,
        Self::MpiEvents,
        Self::Messages,
        Self::Communicators,
        Self::CollectiveRequests,
        Self::PartitionEvents,
        Self::CallProfile,
        Self::Bottlenecks,
        Self::LoopVariants,
        Self::Matches,
        Self::Merged,
        Self::Substitutes,
    ];

    pub fn declaration(self) -> &'static Declaration {
        match self {
            Self::Runs => &RUNS,
            Self::Counters => &COUNTERS,
            Self::Labels => &LABELS,
            Self::Threads => &THREADS,
            Self::Bursts => &BURSTS,
            Self::Regions => &REGIONS,
            Self::Samples => &SAMPLES,
            Self::Loops => &LOOPS,
            Self::MpiEvents => &MPI_EVENTS,
            Self::Messages => &MESSAGES,
            Self::Communicators => &COMMUNICATORS,
            Self::CollectiveRequests => &COLLECTIVE_REQUESTS,
            Self::PartitionEvents => &PARTITION_EVENTS,
            Self::CallProfile => &CALL_PROFILE,
            Self::Bottlenecks => &BOTTLENECKS,
            Self::LoopVariants => &LOOP_VARIANTS,
            Self::Matches => &MATCHES,
            Self::Merged => &MERGED,
            Self::Substitutes => &SUBSTITUTES,
        }
    }
}

const RUN: Column = required("run", Utf8, "The run's name.");
const RANK: Column = required("rank", Int32, "The rank in `MPI_COMM_WORLD`.");
const THREAD: Column = required("thread", Int32, "The thread within its rank.");
const COMMUNICATOR: Column = optional("communicator", Int64, "Its id in `communicators`.");
const LOOP_FUNCTION: Column = optional("function", Utf8, "The function that the loop was written in.");
const LOOP_FILE: Column = optional("file", Utf8, "Its source file.");
const LOOP_LINE: Column = optional("line", Int32, "The line of its last instruction, which is commonly its test.");
const LOOP_MODULE: Column = optional("module", Utf8, "The executable or library.");
const LOOP_ADDRESS: Column =
    required("address", Int64, "The address at which an iteration begins, as `objdump` prints it.");
const LOOP_DESCRIPTION: Column = optional("description", Utf8, "What its machine code shows, in words.");
const BASE_SEQ: Column = required("seq", Int64, "The `seq` of the burst in the base run.");
const RUN_SEQ: Column = optional("run_seq", Int64, "The twin's `seq`, if it is on the same rank and thread.");
const TWIN_RANK: Column = optional("twin_rank", Int32, "The rank of the burst that gave the values.");
const TWIN_THREAD: Column = optional("twin_thread", Int32, "Its thread.");
const TWIN_SEQ: Column = optional("twin_seq", Int64, "Its `seq`.");

const BURST_COLUMNS: &[Column] = &[
    RUN,
    RANK,
    THREAD,
    required("seq", Int64, "The burst's sequence number in its thread."),
    required("begin_ns", Int64, "The exit of the call before it."),
    required("end_ns", Int64, "The entry of the call after it."),
    required("duration_ns", Int64, "`end_ns` − `begin_ns`."),
    required(
        "useful_ns",
        Int64,
        "The part spent computing (Paraver's state Running). Its sum is Paraver's useful time. `record` leaves out failed polls, and some sleep.",
    ),
    optional(
        "prev_call",
        Utf8,
        "The call before it, such as `MPI_Isend`, or one of [OpenMP's](traces.md#what-is-computation).",
    ),
    optional("next_call", Utf8, "The same for the call after it."),
    optional("prev_site", Utf8, "The call path, innermost first: `post (comm.c:89) < main (app.c:12)`."),
    optional(
        "next_site",
        Utf8,
        "The same for the call after it. Both are NULL if the trace does not name its call sites.",
    ),
    optional("next_call_seq", Int64, "The `seq` of the next call in `mpi_events`. NULL for OpenMP."),
    required("epoch", Int64, "How many blocking collectives came before."),
    required("epoch_seq", Int64, "The burst's sequence number since the last of those collectives."),
    required("signature", Int64, "A hash of both calls with their sites, peers and bytes, the same in every run."),
    required(
        "prev_peers",
        Int32,
        "A hash of the previous call's peers and tags, or of its communicator's members. In a task or an `ordered` chunk that `record` traced, it identifies the task or chunk and the position in it.",
    ),
    required("next_peers", Int32, "The same for the call after it. Both are 0 where there are none."),
    optional("prev_bytes", Int64, "What the call before it sent and received."),
    optional("next_bytes", Int64, "The same for the call after it."),
    required(
        "failed_polls",
        Int64,
        "How many polls failed. Of consecutive failures, the first counts in its own burst, and the rest in the burst where they end.",
    ),
];

static RUNS: Declaration = Declaration {
    name: "runs",
    owner: Owner::Catalog,
    row: "run",
    columns: &[
        RUN,
        required("source", Utf8, "Where the trace was, or the command that `record` ran."),
        required(
            "format",
            Utf8,
            "`paraver` or `otf2` for a trace file. `record` gives `probe` or `profile`, and `bottlenecks` gives `loops`.",
        ),
        required("ranks", Int32, "How many MPI processes it had."),
        required("threads", Int32, "Its CPU threads, over all ranks."),
        required("duration_ns", Int64, "The length of the trace."),
        required("is_base", Boolean, "Its bursts are the rows of `merged`, or will be after a merge."),
        optional("replay_of", Utf8, "The run that `record` replayed to make this one."),
        optional(
            "unseen_work",
            Utf8,
            "Why its totals are not the program's true ones, such as threads that `record` could not follow.",
        ),
    ],
    after_counters: None,
};

static COUNTERS: Declaration = Declaration {
    name: "counters",
    owner: Owner::Catalog,
    row: "run and counter",
    columns: &[
        RUN,
        required("name", Utf8, "As the tracer calls it."),
        required("column_name", Utf8, "Its column in `bursts` and `merged`."),
        optional("description", Utf8, "As the tracer gives it."),
        optional("unit", Utf8, "Such as `s`, if the trace names one."),
        optional("scale", Float64, "One count is this many units."),
        optional("is_disputed", Boolean, "The merged runs disagree on it even in sums."),
        optional("is_per_node", Boolean, "It counts for a whole socket or node, so one thread of each node has it."),
        optional(
            "is_per_rank",
            Boolean,
            "It may count for a whole process, so of each rank's threads only the first has it.",
        ),
    ],
    after_counters: None,
};

static LABELS: Declaration = Declaration {
    name: "labels",
    owner: Owner::Catalog,
    row: "label of the lake",
    columns: &[required("label", Utf8, "Its key, such as `program`."), required("value", Utf8, "Its text.")],
    after_counters: None,
};

static THREADS: Declaration = Declaration {
    name: "threads",
    owner: Owner::Run,
    row: "thread",
    columns: &[
        RUN,
        RANK,
        THREAD,
        optional("node", Utf8, "Where it ran: the node's name, or else its number in the trace."),
        required("kind", Utf8, "`cpu`, `gpu` for a stream, or `other` for a reader of metrics."),
    ],
    after_counters: None,
};

static BURSTS: Declaration = Declaration {
    name: "bursts",
    owner: Owner::Run,
    row: "computation burst",
    columns: BURST_COLUMNS,
    after_counters: Some(&[]),
};

static REGIONS: Declaration = Declaration {
    name: "regions",
    owner: Owner::Run,
    row: "entry of a function or a region",
    columns: &[
        RUN,
        RANK,
        THREAD,
        required("seq", Int64, "The entry's sequence number in its thread."),
        required("name", Utf8, "As the tracer calls it."),
        optional("file", Utf8, "Its source file."),
        optional("line", Int32, "Its first line."),
        required("kind", Utf8, "`function`, `parallel`, `task`, `runtime`, or `sampled`, whose times are estimates."),
        required("depth", Int32, "How many regions are around it."),
        optional("parent_seq", Int64, "The `seq` of the innermost of those."),
        required("enter_ns", Int64, "When it was entered."),
        optional("exit_ns", Int64, "When it was left, if the trace shows that."),
        optional("exclusive_ns", Int64, "Its time outside inner regions, calls, flushes and pauses of the tracer."),
    ],
    after_counters: Some(&[]),
};

static SAMPLES: Declaration = Declaration {
    name: "samples",
    owner: Owner::Run,
    row: "sample",
    columns: &[
        RUN,
        RANK,
        THREAD,
        optional("seq", Int64, "Its burst. NULL inside a call, a failed poll or the probe."),
        required("time_ns", Int64, "When it was taken."),
        required("event", Utf8, "`time`, or the column of the counter that overflowed."),
        optional("weight", Int64, "The nanoseconds or the counts that it stands for: an estimate."),
        required("function", Utf8, "The function's symbol, or else `module+offset`."),
        optional("file", Utf8, "The source file of the instruction."),
        optional("line", Int32, "Its line."),
        optional("inlined", Utf8, "For inlined code, the path from there: `dot (vec.h:9) < solve (cg.cpp:40)`."),
        optional("module", Utf8, "The executable or library."),
        optional("address", Int64, "The instruction's address, as `objdump` prints it."),
        optional("loop_address", Int64, "The `address` in `loops` of the innermost loop that holds it."),
    ],
    after_counters: None,
};

static LOOPS: Declaration = Declaration {
    name: "loops",
    owner: Owner::Run,
    row: "run and innermost loop that was sampled",
    columns: &[
        RUN,
        LOOP_FUNCTION,
        LOOP_FILE,
        LOOP_LINE,
        LOOP_MODULE,
        LOOP_ADDRESS,
        required(
            "instructions",
            Int32,
            "The instructions of one iteration. This and the counts below include all paths through the loop.",
        ),
        required("loads", Int32, "The instructions that read memory."),
        required("stores", Int32, "Those that write it."),
        required("flops", Int32, "Floating-point operations. Each element counts, and a fused multiply-add twice."),
        optional("vector_bits", Int32, "The width of its widest floating-point vectors."),
        optional("scalar_share", Float64, "The share of its floating-point instructions that are scalar."),
        required("divisions", Int32, "Divisions and square roots."),
        required("gathers", Int32, "Gathers and scatters."),
        required("branches", Int32, "Conditional branches, without the one that closes the loop."),
        required(
            "has_reduction",
            Boolean,
            "Each iteration depends on the previous one's sum, product, minimum or maximum in a vector register. Other dependencies are not detected.",
        ),
        optional("callees", Utf8, "The functions that it can call."),
        LOOP_DESCRIPTION,
    ],
    after_counters: None,
};

static MPI_EVENTS: Declaration = Declaration {
    name: "mpi_events",
    owner: Owner::Run,
    row: "MPI call",
    columns: &[
        RUN,
        RANK,
        THREAD,
        required("seq", Int64, "The call's sequence number in its thread."),
        required("call", Utf8, "Its name, such as `MPI_Isend`."),
        required("kind", Utf8, "`point_to_point`, `collective`, `completion`, `one_sided`, `io` or `other`."),
        required("enter_ns", Int64, "When it was entered."),
        optional("exit_ns", Int64, "When it returned, if it did."),
        optional("site", Utf8, "The call path, innermost first."),
        COMMUNICATOR,
        optional("root", Int32, "Of a collective, as a rank of `MPI_COMM_WORLD`."),
        optional("bytes_sent", Int64, "By this call."),
        optional("bytes_received", Int64, "A message's bytes count at the call that completes it."),
        required("failed_polls", Int64, "The failures in the series of polls that this call ends."),
        optional(
            "polling_ns",
            Int64,
            "How long polls had been failing when it was entered, with no other call between.",
        ),
        optional(
            "missed_ns",
            Int64,
            "The part of `polling_ns` spent inside failed polls, if the trace records it but counts it as useful time.",
        ),
    ],
    after_counters: None,
};

static MESSAGES: Declaration = Declaration {
    name: "messages",
    owner: Owner::Run,
    row: "point-to-point message",
    columns: &[
        RUN,
        optional("src_rank", Int32, "The sender."),
        optional("src_thread", Int32, "NULL for a receive with no partner, as are the sender's time and calls."),
        optional("dst_rank", Int32, "The receiver."),
        optional("dst_thread", Int32, "NULL for a send with no partner, as are the receiver's time and calls."),
        COMMUNICATOR,
        optional("tag", Int64, "MPI's tag."),
        optional("bytes", Int64, "Its size."),
        optional("send_ns", Int64, "When it was sent."),
        optional("recv_ns", Int64, "When it was received."),
        optional("send_post_seq", Int64, "The `seq` in `mpi_events` of the call that posts the send."),
        optional("send_done_seq", Int64, "Of the call that completes it."),
        optional("recv_post_seq", Int64, "Of the call that posts the receive."),
        optional("recv_done_seq", Int64, "Of the call that completes it."),
    ],
    after_counters: None,
};

static COMMUNICATORS: Declaration = Declaration {
    name: "communicators",
    owner: Owner::Run,
    row: "member of a communicator",
    columns: &[
        RUN,
        required("communicator", Int64, "Its id. Ids differ between runs, so compare the members."),
        RANK,
        required("position", Int32, "The member's rank within the communicator."),
        optional("side", Int32, "0 or 1 in an inter-communicator, whose positions go on from one side to the other."),
    ],
    after_counters: None,
};

static COLLECTIVE_REQUESTS: Declaration = Declaration {
    name: "collective_requests",
    owner: Owner::Run,
    row: "non-blocking collective whose completion is known",
    columns: &[
        RUN,
        RANK,
        THREAD,
        required("post_seq", Int64, "The `seq` in `mpi_events` of the call that starts it."),
        required("done_seq", Int64, "Of the call that completes it."),
        COMMUNICATOR,
        optional("root", Int32, "The root, as a rank of `MPI_COMM_WORLD`."),
        optional("bytes_sent", Int64, "By this rank."),
        optional("bytes_received", Int64, "Received by this rank."),
    ],
    after_counters: None,
};

static PARTITION_EVENTS: Declaration = Declaration {
    name: "partition_events",
    owner: Owner::Run,
    row: "event of partitioned communication",
    columns: &[
        RUN,
        RANK,
        THREAD,
        optional("seq", Int64, "Its call in `mpi_events`. A failed poll has the next call's."),
        required("time_ns", Int64, "When it happened."),
        required("event", Utf8, "Such as `start`, `ready` or `arrived`."),
        optional("request", Int64, "The request's number on its rank."),
        optional("round", Int64, "How often the request was started before."),
        optional("partition", Int64, "The partition that it is about."),
        optional("peer", Int64, "The other side, as a rank of `MPI_COMM_WORLD`."),
        COMMUNICATOR,
        optional("tag", Int64, "MPI's tag."),
        optional("partitions", Int64, "How many this side has."),
        optional("bytes", Int64, "The size of the whole message."),
    ],
    after_counters: None,
};

static CALL_PROFILE: Declaration = Declaration {
    name: "call_profile",
    owner: Owner::Run,
    row: "rank, call and size class of a profile",
    columns: &[
        RUN,
        RANK,
        required("call", Utf8, "Its name."),
        optional("size_class", Int32, "The floor of log2 of the bytes."),
        required("receives", Boolean, "Each of these calls completed a receive."),
        required("calls", Int64, "How many there were."),
        required("total_ns", Int64, "Their time together."),
        required("min_ns", Int64, "The time of the shortest."),
    ],
    after_counters: None,
};

static BOTTLENECKS: Declaration = Declaration {
    name: "bottlenecks",
    owner: Owner::Run,
    row: "run and hot loop",
    columns: &[
        RUN,
        LOOP_FUNCTION,
        LOOP_FILE,
        LOOP_LINE,
        LOOP_MODULE,
        LOOP_ADDRESS,
        required("time_share", Float64, "The loop's share of the main threads' CPU time between calls, from samples."),
        required(
            "run_share",
            Float64,
            "The longest time that any rank spends in the loop, with its waits for a core / the runtime, without the pauses for timing variants.",
        ),
        required("verdict", Utf8, "What bounds the loop: `memory`, `compute`, `both`, `neither` or `unknown`."),
        required("reason", Utf8, "What the verdict rests on, or why there is none."),
        LOOP_DESCRIPTION,
    ],
    after_counters: None,
};

static LOOP_VARIANTS: Declaration = Declaration {
    name: "loop_variants",
    owner: Owner::Run,
    row: "run, hot loop and variant",
    columns: &[
        RUN,
        LOOP_FUNCTION,
        LOOP_FILE,
        LOOP_LINE,
        LOOP_MODULE,
        LOOP_ADDRESS,
        required("variant", Utf8, "One of [the six](bottlenecks.md#variants)."),
        optional(
            "saturation",
            Float64,
            "The variant's time in the loop / that of `unchanged`. For `unchanged` itself, its burst's time / the program's. It is 1 if the loop has no such instructions, and NULL if none can be removed.",
        ),
        optional("saturation_low", Float64, "The lower end of an interval of about 90%."),
        optional("saturation_high", Float64, "The upper end."),
        optional("changed", Int32, "How many instructions it changes."),
        optional("kept", Int32, "How many instructions of that kind it could not change."),
    ],
    after_counters: None,
};

static MATCHES: Declaration = Declaration {
    name: "matches",
    owner: Owner::Merge,
    row: "base burst and other run",
    columns: &[
        RANK,
        THREAD,
        BASE_SEQ,
        required("run", Utf8, "The other run."),
        RUN_SEQ,
        required("method", Utf8, "How the twin was found, or `estimate` or `none`."),
        required("confidence", Float64, "The chance that this run's values describe the burst."),
        TWIN_RANK,
        TWIN_THREAD,
        TWIN_SEQ,
    ],
    after_counters: None,
};

static MERGED: Declaration = Declaration {
    name: "merged",
    owner: Owner::Merge,
    row: "base burst",
    columns: BURST_COLUMNS,
    after_counters: Some(&[
        required(
            "origin",
            Utf8,
            "`measured`, `matched`, `estimated` or `missing`: the last of these that applies to any of the row's values.",
        ),
        required("confidence", Float64, "The chance that all of the row's values describe this burst."),
    ]),
};

static SUBSTITUTES: Declaration = Declaration {
    name: "substitutes",
    owner: Owner::Merge,
    row: "value that `matches` does not explain",
    columns: &[
        RANK,
        THREAD,
        BASE_SEQ,
        required("family", Int32, "The index, in the manifest, of a group of counters that come from one source."),
        optional("run", Utf8, "The run that gave their values."),
        RUN_SEQ,
        required("origin", Utf8, "As in `merged`, for these counters."),
        required("confidence", Float64, "As in `merged`, for these counters."),
        TWIN_RANK,
        TWIN_THREAD,
        TWIN_SEQ,
    ],
    after_counters: None,
};

#[cfg(test)]
mod tests {
    use datafusion::arrow::datatypes::DataType;

    use super::*;

    fn documented(column: &Column) -> String {
        let data_type = match column.data_type {
            DataType::Utf8 => "text",
            DataType::Int32 => "int",
            DataType::Int64 => "bigint",
            DataType::Float64 => "double",
            _ => "boolean",
        };
        let null = if column.is_nullable { "?" } else { "" };
        format!("| `{}` | {data_type}{null} | {} |\n", column.name, column.meaning)
    }

    /// The manual, with the rows of a table's section as its declaration has them.
    fn with_columns_of(manual: String, table: Table) -> String {
        let Declaration { name, row, .. } = table.declaration();
        let shared = if table == Table::Merged { BURST_COLUMNS.len() } else { 0 };
        let columns: String = table.declaration().fixed_columns().skip(shared).map(documented).collect();
        let heading = format!("\n### `{name}`\n\nOne row for each {row}.");
        let (before, section) = manual.split_once(&heading).unwrap_or_else(|| panic!("the manual lacks:{heading}"));
        let (introduction, rows) = section.split_once("|---|\n").unwrap();
        let after: String = rows.split_inclusive('\n').skip_while(|line| line.starts_with('|')).collect();
        format!("{before}{heading}{introduction}|---|\n{columns}{after}")
    }

    #[test]
    fn the_manual_says_of_each_table_what_its_declaration_does() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tables.md");
        let read = || std::fs::read_to_string(path).unwrap();
        let expected = Table::ALL.into_iter().fold(read(), with_columns_of);
        if std::env::var_os("BURSTLAKE_WRITE_DOCS").is_some() {
            std::fs::write(path, &expected).unwrap();
        }
        assert!(read() == expected, "{path} is outdated; run this test with BURSTLAKE_WRITE_DOCS=1");
    }
}

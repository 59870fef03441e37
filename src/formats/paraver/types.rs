//! The kinds of record, states, event types and values that Extrae writes.

use std::ops::RangeInclusive;

use crate::model::{RegionKind, openmp};

/// A record's first field.
pub(super) mod record {
    pub const STATE: u64 = 1;
    pub const EVENT: u64 = 2;
    pub const MESSAGE: u64 = 3;
    /// Only in old traces, and not read.
    pub const OBSOLETE: u64 = 4;
}

/// The only application that is read or written.
pub(super) const APPLICATION: u64 = 1;

// States.
pub(super) const RUNNING: u64 = 1;
pub(super) const IO: u64 = 12;
pub(super) const GROUP_COMMUNICATION: u64 = 13;
pub(super) const NOT_TRACING: u64 = 14;
pub(super) const OTHERS: u64 = 15;
pub(super) const SEND_RECEIVE: u64 = 16;
pub(super) const MEMORY_TRANSFER: u64 = 17;

// The values of an event that marks a stretch of time.
pub(super) const END: u64 = 0;
pub(super) const BEGIN: u64 = 1;

pub(super) const FLUSH: u64 = 40_000_003;
/// 0 switches tracing off, and 1 on.
pub(super) const TRACING: u64 = 40_000_012;
pub(super) const TRACING_MODE: u64 = 40_000_018;
pub(super) const DETAIL_MODE: u64 = 1;
pub(super) const BURST_MODE: u64 = 2;
pub(super) const COUNTER_SET: u64 = 41_999_999;

pub(super) const MPI_POINT_TO_POINT: u64 = 50_000_001;
pub(super) const MPI_COLLECTIVE: u64 = 50_000_002;
pub(super) const MPI_OTHER: u64 = 50_000_003;
pub(super) const MPI_ONE_SIDED: u64 = 50_000_004;
pub(super) const MPI_IO: u64 = 50_000_005;
pub(super) const MPI: RangeInclusive<u64> = MPI_POINT_TO_POINT..=MPI_IO;
pub(super) const MPI_INIT: u64 = 31;
pub(super) const MPI_FINALIZE: u64 = 32;
pub(super) const IPROBE_MISSES: u64 = 50_000_300;
pub(super) const GET_STATUS_MISSES: u64 = 50_000_302;
pub(super) const TEST_MISSES: u64 = 50_000_304;
pub(super) const IMPROBE_MISSES: u64 = 50_000_306;
/// The time inside the polls that missed, in nanoseconds.
pub(super) const IPROBE_MISSED_TIME: u64 = 50_000_301;
pub(super) const GET_STATUS_MISSED_TIME: u64 = 50_000_303;
pub(super) const TEST_MISSED_TIME: u64 = 50_000_305;
pub(super) const IMPROBE_MISSED_TIME: u64 = 50_000_307;
pub(super) const BYTES_SENT: u64 = 50_100_001;
pub(super) const BYTES_RECEIVED: u64 = 50_100_002;
pub(super) const IS_ROOT: u64 = 50_100_003;
pub(super) const COMMUNICATOR: u64 = 50_100_004;

pub(super) const OMP_PARALLEL: u64 = 60_000_001;
pub(super) const OMP_REGION: u64 = 3;
pub(super) const OMP_BARRIER: u64 = 60_000_005;
pub(super) const OMP_NAMED_LOCK: u64 = 60_000_006;
pub(super) const OMP_LOCK: u64 = 60_000_007;
pub(super) const OMP_LOCKING: u64 = 3;
pub(super) const OMP_UNLOCKING: u64 = 5;
pub(super) const OMP_FUNCTION: u64 = 60_000_018;
pub(super) const OMP_FUNCTION_LINE: u64 = 60_000_118;
pub(super) const OMP_TASKWAIT: u64 = 60_000_022;
pub(super) const OMP_TASKGROUP: u64 = 60_000_025;
pub(super) const OMP_TASKGROUP_END: u64 = 2;
pub(super) const OMP_TASKYIELD: u64 = 60_000_035;

/// The types of Extrae's `libnewomp*trace`. A user may also have chosen such small numbers.
pub(super) const NEW_OPENMP: RangeInclusive<u64> = OMP_RUNTIME..=60_019;
/// Its value is a function of the runtime.
pub(super) const OMP_RUNTIME: u64 = 60_000;

/// The call that a value of [`OMP_RUNTIME`] is, if it is one that ends a burst.
pub(super) fn runtime_call(value: u64) -> Option<&'static str> {
    match value {
        24..=27 | 32 | 34 | 35 | 43..=47 | 58 | 61 | 64 | 65 | 70 => Some(openmp::FORK),
        3 | 28 | 38 => Some(openmp::BARRIER),
        1 | 2 | 4..=7 | 30 | 31 | 79 | 80 => Some(openmp::LOCK),
        41 | 42 | 49 => Some(openmp::TASKWAIT),
        _ => None,
    }
}

/// The function and the line that a sample found. Those of its callers have the types after these.
pub(super) const SAMPLED_FUNCTION: u64 = 30_000_000;
pub(super) const SAMPLED_LINE: u64 = 30_000_100;

pub(super) const USER_FUNCTION: u64 = 60_000_019;
pub(super) const USER_FUNCTION_LINE: u64 = 60_000_119;

/// A type whose values enter regions, and whose 0 leaves the innermost.
pub(super) struct RegionType {
    pub function: u64,
    /// The type that gives the function's place in the source.
    pub line: u64,
    pub kind: RegionKind,
    /// It is a kernel on a GPU.
    pub is_kernel: bool,
}

pub(super) const REGIONS: [RegionType; 7] = [
    RegionType { function: USER_FUNCTION, line: USER_FUNCTION_LINE, kind: RegionKind::Function, is_kernel: false },
    RegionType { function: OMP_FUNCTION, line: OMP_FUNCTION_LINE, kind: RegionKind::Parallel, is_kernel: false },
    RegionType { function: 60_012, line: 60_013, kind: RegionKind::Parallel, is_kernel: false },
    RegionType { function: 60_000_023, line: 60_000_123, kind: RegionKind::Task, is_kernel: false },
    RegionType { function: 60_018, line: 60_019, kind: RegionKind::Task, is_kernel: false },
    // CUDA and HIP.
    RegionType { function: 63_000_006, line: 63_000_007, kind: RegionKind::Function, is_kernel: true },
    RegionType { function: 63_500_006, line: 63_500_007, kind: RegionKind::Function, is_kernel: true },
];

/// Whether only a stream of CUDA, HIP or OpenCL has events of this type.
pub(super) fn is_of_stream(event_type: u64) -> bool {
    matches!(event_type, 63_100_000 | 63_510_000 | 64_100_000..=64_199_999)
}

/// The types whose values enter a function of another runtime on the host, and whose 0 leaves it: OpenSHMEM, pthreads,
/// CUDA, HIP, OpenCL, OpenACC's constructs and its launches, and GASPI.
pub(super) const RUNTIMES: [u64; 8] =
    [52_000_000, 61_000_000, 63_000_000, 63_500_000, 64_000_000, 66_000_000, 66_000_002, 69_000_000];

/// The caller at level N, from 1, has the type `CALLER + N`.
pub(super) const CALLER: u64 = 70_000_000;
pub(super) const CALLER_LINE: u64 = 80_000_000;
pub(super) const CALLER_LEVELS: u64 = 100;

/// Our own types. The counters between these two are the totals of the burst that ends at that instant.
pub(super) const ORIGIN: u64 = 91_000_001;
pub(super) const CONFIDENCE: u64 = 91_000_002;
pub(super) const ORIGIN_LABEL: &str = "Origin of the burst's counters";
/// The zeros between its 1 and its 0 are no readings. They keep Paraver from showing a burst's totals for other time.
pub(super) const FILLER: u64 = 91_000_003;
/// Begins each thread of a trace that was built from the tables. Its value is the thread's kind, from 1.
pub(super) const FROM_TABLES: u64 = 91_000_004;
/// The task that is the root of a collective.
pub(super) const ROOT: u64 = 91_000_005;
/// The kind of the region that is entered next, from 1, or [`UNSEEN_EXIT`] before an exit that the run's trace lacked.
pub(super) const REGION_KIND: u64 = 91_000_006;
pub(super) const UNSEEN_EXIT: u64 = 100;
/// A burst ends or begins at an OpenMP call. The value's label is the call and then its site.
pub(super) const OMP_ENTRY: u64 = 91_000_007;
pub(super) const OMP_EXIT: u64 = 91_000_008;

/// Also ours: the parts of a partitioned event, in the model's order.
pub(super) const PARTITIONED: RangeInclusive<u64> = 91_000_101..=91_000_109;

const FIRST_PRESET: u64 = 42_000_000;
/// They lie among the uncore counters, and are none.
const MEMORY_USAGE: RangeInclusive<u64> = 46_000_000..=46_000_004;

/// Presets, native, uncore and PMAPI events. The millions between them hold absolute readings and `getrusage`.
pub(super) fn is_counter(event_type: u64) -> bool {
    matches!(event_type / 1_000_000, 42 | 44 | 46 | 48) && !MEMORY_USAGE.contains(&event_type)
}

pub(super) fn is_uncore(event_type: u64) -> bool {
    event_type / 1_000_000 == 46
}

/// The calls that can be named without a `.pcf`.
#[rustfmt::skip]
pub(super) const MPI_VALUES: [(u64, &str); 48] = [
    (1, "MPI_Send"), (2, "MPI_Recv"), (3, "MPI_Isend"), (4, "MPI_Irecv"), (5, "MPI_Wait"), (6, "MPI_Waitall"),
    (7, "MPI_Bcast"), (8, "MPI_Barrier"), (9, "MPI_Reduce"), (10, "MPI_Allreduce"), (11, "MPI_Alltoall"),
    (12, "MPI_Alltoallv"), (13, "MPI_Gather"), (14, "MPI_Gatherv"), (15, "MPI_Scatter"), (16, "MPI_Scatterv"),
    (17, "MPI_Allgather"), (18, "MPI_Allgatherv"), (19, "MPI_Comm_rank"), (20, "MPI_Comm_size"),
    (21, "MPI_Comm_create"), (22, "MPI_Comm_dup"), (23, "MPI_Comm_split"), (25, "MPI_Comm_free"), (30, "MPI_Scan"),
    (31, "MPI_Init"), (32, "MPI_Finalize"), (33, "MPI_Bsend"), (34, "MPI_Ssend"), (35, "MPI_Rsend"),
    (37, "MPI_Issend"), (39, "MPI_Test"), (40, "MPI_Cancel"), (41, "MPI_Sendrecv"), (42, "MPI_Sendrecv_replace"),
    (43, "MPI_Cart_create"), (59, "MPI_Waitany"), (61, "MPI_Probe"), (62, "MPI_Iprobe"), (115, "MPI_Request_free"),
    (116, "MPI_Recv_init"), (117, "MPI_Send_init"), (123, "MPI_Start"), (124, "MPI_Startall"), (126, "MPI_Testany"),
    (155, "MPI_Iallreduce"), (156, "MPI_Ibarrier"), (157, "MPI_Ibcast"),
];

/// The type under which Extrae writes one of PAPI's common presets.
pub(super) fn preset(name: &str) -> Option<u64> {
    #[rustfmt::skip]
    const PRESETS: [(&str, u64); 21] = [
        ("L1_DCM", 0), ("L1_ICM", 1), ("L2_DCM", 2), ("L2_ICM", 3), ("L1_TCM", 6), ("L2_TCM", 7), ("L3_TCM", 8),
        ("TLB_DM", 20), ("BR_UCN", 42), ("BR_CN", 43), ("BR_MSP", 46), ("TOT_INS", 50), ("FP_INS", 52), ("LD_INS", 53),
        ("SR_INS", 54), ("BR_INS", 55), ("TOT_CYC", 59), ("FP_OPS", 102), ("VEC_SP", 105), ("VEC_DP", 106),
        ("REF_CYC", 107),
    ];
    let name = name.strip_prefix("PAPI_")?;
    let (_, number) = PRESETS.iter().find(|(preset, _)| *preset == name)?;
    Some(FIRST_PRESET + number)
}

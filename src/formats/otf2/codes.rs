//! The codes of the records that are read or written. All others are skipped by their length.

pub(super) const END_OF_CHUNK: u8 = 0;
pub(super) const END_OF_FILE: u8 = 2;
pub(super) const CHUNK_HEADER: u8 = 3;
/// The last bytes of a file of events or definitions.
pub(super) const END_MARKS: [u8; 2] = [END_OF_FILE, 1];
/// In place of a record's length, it says that eight bytes of length follow.
pub(super) const LONG_LENGTH: u8 = 0xFF;

pub(super) mod event {
    pub const TIME: u8 = 5;
    pub const ATTRIBUTES: u8 = 6;
    pub const FLUSH: u8 = 10;
    pub const MEASUREMENT: u8 = 11;
    pub const ENTER: u8 = 12;
    pub const LEAVE: u8 = 13;
    pub const SEND: u8 = 14;
    pub const ISEND: u8 = 15;
    pub const ISEND_COMPLETE: u8 = 16;
    pub const IRECV_REQUEST: u8 = 17;
    pub const RECV: u8 = 18;
    pub const IRECV: u8 = 19;
    pub const REQUEST_TEST: u8 = 20;
    pub const CANCELLED: u8 = 21;
    pub const COLLECTIVE_BEGIN: u8 = 22;
    pub const COLLECTIVE_END: u8 = 23;
    pub const OMP_FORK: u8 = 24;
    pub const OMP_JOIN: u8 = 25;
    pub const OMP_ACQUIRE_LOCK: u8 = 26;
    pub const OMP_TASK_CREATE: u8 = 28;
    pub const OMP_TASK_SWITCH: u8 = 29;
    pub const OMP_TASK_COMPLETE: u8 = 30;
    pub const METRIC: u8 = 31;
    pub const INTEGER_PARAMETER: u8 = 33;
    pub const THREAD_FORK: u8 = 53;
    pub const THREAD_JOIN: u8 = 54;
    pub const TEAM_BEGIN: u8 = 55;
    pub const ACQUIRE_LOCK: u8 = 57;
    pub const THREAD_BEGIN: u8 = 63;
    pub const THREAD_END: u8 = 65;
    pub const CONTEXT_ENTER: u8 = 66;
    pub const CONTEXT_LEAVE: u8 = 67;
    pub const CONTEXT_SAMPLE: u8 = 68;
    pub const COLLECTIVE_REQUEST: u8 = 85;
    pub const COLLECTIVE_COMPLETE: u8 = 86;
    pub const PROBE: u8 = 89;
    pub const MRECV: u8 = 90;
    pub const IMRECV_REQUEST: u8 = 91;
    pub const IMRECV: u8 = 92;
    /// OTF2 3.2 has no code from here on.
    pub const FIRST_UNKNOWN: u8 = 93;

    /// These hold one compressed integer, and no length.
    #[inline]
    pub fn is_bare(code: u8) -> bool {
        matches!(
            code,
            ENTER
                | LEAVE
                | ISEND_COMPLETE
                | IRECV_REQUEST
                | REQUEST_TEST
                | CANCELLED
                | OMP_FORK
                | OMP_TASK_CREATE
                | OMP_TASK_SWITCH
                | OMP_TASK_COMPLETE
        )
    }
}

pub(super) mod global {
    pub const CLOCK: u8 = 5;
    pub const STRING: u8 = 10;
    pub const NODE: u8 = 12;
    pub const LOCATION_GROUP: u8 = 13;
    pub const LOCATION: u8 = 14;
    pub const REGION: u8 = 15;
    pub const GROUP: u8 = 18;
    pub const METRIC_MEMBER: u8 = 19;
    pub const METRIC_CLASS: u8 = 20;
    pub const METRIC_INSTANCE: u8 = 21;
    pub const COMM: u8 = 22;
    pub const PARAMETER: u8 = 23;
    pub const SOURCE_LINE: u8 = 33;
    pub const CALLING_CONTEXT: u8 = 34;
    pub const INTERRUPT_GENERATOR: u8 = 36;
    pub const INTER_COMM: u8 = 43;
}

pub(super) mod local {
    pub const MAPPING: u8 = 5;
    pub const CLOCK_OFFSET: u8 = 6;
}

/// What a location's table of ids maps.
pub(super) mod mapping {
    pub const REGIONS: u8 = 3;
    pub const METRICS: u8 = 5;
    pub const COMMUNICATORS: u8 = 6;
    pub const PARAMETERS: u8 = 7;
    pub const CALLING_CONTEXTS: u8 = 10;
    pub const INTERRUPT_GENERATORS: u8 = 11;
}

/// The kinds of group. A record gives its kind twice, first in an old numbering that knows only MPI.
pub(super) mod group {
    pub const LOCATIONS: u8 = 4;
    pub const RANKS: u8 = 5;
    pub const SELF: u8 = 6;
    pub const OLD_RANKS: u8 = 4;
    pub const OLD_SELF: u8 = 5;
    pub const OLD_LOCATIONS: u8 = 6;
    /// The events already hold world ranks.
    pub const WORLD_RANKS_FLAG: u64 = 1;
}

pub(super) mod metric {
    // A member's mode. The low half says how values add up, and the high half which time they cover.
    pub const ACCUMULATED_SINCE_START: u8 = 0x00;
    pub const ACCUMULATED_SINCE_LAST: u8 = 0x20;
    pub const ABSOLUTE_SINCE_LAST: u8 = 0x21;
    // When a class is sampled.
    pub const SYNCHRONOUS: u8 = 1;
    pub const ASYNCHRONOUS: u8 = 2;

    pub const SOURCE_OTHER: u8 = 0;
    pub const SOURCE_PAPI: u8 = 1;
    pub const BASE_BINARY: u8 = 0;
    pub const BASE_DECIMAL: u8 = 1;
    pub const RECORDER_CPU: u8 = 2;
}

/// The kinds of location.
pub(super) mod location {
    pub const CPU_THREAD: u8 = 1;
    pub const STREAM: u8 = 2;
    pub const METRIC: u8 = 3;
}

/// What a region does.
pub(super) mod role {
    pub const UNKNOWN: u8 = 0;
    pub const FUNCTION: u8 = 1;
    pub const WRAPPER: u8 = 2;
    pub const LOOP: u8 = 3;
    pub const CODE: u8 = 4;
    pub const PARALLEL: u8 = 5;
    pub const CRITICAL: u8 = 12;
    pub const CRITICAL_BODY: u8 = 13;
    pub const BARRIER: u8 = 15;
    pub const IMPLICIT_BARRIER: u8 = 16;
    pub const ORDERED: u8 = 18;
    pub const ORDERED_BODY: u8 = 19;
    pub const TASK: u8 = 20;
    pub const TASK_WAIT: u8 = 22;
    pub const FILE_IO: u8 = 27;
    pub const ARTIFICIAL: u8 = 31;
    pub const THREAD_WAIT: u8 = 33;
    pub const UNTIED_TASK: u8 = 34;
    pub const FILE_METADATA: u8 = 38;
    pub const KERNEL: u8 = 40;
}

/// Whose a region or a group is.
pub(super) mod paradigm {
    pub const UNKNOWN: u8 = 0;
    pub const USER: u8 = 1;
    pub const COMPILER: u8 = 2;
    pub const OPENMP: u8 = 3;
    pub const MPI: u8 = 4;
    pub const MEASUREMENT: u8 = 6;
    pub const PTHREAD: u8 = 7;
    pub const OMPSS: u8 = 9;
    pub const GASPI: u8 = 11;
    pub const UPC: u8 = 12;
    pub const SHMEM: u8 = 13;
    pub const OPENACC: u8 = 18;
    pub const SAMPLING: u8 = 21;
    pub const NONE: u8 = 22;
}

/// The values of [`MARK_PARAMETER`].
pub(super) mod mark {
    /// A burst ends, though no call begins.
    pub const BURST_ENDS: u64 = 0;
    /// A burst begins, though no call ends.
    pub const BURST_BEGINS: u64 = 1;
    /// The trace that the archive was made from begins in the middle of its run.
    pub const CUT: u64 = 2;
}

/// A kind of location group.
pub(super) const PROCESS: u8 = 1;
/// The class of the system tree's nodes that are computers.
pub(super) const NODE_CLASS: &str = "node";
pub(super) const MACHINE_CLASS: &str = "machine";
/// The root of a collective on an inter-communicator gives this as the root.
pub(super) const ROOT_SELF: u64 = u32::MAX as u64 - 1;
pub(super) const MEASUREMENT_OFF: u8 = 2;
pub(super) const UINT64: u8 = 4;
pub(super) const DOUBLE: u8 = 10;
pub(super) const INTEGER_PARAMETER: u8 = 1;

/// Every archive that we build from tables defines this parameter.
pub(super) const MARK_PARAMETER: &str = "burstlake mark";
/// The region with which the first release marked a burst that has no call on either side.
pub(super) const BURST_REGION: &str = "burstlake burst";
/// The description of a region that is only there to give a call its site.
pub(super) const SITE_FRAME: &str = "burstlake site";
/// What the description of any other region of ours begins with. Its kind follows.
pub(super) const KIND_PREFIX: &str = "burstlake region: ";
/// What the names of the parameters begin with that carry the parts of a partitioned event.
pub(super) const PARTITIONED_PREFIX: &str = "burstlake partitioned ";
pub(super) const ORIGIN_METRIC: &str = "burstlake origin";
pub(super) const CONFIDENCE_METRIC: &str = "burstlake confidence";

/// The mode of an interrupt generator whose period is in seconds. That of any other is in counts.
pub(super) const BY_TIME: u8 = 0;

//! The codes of the records that are read or written. All others are skipped by their length.

pub(super) const END_OF_CHUNK: u8 = 0;
pub(super) const END_OF_FILE: u8 = 2;
pub(super) const CHUNK_HEADER: u8 = 3;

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
    pub const CANCELLED: u8 = 21;
    pub const COLLECTIVE_BEGIN: u8 = 22;
    pub const COLLECTIVE_END: u8 = 23;
    pub const OMP_FORK: u8 = 24;
    pub const OMP_JOIN: u8 = 25;
    pub const METRIC: u8 = 31;
    pub const INTEGER_PARAMETER: u8 = 33;
    pub const THREAD_FORK: u8 = 53;
    pub const THREAD_JOIN: u8 = 54;
    pub const TEAM_BEGIN: u8 = 55;
    pub const PROBE: u8 = 89;
    pub const MRECV: u8 = 90;
    pub const IMRECV_REQUEST: u8 = 91;
    pub const IMRECV: u8 = 92;

    /// These hold one compressed integer, and no length.
    #[inline]
    pub fn is_bare(code: u8) -> bool {
        matches!(code, 12 | 13 | 16 | 17 | 20 | 21 | 24 | 28 | 29 | 30)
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
    pub const INTER_COMM: u8 = 43;
}

pub(super) mod local {
    pub const MAPPING: u8 = 5;
    pub const CLOCK_OFFSET: u8 = 6;
}

pub(super) const PARADIGM_MPI: u8 = 4;
pub(super) const GROUP_OF_LOCATIONS: u8 = 4;
pub(super) const GROUP_OF_RANKS: u8 = 5;
pub(super) const GROUP_OF_SELF: u8 = 6;
pub(super) const UINT64: u8 = 4;
pub(super) const DOUBLE: u8 = 10;

/// The region that stands for a burst with no call on either side, in archives that we write.
pub(super) const BURST_REGION: &str = "burstlake burst";
pub(super) const INTEGER_PARAMETER: u8 = 1;
/// What the names of the parameters begin with that carry the parts of a partitioned event.
pub(super) const PARTITIONED_PREFIX: &str = "burstlake partitioned ";
pub(super) const ORIGIN_METRIC: &str = "burstlake origin";
pub(super) const CONFIDENCE_METRIC: &str = "burstlake confidence";

//! The user's functions and regions, which a thread enters and leaves like brackets.

use super::Label;

/// How deep regions and calls may nest.
pub(crate) const MAX_DEPTH: usize = 1 << 16;

/// The cause for refusing a trace that goes past [`MAX_DEPTH`].
pub(crate) fn too_deep() -> String {
    format!("its functions nest deeper than the limit of {MAX_DEPTH} levels; filter the recursion out when tracing")
}

/// A function, or a marked piece of one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Region {
    pub name: Label,
    pub file: Option<Label>,
    pub line: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RegionKind {
    Function,
    /// One thread's part of a parallel region.
    Parallel,
    /// The body of a task.
    Task,
    /// A function of a runtime other than MPI and OpenMP, such as `pthread_join` or `cudaMemcpy`.
    Runtime,
    /// A function that was only seen on the stack, so that its times are those of the nearest events.
    Sampled,
}

impl RegionKind {
    pub const ALL: [Self; 5] = [Self::Function, Self::Parallel, Self::Task, Self::Runtime, Self::Sampled];
    /// The values of `regions.kind`, in the order of the variants.
    pub const NAMES: [&str; 5] = ["function", "parallel", "task", "runtime", "sampled"];
}

/// The entry of a region.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RegionEntry<'a> {
    pub time_ns: i64,
    pub region: &'a Region,
    pub kind: RegionKind,
    /// For a parallel region or a task: the site of the calls that begin and end it.
    pub site: Option<&'a Label>,
    /// It says nothing about whether the thread computes.
    pub is_passive: bool,
}

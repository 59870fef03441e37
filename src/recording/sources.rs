//! The probe's sources, and which of them each build has.

macro_rules! sources {
    ($($path:literal),*) => { &[$(Source { path: $path, text: include_str!(concat!("probe/", $path)) }),*] };
}

pub(super) struct Source {
    /// Within `probe/`.
    pub path: &'static str,
    pub text: &'static str,
}

#[rustfmt::skip]
const CORE: &[Source] = sources!(
    "core/base.h", "core/breakpoints.c", "core/breakpoints.h", "core/calls.c", "core/calls.h", "core/clock.c",
    "core/clock.h", "core/counting.c", "core/counting.h", "core/files.c", "core/files.h", "core/formulas.c",
    "core/formulas.h", "core/hooks.c", "core/hooks.h", "core/life.c", "core/life.h", "core/loading.c",
    "core/loading.h", "core/log.c", "core/log.h", "core/meter.c", "core/meter.h", "core/modules.c",
    "core/modules.h", "core/ownership.c", "core/ownership.h", "core/papi_library.c", "core/papi_library.h",
    "core/papi_names.c", "core/papi_names.h", "core/papi_sets.c", "core/papi_sets.h", "core/perf_group.c",
    "core/perf_group.h", "core/process.c", "core/process.h", "core/profile.c", "core/profile.h", "core/records.h",
    "core/sets.c", "core/sets.h", "core/settings.c", "core/settings.h", "core/sites.c", "core/sites.h",
    "core/sleeps.c", "core/sleeps.h", "core/threads.c", "core/threads.h"
);
#[rustfmt::skip]
const MPI: &[Source] = sources!(
    "mpi/collectives.c", "mpi/communicators.c", "mpi/communicators.h", "mpi/completions.c", "mpi/constructors.c",
    "mpi/files.c", "mpi/flushes.c", "mpi/holders.c", "mpi/holders.h", "mpi/job.c", "mpi/large_counts.c",
    "mpi/layers.c", "mpi/layers.h", "mpi/library.h",
    "mpi/lifetimes.c", "mpi/messages.c", "mpi/neighbours.c", "mpi/partitions.c", "mpi/probes.c", "mpi/requests.c",
    "mpi/requests.h", "mpi/steering.h", "mpi/transfers.c", "mpi/transfers.h", "mpi/windows.c", "mpi/wrap.h"
);
#[rustfmt::skip]
const REPLAY: &[Source] = sources!(
    "replay/follower.c", "replay/leader.c", "replay/messages.c", "replay/messages.h", "replay/steps.c",
    "replay/steps.h", "replay/watchdog.c", "replay/watchdog.h"
);
const INPUTS: &[Source] = sources!("inputs/inputs.c", "inputs/inputs.h", "inputs/opens.c");
const CLOCKS: &[Source] = sources!("replay/clocks.c", "replay/clocks.h", "replay/wtime.c");
#[rustfmt::skip]
const VARY: &[Source] = sources!(
    "vary/child.c", "vary/child.h", "vary/drafts.c", "vary/drafts.h", "vary/mappings.c", "vary/mappings.h",
    "vary/pages.c", "vary/pages.h", "vary/sampler.c", "vary/sampler.h", "vary/samples.c", "vary/samples.h",
    "vary/visits.c"
);

/// A client of the core takes part by being linked in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    Plain,
    /// For the runs of a series.
    Counting,
    ReplayingClocks,
    VaryingLoops,
}

impl Build {
    /// What the library's name ends in.
    pub(super) fn suffix(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Counting => "-counters",
            Self::ReplayingClocks => "-clocks",
            Self::VaryingLoops => "-loops",
        }
    }

    /// With their headers.
    pub(super) fn sources(self) -> impl Iterator<Item = &'static Source> {
        let parts: &[&[Source]] = match self {
            Self::Plain => &[CORE, MPI],
            Self::Counting => &[CORE, MPI, REPLAY, INPUTS],
            Self::ReplayingClocks => &[CORE, MPI, REPLAY, INPUTS, CLOCKS],
            Self::VaryingLoops => &[CORE, MPI, VARY],
        };
        parts.iter().copied().flatten()
    }
}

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
    "core/base.h", "core/breakpoints.c", "core/breakpoints.h", "core/calls.c", "core/calls.h", "core/cancelling.h",
    "core/children.c", "core/children.h", "core/clock.c",
    "core/clock.h", "core/counting.c", "core/counting.h", "core/files.c", "core/files.h", "core/formulas.c",
    "core/formulas.h", "core/heapless.c", "core/heapless.h",
    "core/hooks.c", "core/hooks.h", "core/idling.c", "core/idling.h", "core/lanes.c",
    "core/lanes.h", "core/life.c", "core/life.h", "core/loading.c",
    "core/loading.h", "core/log.c", "core/log.h", "core/meter.c", "core/meter.h", "core/modules.c",
    "core/modules.h", "core/ownership.c", "core/ownership.h", "core/packing.c", "core/packing.h",
    "core/papi_library.c", "core/papi_library.h",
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
const WITHOUT_MPI: &[Source] = sources!("mpi/absent.c");
#[rustfmt::skip]
const THREADS: &[Source] = sources!(
    "core/alone.c", "core/pthreads.c", "openmp/frames.c", "openmp/frames.h", "openmp/gnu_loops.c", "openmp/gnu_tasks.c",
    "openmp/gnu_teams.c", "openmp/llvm.h", "openmp/llvm_loops.c", "openmp/llvm_tasks.c", "openmp/llvm_teams.c",
    "openmp/locks.c", "openmp/regions.c", "openmp/regions.h", "openmp/runtimes.c", "openmp/runtimes.h",
    "openmp/sharing.c", "openmp/sharing.h", "openmp/steering.h", "openmp/tasks.c", "openmp/tasks.h", "openmp/visits.c",
    "openmp/visits.h"
);
#[rustfmt::skip]
const SAMPLER: &[Source] = sources!(
    "sampling/helper.c", "sampling/helper.h", "sampling/pacing.c", "sampling/pacing.h", "sampling/ring.c",
    "sampling/ring.h", "sampling/sampler.c", "sampling/sampler.h"
);
const SAMPLES: &[Source] = sources!("sampling/samples.c");
const REPLAY: &[Source] =
    sources!("replay/steps.c", "replay/steps.h", "replay/teams.c", "replay/watchdog.c", "replay/watchdog.h");
const REPLAY_OF_MPI: &[Source] =
    sources!("replay/follower.c", "replay/leader.c", "replay/messages.c", "replay/messages.h");
const INPUTS: &[Source] = sources!("inputs/inputs.c", "inputs/inputs.h", "inputs/opens.c");
const CLOCKS: &[Source] = sources!("replay/clocks.c", "replay/clocks.h");
const CLOCK_OF_MPI: &[Source] = sources!("replay/wtime.c");
#[rustfmt::skip]
const VARY: &[Source] = sources!(
    "vary/asking.c", "vary/asking.h", "vary/child.c", "vary/child.h", "vary/drafts.c", "vary/drafts.h", "vary/mappings.c", "vary/mappings.h",
    "vary/pages.c", "vary/pages.h", "vary/rdma.c", "vary/rdma.h", "vary/rewinding.c", "vary/rewinding.h",
    "vary/samples.c", "vary/samples.h",
    "vary/visits.c"
);

/// A client of the core takes part by being linked in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    /// For a profile, which has only the calls of MPI.
    Summing,
    Tracing,
    /// For the runs of a series.
    Counting,
    ReplayingClocks,
    VaryingLoops,
}

impl Build {
    /// What the library's name ends in.
    pub(super) fn suffix(self) -> &'static str {
        match self {
            Self::Summing => "",
            Self::Tracing => "-trace",
            Self::Counting => "-counters",
            Self::ReplayingClocks => "-clocks",
            Self::VaryingLoops => "-loops",
        }
    }

    /// With their headers.
    pub(super) fn sources(self, has_mpi: bool) -> impl Iterator<Item = &'static Source> {
        let (parts, with_mpi): (&[&[Source]], &[&[Source]]) = match self {
            Self::Summing => (&[CORE], &[MPI]),
            Self::Tracing => (&[CORE, THREADS, SAMPLER, SAMPLES], &[MPI]),
            Self::Counting => (&[CORE, THREADS, SAMPLER, SAMPLES, REPLAY, INPUTS], &[MPI, REPLAY_OF_MPI]),
            Self::ReplayingClocks => {
                (&[CORE, THREADS, SAMPLER, SAMPLES, REPLAY, INPUTS, CLOCKS], &[MPI, REPLAY_OF_MPI, CLOCK_OF_MPI])
            }
            Self::VaryingLoops => (&[CORE, THREADS, SAMPLER, VARY], &[MPI]),
        };
        parts.iter().chain(if has_mpi { with_mpi } else { &[WITHOUT_MPI] }).copied().flatten()
    }
}

//! What each view's rows and columns mean, for `info`. A test holds every column to having a meaning.

use super::views::View;
use crate::lake::Table;

type Meanings = &'static [(&'static str, &'static str)];

const DISPUTED: (&str, &str) = ("disputed", "The columns that are made from a disputed counter.");
const COUNTER: (&str, &str) = ("counter", "The counter's column.");
const IS_MAIN: (&str, &str) = ("is_main", "The loop is the program's main loop.");

const LAKES: Meanings = &[
    ("lake", "The lake's path within its campaign."),
    ("verdict", "How far its merge can be trusted, as in the view `verdict`. NULL if it is not merged."),
    ("ranks", "The MPI processes of its base run."),
    ("threads", "The CPU threads of its base run, over all ranks."),
];

const PROVENANCE: Meanings = &[
    COUNTER,
    ("run", "The run that gave the value."),
    ("run_seq", "The twin's `seq`, if it is on the same rank and thread."),
    ("origin", "How this value was obtained, as in `merged`."),
    ("confidence", "The chance that this value is right."),
    ("twin_rank", "The rank of the burst that gave the value."),
    ("twin_thread", "Its thread."),
    ("twin_seq", "Its `seq`."),
];

const READINGS: Meanings = &[
    COUNTER,
    ("run", "The run that read it."),
    ("value", "What that run counted in the burst's twin."),
    ("confidence", "The chance that the twin is the right one."),
];

const VERDICT: Meanings = &[
    (
        "verdict",
        "How far the merge can be trusted: `trusted`, `sums_only` (rely on totals, not on every burst), `unchecked`, `unreliable`, or `measured` (no value is from another run or estimated).",
    ),
    ("reason", "Why."),
    ("repeating_counters", "The counters that are reproducible per burst."),
    ("noisy_counters", "Those that are reproducible only in sums."),
    ("disputed_counters", "Those on which the runs disagree even in sums."),
    ("unchecked_counters", "Those with no reliable second reading."),
    ("right_share", "The share of the compute time that is expected to be matched or estimated correctly."),
    ("estimated_share", "The share that has an estimated value."),
    ("missing_share", "The share that lacks a value."),
];

const VALIDATION: Meanings = &[
    ("kind", "What the row describes: an `origin`, a run's `method` of matching, or a run's `counter`."),
    ("method", "The origin or the method."),
    ("burst_share", "The share of the bursts that it covers."),
    ("time_share", "The share of their time."),
    ("confidence", "Their mean confidence, weighted by time."),
    COUNTER,
    ("held_out_error", "How far two runs' readings differ, when the bursts are matched without this counter."),
    ("correlation", "Pearson's r of those readings."),
    ("within_5_percent", "The share of them that agree within 5%."),
    ("floor", "`held_out_error` in matches of high confidence, which is the counter's own noise."),
    ("drift", "(The counter's total in `merged` / its total in the run) − 1."),
    ("verdict", "What those figures say of the counter."),
];

const WAIT_STATES: Meanings = &[
    ("seq", "The call that waited, in `mpi_events`. NULL for OpenMP."),
    ("kind", "Why it waited, such as `late_sender`. `waits` explains each kind that it finds."),
    ("wait_ns", "How long."),
    ("cause_rank", "The rank of the burst that ended too late."),
    ("cause_thread", "Its thread."),
    ("cause_seq", "Its `seq`."),
    ("cause_partition", "For `late_partition`, the partition that came too late."),
    ("begin_ns", "When the waiting began."),
    ("polled_ns", "The part of it that was spent in failed polls."),
    ("burst_seq", "For a call of OpenMP, the burst before it."),
];

const WAIT_PROFILE: Meanings = &[
    ("call", "The MPI function."),
    ("size_class", "The floor of log2 of the bytes."),
    ("kind", "What such a call waits for. NULL if the estimate does not cover it."),
    ("calls", "How many there were."),
    ("total_ns", "Their time."),
    ("min_ns", "The time of the shortest."),
    ("wait_ns", "An estimate of their waiting: all time beyond that of the shortest."),
];

const PARTITION_OVERLAP: Meanings = &[
    ("request", "The partitioned send."),
    ("round", "Which start of it this is."),
    ("peer", "The receiver."),
    ("tag", "Its tag."),
    ("partitions", "How many it has."),
    ("bytes", "Its size."),
    ("overlap_ns", "From the first partition that was made ready to the last."),
    ("last_partition", "The one that came last."),
];

const EFFICIENCY: Meanings = &[
    ("ranks", "Its MPI processes."),
    ("threads", "Its threads that work at once."),
    ("load_balance", "The mean useful time of a thread / the maximum."),
    ("communication_efficiency", "The maximum useful time of a thread / the runtime."),
    ("parallel_efficiency", "load_balance × communication_efficiency."),
    ("ipc", "Instructions per cycle."),
    ("frequency_ghz", "Cycles per nanosecond of useful time."),
    ("computation_scaling", "The total useful time of `scaled_against` / that of this run."),
    ("instruction_scaling", "The same for instructions."),
    ("ipc_scaling", "This run's IPC / that of `scaled_against`."),
    ("frequency_scaling", "The same for the frequency."),
    ("global_efficiency", "parallel_efficiency × computation_scaling."),
    ("runtime_ns", "The length of the run."),
    ("speedup", "The runtime of `scaled_against` / that of this run."),
    ("serialisation_efficiency", "The maximum useful time of a thread / the runtime on an ideal network."),
    ("transfer_efficiency", "The runtime on an ideal network / the real runtime."),
    ("mpi_efficiency", "With threads: the mean share of a master thread's time that is spent outside MPI."),
    ("openmp_efficiency", "parallel_efficiency / mpi_efficiency."),
    ("scaled_against", "The run of the same program with the fewest threads."),
    DISPUTED,
];

const DIFFERENCES: Meanings = &[
    ("reference", "The base run."),
    ("run", "The variant."),
    ("site", "The call site at which the compared bursts end."),
    ("bursts", "How many were compared."),
    ("reference_ns", "Their useful time in the reference, over all ranks."),
    ("variant_ns", "The same in the variant."),
    ("saturation", "variant_ns / reference_ns."),
    ("saturation_low", "The low end of its 95% interval."),
    ("saturation_high", "The high end."),
    ("gain_ns", "reference_ns − variant_ns."),
    DISPUTED,
];

const PATTERNS: Meanings = &[
    ("depth", "0 for an outermost loop."),
    ("first_seq", "The loop's first burst."),
    ("length", "The bursts in one iteration."),
    ("iterations", "How many it has."),
    IS_MAIN,
];

const ITERATIONS: Meanings =
    &[("first_seq", "The first burst of its outermost loop."), ("iteration", "Its iteration there, from 0."), IS_MAIN];

const CRITICAL_PATH: Meanings = &[
    ("seq", "The burst. NULL in a call, or before the thread begins."),
    ("begin_ns", "When the path comes here, on the clock of the thread that ends last."),
    ("end_ns", "When it leaves."),
];

impl View {
    /// What a row stands for, and the columns that mean something else than in `merged`.
    fn description(self) -> (&'static str, Meanings) {
        match self {
            Self::Lakes => ("lake", LAKES),
            Self::Provenance => ("burst of the base and counter", PROVENANCE),
            Self::Readings => ("burst of the base, counter and run that read it there", READINGS),
            Self::Consensus => ("burst of the base", &[("useful_ns", "The median of its reliable readings.")]),
            Self::Verdict => ("merge", VERDICT),
            Self::Validation => ("origin, method of matching or counter", VALIDATION),
            Self::WaitStates => ("call that waited", WAIT_STATES),
            Self::WaitProfile => ("run, rank, MPI function and size of message", WAIT_PROFILE),
            Self::PartitionOverlap => ("round of a partitioned send", PARTITION_OVERLAP),
            Self::ClockOffsets => {
                ("run and rank", &[("offset_ns", "What is added to its times to correct its clock.")])
            }
            Self::Efficiency => ("run", EFFICIENCY),
            Self::Differences => ("site and run other than the base", DIFFERENCES),
            Self::Patterns => ("loop of a thread", PATTERNS),
            Self::Iterations => ("burst", ITERATIONS),
            Self::CriticalPath => ("stretch of the critical path", CRITICAL_PATH),
            Self::Metrics => ("burst of the base", &[("ipc", "Instructions per cycle.")]),
            Self::Clusters => (
                "burst of the base",
                &[("cluster", "Its group of similar bursts. 1 has the most time, and NULL is noise.")],
            ),
        }
    }

    pub fn row(self) -> &'static str {
        self.description().0
    }

    pub fn meaning(self, column: &str) -> Option<&'static str> {
        let own = self.description().1.iter().find(|(name, _)| *name == column).map(|(_, meaning)| *meaning);
        let in_merged = || Table::Merged.declaration().fixed_columns().find(|fixed| fixed.name == column);
        own.or_else(|| in_merged().map(|fixed| fixed.meaning)).or(match self {
            Self::Lakes => Some("A label."),
            Self::Consensus => Some("The median of the counter's reliable readings, or else its value in `merged`."),
            Self::Metrics => Some("The counter for every 1,000 instructions."),
            Self::Differences => Some("The relative change in the counter."),
            _ => None,
        })
    }
}

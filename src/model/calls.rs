//! What kind of call a name is. Only this file decides that: readers and writers ask [`Call`], and SQL asks the
//! functions in `engine/functions/calls.rs`.

use super::Label;

/// The names that we give to the calls of OpenMP, whatever the tracer calls them.
pub(crate) mod openmp {
    pub const FORK: &str = "OMP_Fork";
    pub const JOIN: &str = "OMP_Join";
    pub const BARRIER: &str = "OMP_Barrier";
    pub const LOCK: &str = "OMP_Lock";
    pub const TASK: &str = "OMP_Task";
    pub const TASKWAIT: &str = "OMP_Taskwait";
    pub const ALL: [&str; 6] = [FORK, JOIN, BARRIER, LOCK, TASK, TASKWAIT];
}

const MPI_PREFIX: &str = "MPI_";
/// MPI 4 has a form of many calls that takes large counts.
const LARGE_COUNT_SUFFIX: &str = "_c";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallKind {
    PointToPoint,
    Collective,
    Completion,
    OneSided,
    Io,
    Other,
    /// Ends a burst like the others, but has no row in `mpi_events`.
    OpenMp,
}

impl CallKind {
    /// The values of `mpi_events.kind`, in the order of the variants.
    pub const NAMES: [&str; 6] = ["point_to_point", "collective", "completion", "one_sided", "io", "other"];
}

/// What a collective call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Barrier,
    Bcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Alltoallw,
    Reduce,
    Allreduce,
    ReduceScatter,
    ReduceScatterBlock,
    Scan,
    Exscan,
}

/// Who needs whom in a collective call, and so who can be kept waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Barrier,
    AllToAll,
    AllToRoot,
    RootToAll,
    /// Each rank needs those before it.
    Prefix,
}

impl Operation {
    fn named(verb: &str) -> Option<Self> {
        Some(match verb {
            "barrier" => Self::Barrier,
            "bcast" => Self::Bcast,
            "gather" => Self::Gather,
            "gatherv" => Self::Gatherv,
            "scatter" => Self::Scatter,
            "scatterv" => Self::Scatterv,
            "allgather" => Self::Allgather,
            "allgatherv" => Self::Allgatherv,
            "alltoall" => Self::Alltoall,
            "alltoallv" => Self::Alltoallv,
            "alltoallw" => Self::Alltoallw,
            "reduce" => Self::Reduce,
            "allreduce" => Self::Allreduce,
            "reduce_scatter" => Self::ReduceScatter,
            "reduce_scatter_block" => Self::ReduceScatterBlock,
            "scan" => Self::Scan,
            "exscan" => Self::Exscan,
            _ => return None,
        })
    }

    pub fn flow(self) -> Flow {
        match self {
            Self::Barrier => Flow::Barrier,
            Self::Allgather | Self::Allgatherv | Self::Alltoall | Self::Alltoallv | Self::Alltoallw => Flow::AllToAll,
            Self::Allreduce | Self::ReduceScatter | Self::ReduceScatterBlock => Flow::AllToAll,
            Self::Reduce | Self::Gather | Self::Gatherv => Flow::AllToRoot,
            Self::Bcast | Self::Scatter | Self::Scatterv => Flow::RootToAll,
            Self::Scan | Self::Exscan => Flow::Prefix,
        }
    }

    /// Whether it takes a count for each member. Some may be 0, and no trace holds them.
    pub fn has_counts(self) -> bool {
        matches!(
            self,
            Self::Gatherv | Self::Scatterv | Self::Allgatherv | Self::Alltoallv | Self::Alltoallw | Self::ReduceScatter
        )
    }

    /// Whether each rank has a piece of its own at the root.
    pub fn gathers_or_scatters(self) -> bool {
        matches!(self, Self::Gather | Self::Gatherv | Self::Scatter | Self::Scatterv)
    }
}

/// Where in a program's life a call belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Init,
    Work,
    Finalize,
}

/// What a call does to the number of requests that are under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Requests {
    Unchanged,
    StartsCollective,
    StartsOne,
    StartsSome,
    CompletesOne,
    /// All that it is given.
    CompletesAll,
}

/// A function of the parallel runtime.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Call {
    pub name: Label,
    pub kind: CallKind,
    pub phase: Phase,
    /// That of a collective over a whole communicator, blocking or not.
    pub operation: Option<Operation>,
    /// It is a blocking collective.
    pub ends_epoch: bool,
    /// It can hand a message to MPI.
    pub sends: bool,
    /// It can post a receive.
    pub receives: bool,
    /// What it starts is complete when it returns.
    pub blocks: bool,
    /// It is a send that ends only once its receive is posted.
    pub is_synchronous: bool,
    /// It is the form of another call that has an `I` before its verb.
    pub is_immediate: bool,
    /// It asks whether a request or a message is there, and never waits for it.
    pub is_poll: bool,
    /// It looks for a message, which a later call receives.
    pub is_probe: bool,
    /// No communication can come before it.
    pub starts_mpi: bool,
    pub requests: Requests,
}

const SENDS: [&str; 6] = ["send", "bsend", "ssend", "rsend", "sendrecv", "sendrecv_replace"];
const RECEIVES: [&str; 4] = ["recv", "mrecv", "sendrecv", "sendrecv_replace"];
const TESTS: [&str; 4] = ["test", "testall", "testany", "testsome"];
const ONE_SIDED: [&str; 10] = [
    "put",
    "get",
    "accumulate",
    "get_accumulate",
    "fetch_and_op",
    "compare_and_swap",
    "rput",
    "rget",
    "raccumulate",
    "rget_accumulate",
];

impl Call {
    pub fn named(name: &str) -> Self {
        let lower = name.to_lowercase();
        let verb = lower.strip_prefix("mpi_").unwrap_or(&lower);
        let verb = verb.strip_suffix(LARGE_COUNT_SUFFIX).unwrap_or(verb);
        let blocking_verb = verb.strip_prefix('i').unwrap_or(verb);
        let starts = matches!(verb, "start" | "startall");
        let sends = starts || SENDS.contains(&blocking_verb);
        let receives = starts || RECEIVES.contains(&blocking_verb);
        let probes = blocking_verb.ends_with("probe");
        let kind = if Self::is_openmp(name) {
            CallKind::OpenMp
        } else if Operation::named(blocking_verb.trim_start_matches("neighbor_")).is_some() {
            CallKind::Collective
        } else if sends || receives || probes || verb.starts_with("pready") {
            CallKind::PointToPoint
        } else if verb.starts_with("wait") || verb == "parrived" || TESTS.contains(&verb) {
            CallKind::Completion
        } else if verb.starts_with("win_") || ONE_SIDED.contains(&verb) {
            CallKind::OneSided
        } else if verb.starts_with("file_") {
            CallKind::Io
        } else {
            CallKind::Other
        };
        let phase = match verb {
            "init" | "init_thread" | "initialized" => Phase::Init,
            "finalize" => Phase::Finalize,
            _ => Phase::Work,
        };
        let has_i = verb != blocking_verb;
        let operation = Operation::named(blocking_verb);
        let is_immediate = has_i && kind != CallKind::Other;
        let requests = match verb {
            "startall" => Requests::StartsSome,
            "waitall" | "testall" => Requests::CompletesAll,
            "wait" | "waitany" | "waitsome" | "test" | "testany" | "testsome" => Requests::CompletesOne,
            _ if is_immediate && operation.is_some() => Requests::StartsCollective,
            _ if starts || (is_immediate && !probes) || verb.starts_with("file_i") => Requests::StartsOne,
            _ => Requests::Unchanged,
        };
        Self {
            name: Label::new(name),
            kind,
            phase,
            operation,
            ends_epoch: Operation::named(verb).is_some(),
            sends,
            receives,
            blocks: !has_i && !starts,
            is_synchronous: blocking_verb == "ssend",
            is_immediate,
            is_poll: TESTS.contains(&verb) || (has_i && probes),
            is_probe: probes,
            starts_mpi: matches!(verb, "init" | "init_thread"),
            requests,
        }
    }

    /// Whether a function is one of MPI's, where only its name tells it from the user's.
    pub fn is_mpi(name: &str) -> bool {
        name.starts_with(MPI_PREFIX)
    }

    /// Whether a name is one of [`openmp`]'s.
    pub fn is_openmp(name: &str) -> bool {
        openmp::ALL.contains(&name)
    }
}

/// Whether a burst is neither a thread's start-up nor its shut-down. Those can take most of a short run's time, differ
/// wildly between runs, and are of no interest. Where a trace has no calls, every burst counts.
pub(crate) fn is_between_calls(has_prev_call: bool, has_next_call: bool) -> bool {
    has_prev_call == has_next_call
}

#[cfg(test)]
mod tests {
    use super::*;

    fn those_that(holds: fn(&Call) -> bool) -> String {
        let names = "Init Info_set Irecv Recv Start Iprobe Improbe Probe Testany Test_cancelled Wait Ibcast Bcast \
                     Neighbor_alltoall Alltoallv Finalize";
        let names = names.split(' ').filter(|verb| holds(&Call::named(&format!("MPI_{verb}"))));
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_name_says_what_a_call_does() {
        assert_eq!(those_that(|call| call.is_immediate), "Irecv Iprobe Improbe Ibcast");
        assert_eq!(those_that(|call| call.is_poll), "Iprobe Improbe Testany");
        assert_eq!(those_that(|call| call.receives), "Irecv Recv Start");
        assert_eq!(those_that(|call| call.kind == CallKind::Collective), "Ibcast Bcast Neighbor_alltoall Alltoallv");
        assert_eq!(those_that(|call| call.ends_epoch), "Bcast Alltoallv");
        assert_eq!(those_that(|call| call.phase != Phase::Work), "Init Finalize");
        assert_eq!(those_that(|call| call.requests == Requests::StartsOne), "Irecv Start");
    }

    #[test]
    fn the_form_for_large_counts_is_of_the_same_kind() {
        for name in ["MPI_Send", "MPI_Irecv", "MPI_Allreduce", "MPI_Ialltoallv", "MPI_Put", "MPI_File_write"] {
            let plain = Call::named(name);
            assert_eq!(Call { name: plain.name.clone(), ..Call::named(&format!("{name}_c")) }, plain);
        }
    }
}

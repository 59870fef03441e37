//! Says why the probe cannot count a counter, and what to do about it.

use super::records::cause;
use crate::formats::counter_names::doubt_of_preset;

#[derive(Clone, Debug)]
pub(super) struct Fault {
    /// Its place in the settings.
    pub counter: usize,
    pub code: i64,
    /// The words of PAPI or of the kernel.
    pub detail: String,
}

pub(super) const TAKEN: &str = "other users hold the processor's counters, such as `perf stat -a` or a monitoring \
                                daemon; record again when they have ended";

impl Fault {
    pub fn is_of_gauge(&self) -> bool {
        self.code == cause::GAUGE
    }

    pub fn explain(&self, name: &str) -> String {
        let detail = &self.detail;
        let cause = match self.code {
            cause::NO_PAPI => {
                "needs PAPI, and no libpapi.so could be loaded and started; install PAPI or add its folder to \
                 LD_LIBRARY_PATH, or use perf: counters"
            }
            cause::UNKNOWN_NAME | cause::NO_PMU if let Some(doubt) = doubt_of_preset(name) => {
                &format!("is unknown to PAPI: {doubt}")
            }
            cause::UNKNOWN_NAME => &format!(
                "is unknown to PAPI on this processor ({detail}); `papi_avail -a` and `papi_native_avail` list its \
                 counters, and --counters all takes every portable one"
            ),
            cause::COMPONENT_OFF => &format!("is in a part of PAPI that is turned off here. PAPI says why: {detail}"),
            cause::FORBIDDEN => &format!(
                "is forbidden by kernel.perf_event_paranoid, or by a container ({detail}); ask for a value of 2 or \
                 less, or of 1 or less for what happens in the kernel"
            ),
            cause::NO_PMU => {
                "cannot be counted, because this machine has no hardware counters, as most virtual machines have none; \
                 perf:task-clock, perf:page-faults and calls: counters need none"
            }
            cause::BUSY => &format!("gets no slot, because {TAKEN}"),
            cause::EFFICIENCY_CORE => {
                "cannot be counted on an efficiency core, where this rank runs; bind the ranks to performance cores"
            }
            cause::GAUGE => {
                "is a gauge, which reads a level and does not count, so a burst has no share of it; leave it out"
            }
            cause::BOUND_TO_CORE => {
                "would count only a rank's own work while it runs on that core, and not the core's; leave out :cpu="
            }
            cause::BARE_KERNEL => "would count user mode, because PAPI ignores a bare :k; write :u=0:k=1",
            cause::PAPI_IN_USE => "can only be read through PAPI, which the program uses itself; leave it out",
            cause::NO_BREAKPOINT => {
                "needs more breakpoints than the processor has free, one for each copy of the function; name one copy \
                 as `nm` prints it"
            }
            cause::NO_FILES => "needs a file for each thread, and the process may open no more; raise `ulimit -Hn`",
            cause::NO_ROOM => "does not fit in a run with the anchors; allow more --slots, or name fewer with --anchor",
            _ => &format!("cannot be counted on this processor ({detail}); --counters all takes those that can"),
        };
        format!("{name} {cause}")
    }
}

//! Says why the probe cannot count a counter, and what to do about it.

use super::records::cause::{FORBIDDEN, NO_PAPI, NO_ROOM, NO_SYMBOL, SEVERAL_SYMBOLS, UNKNOWN_NAME};
use crate::formats::counter_names::doubt_of_preset;

#[derive(Clone, Debug)]
pub(super) struct Fault {
    /// Its place in the settings.
    pub counter: usize,
    pub code: i64,
    /// The words of PAPI or of the kernel.
    pub detail: String,
}

impl Fault {
    pub fn explain(&self, name: &str) -> String {
        let detail = &self.detail;
        let cause = match self.code {
            NO_PAPI => {
                "needs PAPI, and no libpapi.so could be loaded and started; install PAPI or add its folder to \
                 LD_LIBRARY_PATH, or use perf: counters"
            }
            UNKNOWN_NAME if let Some(doubt) = doubt_of_preset(name) => &format!("is unknown to PAPI: {doubt}"),
            UNKNOWN_NAME => &format!(
                "is unknown to PAPI on this processor ({detail}); `papi_avail -a` and `papi_native_avail` list its \
                 counters, and the kernel's own begin with perf:"
            ),
            FORBIDDEN => &format!(
                "is forbidden by kernel.perf_event_paranoid, or by a container ({detail}); ask for a value of 2 or \
                 less, or of 1 or less for what happens in the kernel"
            ),
            NO_SYMBOL => {
                "names no function of the program or its libraries; give the symbol as `nm` prints it, and keep the \
                 function from being inlined or stripped"
            }
            SEVERAL_SYMBOLS => "names several functions of the program; give one of them another name",
            NO_ROOM => "does not fit in a run with the anchors; allow more --slots, or name fewer with --anchor",
            _ => &format!(
                "cannot be counted on this machine ({detail}); leave it out. `papi_avail -a` and `perf list` show \
                 what can, and most virtual machines have no hardware counters"
            ),
        };
        format!("{name} {cause}")
    }
}

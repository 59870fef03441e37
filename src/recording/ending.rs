//! Ends a command with all the processes that it has started on this host.

use std::time::{Duration, Instant};

use libc::pid_t;

/// A launcher gets this long to end its ranks on other hosts.
const GRACE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A script can trap a signal and go on with its next step, so these are killed outright.
const SHELLS: [&str; 9] = ["sh", "bash", "dash", "zsh", "ksh", "ksh93", "csh", "tcsh", "fish"];
/// Places in `/proc/PID/stat`, after the name.
const PARENT_FIELD: usize = 1;
const START_FIELD: usize = 19;

#[derive(Clone, Copy, PartialEq)]
struct Process {
    id: pid_t,
    parent: pid_t,
    /// An id is given again once its process has gone.
    start_ticks: u64,
}

impl Process {
    /// `None` if it has ended.
    fn find(id: pid_t) -> Option<Self> {
        let status = std::fs::read(format!("/proc/{id}/stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let fields: Vec<&str> = status.rsplit_once(") ")?.1.split(' ').collect();
        let parent = fields.get(PARENT_FIELD)?.parse().ok()?;
        let start_ticks = fields.get(START_FIELD)?.parse().ok()?;
        (fields[0] != "Z").then_some(Self { id, parent, start_ticks })
    }

    fn is_running(&self) -> bool {
        Self::find(self.id).is_some_and(|now| now.start_ticks == self.start_ticks)
    }

    fn is_shell(&self) -> bool {
        let program = std::fs::read_link(format!("/proc/{}/exe", self.id)).unwrap_or_default();
        SHELLS.iter().any(|shell| program.file_name() == Some(shell.as_ref()))
    }

    fn send(&self, signal: i32) {
        if self.is_running() {
            // SAFETY: it takes only numbers.
            unsafe { libc::kill(self.id, signal) };
        }
    }
}

/// A process and its descendants, each after its parent.
fn family(root: pid_t) -> Vec<Process> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: Vec<Process> =
        entries.filter_map(|entry| Process::find(entry.file_name().to_str()?.parse().ok()?)).collect();
    let mut found: Vec<Process> = all.iter().copied().filter(|process| process.id == root).collect();
    let mut next = 0;
    while let Some(&Process { id, .. }) = found.get(next) {
        found.extend(all.iter().filter(|process| process.parent == id));
        next += 1;
    }
    found
}

/// Parents are told before their children, so that none sees a step end and starts the next.
pub(super) fn end_all(root: pid_t) {
    let all = family(root);
    for process in &all {
        process.send(if process.is_shell() { libc::SIGKILL } else { libc::SIGTERM });
    }
    let start = Instant::now();
    while start.elapsed() < GRACE && all.iter().any(Process::is_running) {
        std::thread::sleep(POLL_INTERVAL);
    }
    for process in &all {
        process.send(libc::SIGKILL);
    }
}

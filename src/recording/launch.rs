//! Runs the user's command with the probe preloaded, and otherwise as a shell would.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::{Error, Result, runtime};

/// Ctrl-C reaches the program too. A signal that came to us alone is passed on when the program outlasts this.
const GRACE: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A shell adds this to the number of the signal that ended a program.
const SIGNAL_STATUS_BASE: i32 = 128;

/// Returns the exit status. `setting` tells the probe what to record, and where.
pub(super) fn launch(words: &[OsString], library: &Path, setting: OsString) -> Result<u8> {
    check_loads(library)?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("BURSTLAKE_PROBE", setting);
    preload(&mut command, library)?;
    // SAFETY: `signal` may be called between fork and exec. We ignore this signal, which the program must not inherit.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_DFL);
            Ok(())
        });
    }
    runtime::check_interrupt()?;
    let program = Path::new(&words[0]).display();
    let mut child = command.spawn().map_err(|cause| Error::file(&program, format!("cannot run it: {cause}")))?;
    wait(&mut child).map_err(|cause| Error::file(&program, cause))
}

/// The loader ends any process whose preloaded library lacks a library of its own.
fn check_loads(library: &Path) -> Result<()> {
    let mut trial = Command::new("/bin/sh");
    trial.args(["-c", ":"]);
    preload(&mut trial, library)?;
    let Ok(output) = trial.output() else { return Ok(()) };
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::Refused(format!(
        "the probe cannot be loaded; add your MPI's libraries to LD_LIBRARY_PATH ({})",
        said.trim()
    )))
}

fn preload(command: &mut Command, library: &Path) -> Result<()> {
    let path = library.to_string_lossy();
    if path.contains([':', ';', '$']) {
        return Err(Error::file(
            path,
            "the loader cannot take this path; set XDG_CACHE_HOME to one without ':', ';' or '$'",
        ));
    }
    // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
    match (library.parent(), library.file_name()) {
        (Some(folder), Some(name)) if path.contains(' ') => {
            put_first(command, "LD_LIBRARY_PATH", folder.as_os_str());
            put_first(command, "LD_PRELOAD", name);
        }
        _ => put_first(command, "LD_PRELOAD", library.as_os_str()),
    }
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        command.env("BURSTLAKE_OTHER_PRELOAD", others);
    }
    Ok(())
}

/// Gives the command our own list in `variable`, with `first` before it.
fn put_first(command: &mut Command, variable: &str, first: &OsStr) {
    let mut list = first.to_owned();
    if let Some(others) = std::env::var_os(variable).filter(|others| !others.is_empty()) {
        list.push(":");
        list.push(others);
    }
    command.env(variable, list);
}

fn wait(child: &mut Child) -> std::io::Result<u8> {
    let mut interrupted_at: Option<Instant> = None;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let is_interrupted = runtime::check_interrupt().is_err();
        if is_interrupted && interrupted_at.is_none() {
            interrupted_at = Some(Instant::now());
        }
        if is_interrupted && interrupted_at.is_some_and(|moment| moment.elapsed() > GRACE) {
            // SAFETY: the child has not been waited for, so its id is still its own.
            unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
            break child.wait()?;
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    // The signal was for the program. What it recorded is still to be stored.
    runtime::interrupt(false);
    let signal_status = status.signal().map(|signal| SIGNAL_STATUS_BASE + signal);
    Ok(status.code().or(signal_status).unwrap_or(1) as u8)
}

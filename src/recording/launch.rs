//! Runs the user's command with the probe preloaded, and otherwise as a shell would.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::compile::Probe;
use super::forward::{self, put_first};
use super::{ending, program};
use crate::{Error, Result, runtime};

/// Ctrl-C reaches the program too. A signal that came to us alone is passed on when the program outlasts this.
const GRACE: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A shell adds this to the number of the signal that ended a program.
const SIGNAL_STATUS_BASE: i32 = 128;
/// What the ranks need in their environment.
const VARIABLES: [&str; 2] = ["LD_PRELOAD", "BURSTLAKE_PROBE"];
const SANITIZER_OPTIONS: &str = "ASAN_OPTIONS";

/// The command, ready to start. `mode` tells the probe what to record in `folder`.
pub(super) fn command(words: &[OsString], probe: &Probe, mode: &str, folder: &Path) -> Result<Command> {
    check_loads(&probe.library)?;
    let mut names = VARIABLES.to_vec();
    names.extend(needs_search(&probe.library).then_some("LD_LIBRARY_PATH"));
    let words = forward::with_exports(words, &program::path(words), &names);
    let mut setting = OsString::from(format!("{mode}:"));
    setting.push(folder);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("BURSTLAKE_PROBE", setting);
    preload(&mut command, &probe.library)?;
    // The probe has this as a default too, which a program's own defaults would hide.
    put_first(&mut command, SANITIZER_OPTIONS, "verify_asan_link_order=0".as_ref(), ":");
    forward::for_open_mpi(&mut command, &names, probe.open_mpi, folder)?;
    forward::for_slurm(&mut command, &names);
    // SAFETY: `signal` may be called between fork and exec. We ignore this signal, which the program must not inherit.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_DFL);
            Ok(())
        });
    }
    Ok(command)
}

pub(super) fn spawn(command: &mut Command) -> Result<Child> {
    runtime::check_interrupt()?;
    let program = Path::new(command.get_program()).display().to_string();
    command.spawn().map_err(|cause| Error::file(program, format!("cannot run it: {cause}")))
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
    Err(Error::Recording(format!(
        "the probe cannot be loaded; add your MPI's libraries to LD_LIBRARY_PATH ({})",
        said.trim()
    )))
}

/// LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
fn needs_search(library: &Path) -> bool {
    library.as_os_str().as_encoded_bytes().contains(&b' ')
}

fn preload(command: &mut Command, library: &Path) -> Result<()> {
    let path = library.to_string_lossy();
    if path.contains([':', ';', '$']) {
        return Err(Error::file(
            path,
            "the loader cannot take this path; set XDG_CACHE_HOME to one without ':', ';' or '$'",
        ));
    }
    match (library.parent(), library.file_name()) {
        (Some(folder), Some(name)) if needs_search(library) => {
            put_first(command, "LD_LIBRARY_PATH", folder.as_os_str(), ":");
            put_first(command, "LD_PRELOAD", name, ":");
        }
        _ => put_first(command, "LD_PRELOAD", library.as_os_str(), ":"),
    }
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        command.env("BURSTLAKE_OTHER_PRELOAD", others);
    }
    Ok(())
}

/// Gives the exit status. The command is ended after an interruption, or once `must_end` has said so.
pub(super) fn wait(child: &mut Child, mut must_end: impl FnMut() -> bool) -> std::io::Result<u8> {
    let mut interrupted_at = None;
    let mut has_passed_on = false;
    let ending = notice_of_end(child);
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if runtime::check_interrupt().is_err() {
            if !has_passed_on && interrupted_at.get_or_insert_with(Instant::now).elapsed() > GRACE {
                has_passed_on = true;
                // SAFETY: the child has not been waited for, so its id is still its own.
                unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
            }
        } else if must_end() {
            ending::end_all(child.id() as libc::pid_t);
            break child.wait()?;
        }
        if ending.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Disconnected) {
            std::thread::sleep(POLL_INTERVAL);
        }
    };
    let signal_status = status.signal().map(|signal| SIGNAL_STATUS_BASE + signal);
    Ok(status.code().or(signal_status).unwrap_or(1) as u8)
}

/// Gets a message as soon as the child has ended. It is still to be waited for then.
fn notice_of_end(child: &Child) -> Receiver<()> {
    let (sender, receiver) = std::sync::mpsc::channel();
    let id = child.id();
    // Without this thread, the end is only noticed a little later.
    let _ = std::thread::Builder::new().spawn(move || {
        // SAFETY: it only fills in `ended`, for which zeros are valid.
        unsafe {
            let mut ended = std::mem::zeroed();
            libc::waitid(libc::P_PID, id, &mut ended, libc::WEXITED | libc::WNOWAIT);
        }
        sender.send(())
    });
    receiver
}

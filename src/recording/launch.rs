//! Runs the user's command with the probe preloaded, and otherwise as a shell would.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::{Error, Result, runtime};

/// Ctrl-C reaches the program too. A signal that came to us alone is passed on when the program outlasts this.
const GRACE: Duration = Duration::from_secs(2);

/// Returns the exit status. `setting` tells the probe what to record, and where.
pub(super) fn launch(words: &[OsString], library: &Path, setting: OsString) -> Result<u8> {
    check_loads(library)?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("BURSTLAKE_PROBE", setting);
    preload(&mut command, library)?;
    // SAFETY: `signal` may be called between fork and exec. We ignore this signal, which the program must not inherit.
    unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGXFSZ, libc::SIG_DFL))) };
    runtime::check_interrupt()?;
    let program = Path::new(&words[0]).display();
    let mut child = command.spawn().map_err(|cause| Error::file(&program, format!("cannot run it: {cause}")))?;
    wait(&mut child).map_err(|cause| Error::file(&program, cause))
}

/// The loader ends any process whose preloaded library lacks a library of its own.
fn check_loads(library: &Path) -> Result<()> {
    let mut trial = Command::new("/bin/sh");
    preload(trial.args(["-c", ":"]), library)?;
    let Some(failed) = trial.output().ok().filter(|output| !output.status.success()) else { return Ok(()) };
    let said = String::from_utf8_lossy(&failed.stderr);
    Err(Error::Refused(format!(
        "the probe cannot be loaded; add your MPI's libraries to LD_LIBRARY_PATH ({})",
        said.trim()
    )))
}

fn preload(command: &mut Command, library: &Path) -> Result<()> {
    let put_first = |first: &Path, variable: &str| {
        let others = std::env::var_os(variable).filter(|others| !others.is_empty());
        [first.into()].into_iter().chain(others).collect::<Vec<OsString>>().join(":".as_ref())
    };
    let path = library.to_string_lossy();
    if path.contains([':', ';', '$']) {
        return Err(Error::file(
            path,
            "the loader cannot take this path; set XDG_CACHE_HOME to one without ':', ';' or '$'",
        ));
    }
    // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
    match (library.parent(), library.file_name()) {
        (Some(folder), Some(name)) if path.contains(' ') => command
            .env("LD_LIBRARY_PATH", put_first(folder, "LD_LIBRARY_PATH"))
            .env("LD_PRELOAD", put_first(name.as_ref(), "LD_PRELOAD")),
        _ => command.env("LD_PRELOAD", put_first(library, "LD_PRELOAD")),
    };
    command.envs(std::env::var_os("LD_PRELOAD").map(|others| ("BURSTLAKE_OTHER_PRELOAD", others)));
    Ok(())
}

fn wait(child: &mut Child) -> std::io::Result<u8> {
    let mut interrupted = None;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if runtime::check_interrupt().is_err() && interrupted.get_or_insert_with(Instant::now).elapsed() > GRACE {
            // SAFETY: the child has not been waited for, so its id is still its own.
            unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
            break child.wait()?;
        }
        std::thread::sleep(Duration::from_millis(20));
    };
    // The signal was for the program. What it recorded is still to be stored.
    runtime::interrupt(false);
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

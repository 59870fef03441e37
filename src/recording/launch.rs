//! Runs the user's command with the probe preloaded, and otherwise as a shell would.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::{Error, Result, runtime};

/// Ctrl-C reaches the program too. A signal that came to us alone is passed on when the program outlasts this.
const GRACE: Duration = Duration::from_secs(2);
/// The ranks of a replay that is given up end themselves. Their launcher gets this long to follow, and then as long
/// again to obey a signal.
const GRACE_OF_REPLAY: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A shell adds this to the number of the signal that ended a program.
const SIGNAL_STATUS_BASE: i32 = 128;
/// What the ranks need in their environment.
const VARIABLES: [&str; 2] = ["LD_PRELOAD", "BURSTLAKE_PROBE"];
/// Open MPI's two settings that name variables for its remote ranks.
const LIST: &str = "mca_base_env_list";
const FILE: &str = "mca_base_envar_file_prefix";

/// The command, ready to start. `mode` tells the probe what to record in `folder`.
pub(super) fn command(words: &[OsString], library: &Path, mode: &str, folder: &Path) -> Result<Command> {
    check_loads(library)?;
    let mut setting = OsString::from(format!("{mode}:"));
    setting.push(folder);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("BURSTLAKE_PROBE", setting);
    preload(&mut command, library)?;
    forward_variables(&mut command, folder)?;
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

/// Open MPI gives ranks on other hosts only the variables that it is told of. It refuses its list beside any `-x`,
/// and a file of options counts as `-x`. So ours go where the user's are.
fn forward_variables(command: &mut Command, folder: &Path) -> Result<()> {
    let needs_path = command.get_envs().any(|(name, _)| name == "LD_LIBRARY_PATH");
    let names: Vec<&str> = VARIABLES.into_iter().chain(needs_path.then_some("LD_LIBRARY_PATH")).collect();
    let variable = |setting: &str| format!("OMPI_MCA_{setting}");
    if std::env::var_os(variable(LIST)).is_some() {
        let delimiter = std::env::var(variable(LIST) + "_delimiter").unwrap_or(";".to_owned());
        put_first(command, &variable(LIST), names.join(&delimiter).as_ref(), &delimiter);
        return Ok(());
    }
    static IN_FILES: LazyLock<Option<(String, String)>> = LazyLock::new(list_in_files);
    if let Some((theirs, delimiter)) = IN_FILES.clone() {
        command.env(variable(LIST), [names.join(&delimiter), theirs].join(&delimiter));
        return Ok(());
    }
    let file = folder.join("open-mpi.options");
    let has_own_list = command.get_args().any(|word| word == LIST);
    if !has_own_list && !file.to_string_lossy().contains([',', ':']) {
        let options: String = names.iter().map(|name| format!("-x {name}\n")).collect();
        std::fs::write(&file, options).map_err(|cause| Error::file(file.display(), cause))?;
        put_first(command, &variable(FILE), file.as_os_str(), ",");
    }
    Ok(())
}

/// The list and its delimiter, if the user's or the site's file of Open MPI's parameters has one.
fn list_in_files() -> Option<(String, String)> {
    let output =
        Command::new("ompi_info").args(["--parsable", "--level", "9", "--param", "mca", "base"]).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let value = |setting: &str| {
        let prefix = format!("mca:mca:base:param:{setting}:value:");
        let value = text.lines().find_map(|line| line.strip_prefix(&prefix))?;
        // One that has a colon is in quotes.
        Some(value.trim_matches('"').to_owned()).filter(|value| !value.is_empty())
    };
    Some((value(LIST)?, value(&format!("{LIST}_delimiter"))?))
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

/// Gives the command our own list in `variable`, with `first` before it.
fn put_first(command: &mut Command, variable: &str, first: &OsStr, delimiter: &str) {
    let mut list = first.to_owned();
    if let Some(others) = std::env::var_os(variable).filter(|others| !others.is_empty()) {
        list.push(delimiter);
        list.push(others);
    }
    command.env(variable, list);
}

/// Gives the exit status. The program is ended after an interruption, or once `is_given_up` has said so.
pub(super) fn wait(child: &mut Child, mut is_given_up: impl FnMut() -> bool) -> std::io::Result<u8> {
    // What is to be sent and when, the next last.
    let mut signals: Option<Vec<(Instant, i32)>> = None;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let now = Instant::now();
        if signals.is_none() && runtime::check_interrupt().is_err() {
            signals = Some(vec![(now + GRACE, libc::SIGTERM)]);
        } else if signals.is_none() && is_given_up() {
            signals = Some(vec![(now + 2 * GRACE_OF_REPLAY, libc::SIGKILL), (now + GRACE_OF_REPLAY, libc::SIGTERM)]);
        }
        if let Some((_, signal)) = signals.as_mut().and_then(|signals| signals.pop_if(|(due, _)| *due <= now)) {
            // SAFETY: the child has not been waited for, so its id is still its own.
            unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    let signal_status = status.signal().map(|signal| SIGNAL_STATUS_BASE + signal);
    Ok(status.code().or(signal_status).unwrap_or(1) as u8)
}

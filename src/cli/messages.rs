//! Where warnings and errors go: to standard error, or for the Python package to a file of their own.
//!
//! A recorded program shares our standard error, and may well print a line that begins with `error:`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use burstlake::{Error, Result, Warning};
use serde_json::json;

/// Only as the first argument. The file must exist, and gets a line of JSON for each message.
const FLAG: &[u8] = b"--messages=";

static CHANNEL: OnceLock<File> = OnceLock::new();

/// Opens the file if the arguments name one, and takes that flag out of them.
pub fn open_channel(arguments: &mut Vec<OsString>) -> Result<()> {
    let Some(path) = arguments.get(1).and_then(|first| first.as_bytes().strip_prefix(FLAG)) else { return Ok(()) };
    let file = File::options().append(true).open(std::ffi::OsStr::from_bytes(path)).map_err(Error::Output)?;
    CHANNEL.get_or_init(|| file);
    arguments.remove(1);
    Ok(())
}

pub fn has_channel() -> bool {
    CHANNEL.get().is_some()
}

pub fn warn(warning: &Warning) {
    say("warning", warning.kind, warning);
}

pub fn complain(error: &Error) {
    say("error", error.kind(), &error.to_string());
}

fn say(level: &str, kind: impl serde::Serialize, text: &str) {
    let text: String = text.chars().map(|c| if c.is_control() && c != '\n' { '?' } else { c }).collect();
    let sent = CHANNEL.get().map(|mut file| writeln!(file, "{}", json!({"level": level, "kind": kind, "text": text})));
    if !matches!(sent, Some(Ok(()))) {
        // With standard error closed, there is nobody left to tell.
        let _ = writeln!(std::io::stderr(), "{level}: {text}");
    }
}

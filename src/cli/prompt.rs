//! The SQL prompt.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use burstlake::{Error, Format, InfoOptions, Lake, Result, SqlOptions};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::{SIGNALLED, print, say, stdout};

pub fn run(lake: &Lake, mut options: SqlOptions) -> Result<()> {
    let unreadable = |cause: &dyn std::error::Error| Error::Refused(format!("cannot read standard input: {cause}"));
    if !std::io::stdin().is_terminal() {
        options.query = Some(std::io::read_to_string(std::io::stdin()).map_err(|cause| unreadable(&cause))?);
        return print(&burstlake::sql(lake, &options, &mut stdout())?, Format::Table);
    }
    if options.output.is_some() {
        return Err(Error::Usage("-o needs a query or -f".to_owned()));
    }
    let overview = || burstlake::info(lake, &InfoOptions::default());
    overview()?;
    let mut editor = DefaultEditor::new().map_err(|cause| unreadable(&cause))?;
    let history = std::env::home_dir().map(|home: PathBuf| home.join(".burstlake_history"));
    // The prompt works without a history file, as on a first start or with a read-only home.
    let _ = history.as_ref().map(|file| editor.load_history(file));
    eprintln!("End a statement with ';'. \\d lists the tables, and \\q quits.");
    // Each statement sees the lake as it is then, so earlier views and settings are run again before it.
    let (mut statement, mut preamble) = (String::new(), String::new());
    loop {
        match editor.readline(if statement.is_empty() { "burstlake> " } else { "       ... " }) {
            Ok(line) => statement.extend([line.as_str(), "\n"]),
            Err(ReadlineError::Interrupted) => statement.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(cause) => return Err(unreadable(&cause)),
        }
        let text = statement.trim();
        let outcome = match text.trim_end_matches(';') {
            "\\q" | "quit" | "exit" => return Ok(()),
            "\\d" => overview(),
            "" => {
                statement.clear();
                continue;
            }
            _ if !text.ends_with(';') => continue,
            _ => {
                options.query = Some(format!("{preamble}{text}"));
                burstlake::sql(lake, &options, &mut stdout())
            }
        };
        let verb = text.split_whitespace().next().unwrap_or_default().to_lowercase();
        if outcome.is_ok() && ["create", "drop", "set"].contains(&verb.as_str()) {
            preamble.push_str(&statement);
        }
        if let Err(error) = outcome.and_then(|report| print(&report, Format::Table)) {
            say("error", &error.to_string());
        }
        let _ = editor.add_history_entry(text);
        let _ = history.as_ref().map(|file| editor.append_history(file));
        statement.clear();
        burstlake::interrupt(false);
        SIGNALLED.store(false, Ordering::SeqCst);
    }
}

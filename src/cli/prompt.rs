//! The SQL prompt.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use burstlake::{Error, Format, InfoOptions, Lake, Result, SqlOptions};
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Editor};

use super::completion::Names;
use super::{SIGNALLED, messages, print, stdout, width};

const HELP: &str = "\
A statement ends with ';'. Tab completes tables, columns and keywords.
  \\d        list the runs, counters and tables
  \\d NAME   describe the columns of a table or a view
  \\x        switch between tables and a line for each value
  .help     show this
  \\q        quit";
/// The first words of the statements that later ones depend on.
const LASTING: [&str; 3] = ["create", "drop", "set"];

/// What the user has typed.
enum Input<'a> {
    Nothing,
    Unfinished,
    Quit,
    Help,
    Describe(Option<&'a str>),
    SwitchLayout,
    UnknownCommand,
    Statement,
}

impl<'a> Input<'a> {
    fn of(text: &'a str) -> Self {
        let words: Vec<&str> = text.trim_end_matches(';').split_whitespace().collect();
        match words[..] {
            [] => Self::Nothing,
            ["\\q" | "quit" | "exit" | ".quit" | ".exit"] => Self::Quit,
            [".help" | "\\?" | "help"] => Self::Help,
            ["\\d"] => Self::Describe(None),
            ["\\d", table] => Self::Describe(Some(table)),
            ["\\x"] => Self::SwitchLayout,
            _ if text.starts_with(['\\', '.']) => Self::UnknownCommand,
            _ if text.ends_with(';') => Self::Statement,
            _ => Self::Unfinished,
        }
    }
}

struct Prompt<'a> {
    lake: &'a Lake,
    options: SqlOptions,
    /// Each statement sees the lake as it is then, so earlier views and settings are run again before it.
    preamble: String,
}

impl Prompt<'_> {
    fn execute(&mut self, statement: &str) -> Result<()> {
        self.options.query = Some(format!("{}{statement}", self.preamble));
        self.options.width = width();
        let report = self.lake.sql(&self.options, &mut stdout())?.to_report()?;
        let verb = statement.split_whitespace().next().unwrap_or_default().to_lowercase();
        if LASTING.contains(&verb.as_str()) {
            self.preamble.extend([statement, "\n"]);
        }
        print(report, Format::Table)
    }

    fn describe(&self, table: Option<&str>) -> Result<()> {
        let mut options = InfoOptions::default();
        options.table = table.map(str::to_owned);
        print(self.lake.info(&options)?.to_report()?, Format::Table)
    }

    fn switch_layout(&mut self) {
        let was_vertical = self.options.format == Some(Format::Vertical);
        self.options.format = Some(if was_vertical { Format::Table } else { Format::Vertical });
        eprintln!("Results come as {}.", if was_vertical { "tables" } else { "a line for each value" });
    }
}

pub fn run(lake: &Lake, options: SqlOptions) -> Result<()> {
    let mut prompt = Prompt { lake, options, preamble: String::new() };
    if !std::io::stdin().is_terminal() {
        return prompt.execute(&std::io::read_to_string(std::io::stdin()).map_err(unreadable)?);
    }
    if prompt.options.output.is_some() {
        return Err(Error::Usage("-o needs a query or -f".to_owned()));
    }
    let names = Names::of(&lake.info(&InfoOptions::default())?);
    let config = Config::builder().completion_type(CompletionType::List).build();
    let mut editor = Editor::<Names, DefaultHistory>::with_config(config).map_err(unreadable)?;
    editor.set_helper(Some(names));
    let history = std::env::home_dir().map(|home: PathBuf| home.join(".burstlake_history"));
    // The prompt works without a history file, as on a first start or with a read-only home.
    let _ = history.as_ref().map(|file| editor.load_history(file));
    eprintln!("End a statement with ';'. \\d lists the tables, .help says more, and \\q quits.");
    let mut typed = String::new();
    loop {
        match editor.readline(if typed.is_empty() { "burstlake> " } else { "       ... " }) {
            Ok(line) => typed.extend([line.as_str(), "\n"]),
            Err(ReadlineError::Interrupted) => typed.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(cause) => return Err(unreadable(cause)),
        }
        let text = typed.trim();
        let mut outcome = Ok(());
        match Input::of(text) {
            Input::Quit => return Ok(()),
            Input::Unfinished => continue,
            Input::Nothing => {}
            Input::Help => eprintln!("{HELP}"),
            Input::SwitchLayout => prompt.switch_layout(),
            Input::UnknownCommand => outcome = Err(Error::Usage(format!("{text} is no command; .help lists them"))),
            Input::Describe(table) => outcome = prompt.describe(table),
            Input::Statement => outcome = prompt.execute(text),
        }
        if let Err(error) = outcome {
            messages::complain(&error);
        }
        let _ = editor.add_history_entry(text);
        let _ = history.as_ref().map(|file| editor.append_history(file));
        typed.clear();
        burstlake::interrupt(false);
        SIGNALLED.store(false, Ordering::SeqCst);
    }
}

fn unreadable(cause: impl std::error::Error) -> Error {
    Error::Refused(format!("cannot read standard input: {cause}"))
}

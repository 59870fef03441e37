//! `sql`: runs a user's statements, and writes their rows.

use std::io::Write;

use datafusion::sql::parser::Statement;

use crate::analysis::statements::{self, Script};
use crate::lake::Lake;
use crate::output::{Format, Report, RowWriter};
use crate::runtime::progress;
use crate::store::Location;
use crate::{Error, Result, Warning};

const MAX_SCRIPT_BYTES: u64 = 64 << 20;

/// A query, and where its result goes.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct SqlOptions {
    /// One or more statements; without any, a prompt opens
    pub query: Option<String>,
    /// Read the statements from a file
    #[arg(short, long, conflicts_with = "query")]
    pub file: Option<String>,
    /// How to write the rows [default: by the output's extension, or table]
    #[arg(long, value_enum)]
    pub format: Option<Format>,
    /// Write the rows to a file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<String>,
    /// Overwrite the output if it exists
    #[arg(long)]
    pub force: bool,
    /// How many characters fit in a line of `out`, if that is a terminal.
    #[arg(skip)]
    pub width: Option<usize>,
}

/// The result of [`Lake::sql`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Queried {
    /// How many rows were written, over all statements.
    pub rows: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

impl Queried {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        Ok(Report::with_warnings(&self.warnings))
    }
}

pub(super) fn run(lake: &Lake, options: &SqlOptions, out: &mut (dyn Write + Send)) -> Result<Queried> {
    let locate = |file: &Option<String>| file.as_ref().map(|file| Location::parse(file, &lake.settings)).transpose();
    let (script_file, output) = (locate(&options.file)?, locate(&options.output)?);
    let statements = match (&options.query, &script_file) {
        (Some(query), _) => statements::parse(query)?,
        (None, Some(file)) => statements::parse(&read_script(file)?)?,
        (None, None) => return Err(Error::Usage("give a query, or a file of them with -f".to_owned())),
    };
    let format = options.format.or_else(|| format_of(output.as_ref()?)).unwrap_or_default();
    let mut out = Watched { out, was_written: false };
    lake.read_any(|holding| {
        if out.was_written {
            return Err(super::query::changed_underway());
        }
        let mut session = Script::new(holding)?;
        let Some(file) = &output else {
            let rows = write_rows(&mut session, &statements, format, options.width, &mut out)?;
            return Ok(Queried { rows, warnings: session.warnings() });
        };
        holding.check_output(file, options.force)?;
        if script_file.as_ref().is_some_and(|script| script.is_same_file(file)) {
            return Err(file.is_an_input());
        }
        let _bar = progress::bar(&format!("writing {}", file.name()), None);
        let mut upload = file.upload();
        let rows = write_rows(&mut session, &statements, format, None, &mut upload)?;
        upload.finish()?;
        Ok(Queried { rows, warnings: session.warnings() })
    })
}

fn read_script(file: &Location) -> Result<String> {
    let bytes = file.read(MAX_SCRIPT_BYTES)?.ok_or_else(|| Error::file(file, "no such file"))?;
    String::from_utf8(bytes.into()).map_err(|_| Error::file(file, "this is not UTF-8 text"))
}

fn format_of(file: &Location) -> Option<Format> {
    clap::ValueEnum::from_str(&file.extension(), true).ok()
}

fn write_rows(
    session: &mut Script,
    statements: &[Statement],
    format: Format,
    width: Option<usize>,
    out: &mut (impl Write + Send),
) -> Result<u64> {
    let mut rows = 0;
    let mut has_result = false;
    for statement in statements {
        let bar = progress::bar("querying", None);
        let Some(mut batches) = session.execute(statement)? else { continue };
        if has_result && let Some(output) = format.single_table() {
            return Err(Error::Refused(format!("{output} holds the result of one query, and there are several")));
        }
        has_result = true;
        // Nothing is printed before the query has shown that it can run.
        let first = batches.next().transpose()?;
        drop(bar);
        let mut writer = RowWriter::within(width, format, batches.schema(), &mut *out)?;
        for batch in first.map(Ok).into_iter().chain(batches) {
            let batch = batch?;
            rows += batch.num_rows() as u64;
            writer.write(&batch)?;
        }
        writer.finish()?.flush()?;
    }
    Ok(rows)
}

/// Knows whether it is too late to start a query again.
struct Watched<'a> {
    out: &'a mut (dyn Write + Send),
    was_written: bool,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.was_written = true;
        self.out.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.out.flush()
    }
}

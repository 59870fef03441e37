//! Writes the merged run, or one run, as a trace or a table.

mod otf2;
mod paraver;
mod perfetto;
mod regions;
mod walk;

use crate::analysis::subject::Subject;
use crate::ingest::source;
use crate::lake::labels;
use crate::lake::{Disputes, Run, Snapshot};
use crate::output::{Format, RowWriter};
use crate::runtime::progress;
use crate::store::Location;
use crate::{Error, Result, Warning, WarningKind};

/// What to export, and where to.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// The file to write; its ending chooses the format: .prv, .prv.gz, .otf2, .parquet, .csv or .json (Perfetto)
    #[arg(short, long, value_name = "FILE")]
    pub output: String,
    /// Export this run alone [default: the merged run]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
    /// Where the base's trace is now, if it has moved
    #[arg(long, value_name = "TRACE")]
    pub source: Option<String>,
    /// Overwrite the output if it exists
    #[arg(long)]
    pub force: bool,
}

/// One export in the making.
struct Job<'a> {
    snapshot: &'a Snapshot,
    subject: Subject<'a>,
    options: &'a ExportOptions,
    output: &'a Location,
    /// Among the subject's counters.
    disputes: Disputes,
    warnings: Vec<Warning>,
}

/// Writes one format.
#[derive(Clone, Copy)]
pub(crate) struct Writer(fn(&mut Job) -> Result<()>);

/// The output's ending chooses it.
pub(crate) fn writer_for(output: &Location) -> Result<Writer> {
    let name = output.name().to_lowercase();
    match name.rsplit_once('.').map(|(_, ending)| ending) {
        Some("prv") => Ok(Writer(paraver::write)),
        Some("gz") if name.ends_with(".prv.gz") => Ok(Writer(paraver::write)),
        Some("otf2") => Ok(Writer(otf2::write)),
        Some("json") => Ok(Writer(perfetto::write)),
        Some("parquet") => Ok(Writer(|job| job.table(Format::Parquet))),
        Some("csv") => Ok(Writer(|job| job.table(Format::Csv))),
        _ => Err(Error::Usage("the output must end in .prv, .prv.gz, .otf2, .parquet, .csv or .json".to_owned())),
    }
}

/// Gives what it has written, and warnings.
pub(crate) fn write<'a>(
    snapshot: &'a Snapshot,
    options: &'a ExportOptions,
    output: &'a Location,
    Writer(write): Writer,
) -> Result<(Subject<'a>, Vec<Warning>)> {
    let subject = Subject::new(snapshot, options.run.as_deref())?;
    let mut job = Job { snapshot, subject, options, output, disputes: Disputes::default(), warnings: Vec::new() };
    if job.subject.is_merged {
        job.warnings = snapshot.manifest.merge_warnings();
        job.mark_disputes();
    } else {
        job.warnings = Run::unseen([job.subject.run]);
    }
    job.check_outputs(std::slice::from_ref(output), options.force)?;
    job.subject.check_files()?;
    let _bar = progress::bar(&format!("writing {}", output.name()), None);
    write(&mut job)?;
    Ok((job.subject, job.warnings))
}

impl Job<'_> {
    /// A trace's viewer shows a counter's description, so the mark goes there.
    fn mark_disputes(&mut self) {
        self.disputes = self.snapshot.manifest.disputes();
        self.warnings.extend(self.disputes.warning());
        for counter in self.subject.counters.iter_mut().filter(|counter| self.disputes.contains(&counter.column)) {
            counter.description = self.disputes.label(&counter.description, &[&counter.column]).trim().to_owned();
        }
    }

    fn check_outputs(&self, files: &[Location], force: bool) -> Result<()> {
        if let Some(path) = &self.options.source {
            let moved = [source::locate(path, &self.snapshot.lake.settings)?];
            files.iter().try_for_each(|file| file.check_output(true, &moved))?;
        }
        self.snapshot.check_outputs(files, force)
    }

    /// The run's own trace, if it is of this format and at hand. Otherwise the user learns what that costs.
    fn source(&mut self, format: &str) -> Result<Option<Location>> {
        let (run, settings) = (self.subject.run, &self.snapshot.lake.settings);
        let (found, reason) = match &self.options.source {
            _ if run.format != format => (None, format!("{} did not come from a trace in this format", run.name)),
            _ if run.pack_tolerance.is_some() && self.options.source.is_none() => {
                (None, format!("{} came from a pack", run.name))
            }
            // Its counters are marked by origin already, and a second mark would contradict the first.
            _ if run.was_exported => (None, format!("{} was itself written by `export`", run.name)),
            Some(path) => (Some(source::locate(path, settings)?), String::new()),
            None => {
                (source::locate(&run.source, settings).ok(), format!("{} is gone (--source says where to)", run.source))
            }
        };
        if found.is_none() {
            self.warn_of_tables(&reason);
        }
        Ok(found)
    }

    fn warn_of_tables(&mut self, reason: &str) {
        self.warnings.push(WarningKind::Export.says(format!(
            "{reason}, so the trace is built from the tables. It has the bursts with their counters, the calls, \
             messages and regions, and leaves out all other events, states and readings"
        )));
    }

    fn changed(&self, source: &Location) -> Error {
        Error::file(
            source,
            format!("this is not the trace that was ingested as {}; pass that one as --source", self.subject.run.name),
        )
    }

    fn table(&self, format: Format) -> Result<()> {
        let columns = self.subject.table.column_names();
        let mut writer = RowWriter::new(format, self.subject.read(&(0..0), &columns)?.schema(), self.output.upload())?;
        if let Some(labels) = self.snapshot.manifest.labels_as_json() {
            writer.add_metadata(labels::METADATA_KEY, labels);
        }
        for rows in
            progress::bar("exporting", Some(self.subject.pieces().len() as u64)).wrap_iter(self.subject.pieces().iter())
        {
            writer.write(&self.subject.read(rows, &columns)?)?;
        }
        writer.finish()?.finish()
    }
}

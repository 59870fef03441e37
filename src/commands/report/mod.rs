//! One page of pictures, which opens offline. The queries in `sql/report/` bound what it holds, whatever the run's size.

mod behaviour;
mod correlation;
mod html;
mod timeline;
mod trust;

use datafusion::arrow::array::RecordBatch;
use serde_json::{Value, json};

use crate::analysis::subject::Subject;
use crate::engine::{Engine, Query, module, quoted, ratio};
use crate::lake::{Lake, Run, RunCounter, Snapshot, Table};
use crate::model::counters::{CYCLES, INSTRUCTIONS};
use crate::output::{Format, Report, RowWriter};
use crate::runtime::{parallel_map, progress};
use crate::store::Location;
use crate::{Error, Result};

/// No picture has more rows or columns of ranks than this. Beyond it, neighbouring ranks are grouped.
const MAX_RANK_GROUPS: usize = 64;
/// What the making of a section can need.
const SECTION_BYTES: u64 = 1 << 30;
/// Below this a float holds every whole number exactly.
const MAX_WHOLE: f64 = 1e15;

/// What to picture, and where to.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The HTML file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: String,
    /// Picture this run alone [default: the merged run, or without a merge the first]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
    /// Overwrite the output if it exists
    #[arg(long)]
    pub force: bool,
}

/// The result of [`Lake::report`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pictured {
    /// The page that was written.
    pub output: String,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl Pictured {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        Ok(Report::saying(format!("Wrote {}. It opens in a browser, with no network.", self.output), &self.warnings))
    }
}

/// What the sections are made from.
struct Page<'a> {
    snapshot: &'a Snapshot,
    subject: Subject<'a>,
    /// The lake's tables, the subject's bursts as `pictured`, and `between_calls`.
    engine: Engine,
}

pub(super) fn run(lake: &Lake, options: &ReportOptions) -> Result<Pictured> {
    let output = Location::parse(&options.output, &lake.settings)?;
    lake.read(|snapshot| {
        snapshot.check_output(&output, options.force)?;
        let page = Page::new(snapshot, options.run.as_deref())?;
        if page.subject.is_merged {
            lake.check(snapshot.manifest.all_files())?
        } else {
            page.subject.check_files()?
        }
        let content = page.content(lake.settings.workers(SECTION_BYTES))?;
        output.write(html::render(&content)?)?;
        let staleness = snapshot.manifest.staleness().filter(|_| options.run.is_none());
        let warnings = staleness.into_iter().chain(Run::replays([page.subject.run])).collect();
        Ok(Pictured { output: output.to_string(), warnings })
    })
}

/// Gives a section's data. [`Error::Refused`] says why it has none, and the page shows that.
type Section = fn(&Page) -> Result<Value>;

/// The slowest come first.
const SECTIONS: [(&str, Section); 7] = [
    ("trust", trust::section),
    ("waits", behaviour::waits),
    ("timeline", timeline::section),
    ("correlation", correlation::section),
    ("regions", behaviour::regions),
    ("efficiency", behaviour::efficiency),
    ("traffic", behaviour::traffic),
];

impl<'a> Page<'a> {
    fn new(snapshot: &'a Snapshot, run: Option<&str>) -> Result<Self> {
        let manifest = &snapshot.manifest;
        let has_current_merge = manifest.merge.is_some() && manifest.staleness().is_none();
        let run = if run.is_some() || has_current_merge {
            run
        } else {
            let base =
                manifest.base().ok_or_else(|| Error::Refused("the lake has no traced run to picture".to_owned()))?;
            Some(base.name.as_str())
        };
        let subject = Subject::new(snapshot, run)?;
        let engine = Engine::over(snapshot)?.with_functions();
        engine.attach("pictured", &snapshot.lake, &subject.table)?;
        if !subject.is_merged {
            let as_merged = Query::new("SELECT *, 'measured' AS origin, 1.0 AS confidence FROM pictured");
            engine.define("pictured", engine.plan(&as_merged)?)?;
        }
        engine.define("between_calls", engine.plan(&module!("report/between_calls"))?)?;
        Ok(Self { snapshot, subject, engine })
    }

    /// The heading, and each section's data under its name.
    fn content(&self, workers: usize) -> Result<Value> {
        let mut content = self.heading();
        let bar = progress::bar("drawing", Some(SECTIONS.len() as u64));
        let sections = parallel_map(workers, &SECTIONS, |(_, section)| {
            let data = match section(self) {
                Err(Error::Refused(why)) => json!({"why": why}),
                other => other?,
            };
            bar.inc(1);
            Ok(data)
        })?;
        for ((name, _), data) in SECTIONS.into_iter().zip(sections) {
            content[name] = data;
        }
        Ok(content)
    }

    fn heading(&self) -> Value {
        let run = self.subject.run;
        let mut runs = self.snapshot.manifest.merged_runs();
        runs.retain(|other| self.subject.is_merged || other.name == run.name);
        let counters = self.subject.counters.iter().map(|counter| {
            let recorded: Vec<bool> = runs.iter().map(|run| run.counter(&counter.column).is_some()).collect();
            json!({"name": counter.name, "column": counter.column, "description": counter.description, "recorded": recorded})
        });
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "run": run.name,
            "is_merged": self.subject.is_merged,
            "runs": runs.iter().map(|run| &run.name).collect::<Vec<_>>(),
            "counters": counters.collect::<Vec<_>>(),
            "ranks": run.ranks,
            "rank_group": self.rank_group(),
            "bursts": run.rows(Table::Bursts),
            "duration_ns": run.duration_ns,
        })
    }

    fn rank_group(&self) -> i64 {
        self.subject.run.ranks.div_ceil(MAX_RANK_GROUPS).max(1) as i64
    }

    /// The aggregate for instructions per cycle, over the bursts that have both.
    fn ipc(&self) -> Option<String> {
        let find = |names: &[&'static str]| RunCounter::first_of(&self.subject.counters, names).map(quoted);
        let instructions = find(&INSTRUCTIONS)?;
        let cycles = find(&CYCLES)?;
        Some(ratio(&instructions, &cycles))
    }

    fn ipc_or_null(&self) -> String {
        self.ipc().unwrap_or("NULL::DOUBLE".to_owned())
    }
}

/// An object for each row.
fn objects(batch: &RecordBatch) -> Result<Vec<Value>> {
    let mut writer = RowWriter::new(Format::Json, batch.schema(), Vec::new())?;
    writer.write(batch)?;
    Ok(serde_json::from_slice(&writer.finish()?).map_err(std::io::Error::from)?)
}

/// The same, where no row is a reason to show nothing.
fn some_objects(batch: &RecordBatch, why_none: &str) -> Result<Vec<Value>> {
    if batch.num_rows() == 0 { Err(Error::Refused(why_none.to_owned())) } else { objects(batch) }
}

/// With four digits, which is more than a colour or a tooltip shows.
fn rounded(value: Option<f64>) -> Value {
    match value.and_then(|value| format!("{value:.3e}").parse::<f64>().ok()) {
        Some(whole) if whole.fract() == 0.0 && whole.abs() < MAX_WHOLE => json!(whole as i64),
        other => json!(other),
    }
}

//! One page of pictures, which opens offline. The queries in `sql/report/` bound what it holds, whatever the run's size.

mod absence;
mod behaviour;
mod correlation;
mod findings;
mod functions;
mod html;
mod loops;
mod path;
mod scatter;
mod timeline;
mod traffic;
mod trend;
mod trust;

use datafusion::arrow::array::RecordBatch;
use serde_json::{Value, json};

use self::absence::{Shown, nothing, or_why};
use crate::analysis::main_loop::Phases;
use crate::analysis::rates::Roles;
use crate::analysis::subject::Subject;
use crate::analysis::window::{self, Window, WindowOptions};
use crate::engine::{Engine, module, quoted, ratio};
use crate::lake::{Disputes, Run, Snapshot, Table};
use crate::output::{Format, RowWriter};
use crate::runtime::{parallel_map, progress};
use crate::{Result, Warning};

/// No picture has more rows or columns of ranks than this. Beyond it, neighbouring ranks are grouped.
const MAX_RANK_GROUPS: usize = 64;
/// A table of hot spots has so many rows.
const MAX_SPOTS: usize = 12;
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
    /// Report on only this run [default: the merged run, or the first run if there is no merge]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
    /// Overwrite the output if it exists
    #[arg(long)]
    pub force: bool,
    /// The part of the run.
    #[command(flatten)]
    pub window: WindowOptions,
}

/// What the sections are made from.
struct Page<'a> {
    snapshot: &'a Snapshot,
    subject: Subject<'a>,
    options: &'a WindowOptions,
    phases: Phases,
    window: Window,
    /// The lake's tables, the subject's bursts in the window as `windowed`, and `between_calls`.
    engine: Engine,
    /// Among the subject's counters.
    disputes: Disputes,
    warnings: Vec<Warning>,
}

/// The page as HTML, and the warnings that it shows.
pub(crate) fn draw(snapshot: &Snapshot, options: &ReportOptions) -> Result<(String, Vec<Warning>)> {
    let lake = &snapshot.lake;
    let of_loops = loops::chosen_run(&snapshot.manifest, options.run.as_deref());
    let has_only_loops = options.run.is_some() || snapshot.manifest.traced_runs().next().is_none();
    let (mut content, warnings) = match of_loops {
        Some(run) if has_only_loops => (loops::heading(run, &options.window)?, Vec::new()),
        _ => {
            let page = Page::new(snapshot, options)?;
            (page.content(lake.settings.workers(SECTION_BYTES))?, page.warnings)
        }
    };
    if let Some(run) = of_loops {
        content["loops"] = loops::section(lake, run)?;
    }
    Ok((html::render(&content)?, warnings))
}

type Section = fn(&Page) -> Shown<Value>;

/// The slowest come first.
const SECTIONS: [(&str, Section); 7] = [
    ("behaviour", behaviour::section),
    ("trust", trust::section),
    ("timeline", timeline::section),
    ("clusters", scatter::section),
    ("correlation", correlation::section),
    ("trend", trend::section),
    ("traffic", traffic::section),
];

impl<'a> Page<'a> {
    fn new(snapshot: &'a Snapshot, options: &'a ReportOptions) -> Result<Self> {
        let mut warnings = Vec::new();
        let subject = Subject::current(snapshot, options.run.as_deref(), &mut warnings)?;
        if subject.is_merged {
            snapshot.lake.check(snapshot.manifest.all_files())?
        } else {
            subject.check_files()?
        }
        let disputes = disputes_of(snapshot, &subject);
        warnings.extend(disputes.warning());
        warnings.extend(Run::replays([subject.run]));
        let phases = Phases::of(&snapshot.lake, subject.run, options.window.step.as_deref())?;
        let window = Window::among(&phases, subject.run, &options.window, &mut warnings)?;
        let engine = subject.session(snapshot)?;
        window::apply(&engine, "subject", &[(subject.run, &window)])?;
        engine.define("between_calls", engine.plan(&module!("report/between_calls"))?)?;
        Ok(Self { snapshot, subject, options: &options.window, phases, window, engine, disputes, warnings })
    }

    /// The heading, and each section's data under its name.
    fn content(&self, workers: usize) -> Result<Value> {
        let mut content = self.heading();
        let bar = progress::bar("drawing", Some(SECTIONS.len() as u64));
        let sections = parallel_map(workers, &SECTIONS, |(_, section)| {
            let data = or_why(section(self))?;
            bar.inc(1);
            Ok(data)
        })?;
        for ((name, _), data) in SECTIONS.into_iter().zip(sections) {
            content[name] = data;
        }
        content["findings"] = json!(findings::sentences(self, &content["behaviour"])?);
        Ok(content)
    }

    fn heading(&self) -> Value {
        let run = self.subject.run;
        let mut runs = self.snapshot.manifest.merged_runs();
        runs.retain(|other| self.subject.is_merged || other.name == run.name);
        let counters = self.subject.counters.iter().map(|counter| {
            let recorded: Vec<bool> = runs.iter().map(|run| run.counter(&counter.column).is_some()).collect();
            json!({
                "name": counter.name,
                "label": self.label(&counter.column),
                "column": counter.column,
                "description": counter.description,
                "recorded": recorded,
            })
        });
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "run": run.name,
            "is_merged": self.subject.is_merged,
            "labels": Vec::from_iter(self.snapshot.manifest.labels.iter().map(|(key, value)| format!("{key}: {value}"))),
            "runs": runs.iter().map(|run| &run.name).collect::<Vec<_>>(),
            "counters": counters.collect::<Vec<_>>(),
            "ipc_label": self.ipc_label(),
            "ranks": run.ranks,
            "rank_group": self.rank_group(),
            "bursts": run.rows(Table::Bursts),
            "duration_ns": run.duration_ns,
            "window": {"from_ns": self.window.from_ns, "to_ns": self.window.to_ns, "description": self.window.description},
            "warnings": self.warnings,
        })
    }

    fn rank_group(&self) -> i64 {
        self.subject.run.ranks.div_ceil(MAX_RANK_GROUPS).max(1) as i64
    }

    /// How the page names the counter of a column. `None` for a column that is no counter.
    fn label(&self, column: &str) -> Option<String> {
        let counter = self.subject.counters.iter().find(|counter| counter.column == column)?;
        Some(self.disputes.label(&counter.name, &[column]))
    }

    fn ipc_label(&self) -> String {
        let Roles { instructions, cycles, .. } = Roles::of(self.snapshot, &self.subject.counters);
        let columns: Vec<&str> = instructions.into_iter().chain(cycles).collect();
        self.disputes.label("IPC", &columns)
    }

    /// The aggregate for instructions per cycle, over the bursts that have both.
    fn ipc(&self) -> Option<String> {
        let Roles { instructions, cycles, .. } = Roles::of(self.snapshot, &self.subject.counters);
        Some(ratio(&quoted(instructions?), &quoted(cycles?)))
    }

    fn ipc_or_null(&self) -> String {
        self.ipc().unwrap_or("NULL::DOUBLE".to_owned())
    }
}

/// A run that took part in the merge is one of those that disagree, even when it is pictured alone.
fn disputes_of(snapshot: &Snapshot, subject: &Subject) -> Disputes {
    let took_part = snapshot.manifest.has_merged(subject.run);
    let is_shown = |column: &str| subject.counters.iter().any(|counter| counter.column == column);
    snapshot.manifest.disputes().only(|column| took_part && is_shown(column))
}

/// An object for each row.
fn objects(batch: &RecordBatch) -> Result<Vec<Value>> {
    let mut writer = RowWriter::new(Format::Json, batch.schema(), Vec::new())?;
    writer.write(batch)?;
    Ok(serde_json::from_slice(&writer.finish()?).map_err(std::io::Error::from)?)
}

/// The same, where no row is a reason to show nothing.
fn some_objects(batch: &RecordBatch, why_none: &str) -> Shown<Vec<Value>> {
    if batch.num_rows() == 0 { Err(nothing(why_none)) } else { Ok(objects(batch)?) }
}

/// With four digits, which is more than a colour or a tooltip shows.
fn rounded(value: Option<f64>) -> Value {
    match value.and_then(|value| format!("{value:.3e}").parse::<f64>().ok()) {
        Some(whole) if whole.fract() == 0.0 && whole.abs() < MAX_WHOLE => json!(whole as i64),
        other => json!(other),
    }
}

//! Finds the fewest runs that cover a list of counters, and writes the tracer's configuration for each.

mod choice;
mod render;
mod search;

use self::choice::{Choice, Request};
use crate::lake::{Lake, Snapshot};
use crate::output::Report;
use crate::store::Location;
use crate::{Result, Warning, WarningKind};

/// The counters that are wanted, and what the processor allows.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The counters to record
    #[arg(required = true, value_name = "COUNTER", value_delimiter = ',')]
    pub counters: Vec<String>,
    /// How many counters one run can record, its anchors included
    #[arg(long, value_name = "N")]
    pub slots: usize,
    /// The counters to record in every run, so that the merge can check its matches; or `none` [default: PAPI_TOT_INS,PAPI_TOT_CYC]
    #[arg(long, value_name = "COUNTER", value_delimiter = ',')]
    pub anchor: Vec<String>,
    /// Counters that must be in one run, as A,B; may be repeated
    #[arg(long, value_name = "GROUP")]
    pub together: Vec<String>,
    /// Counters of which no two can be in one run, as A,B; may be repeated
    #[arg(long, value_name = "GROUP")]
    pub apart: Vec<String>,
    /// A counter that takes several slots, as COUNTER=N; may be repeated
    #[arg(long, value_name = "COUNTER=N", value_delimiter = ',')]
    pub takes: Vec<String>,
    /// The tracer to write a configuration for
    #[arg(long, value_enum, default_value_t)]
    pub format: PlanFormat,
    /// Write a whole configuration file for each run into this folder
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<String>,
    /// Overwrite those files
    #[arg(long, requires = "output")]
    pub force: bool,
}

/// How a plan is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum PlanFormat {
    /// A <counters> element of extrae.xml for each run, with at most 8 counters
    #[default]
    Extrae,
    /// A SCOREP_METRIC_PAPI line for each run
    Scorep,
    /// The plan as JSON, for scripts
    Json,
}

/// The result of [`Lake::plan`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The counters of each run that is needed.
    pub runs: Vec<Vec<String>>,
    /// The wanted counters that the lake has.
    pub already_recorded: Vec<String>,
    /// The files that were written, one for each run.
    pub files: Vec<String>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    format: PlanFormat,
}

impl Plan {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let text = if self.files.is_empty() { render::text(self) } else { render::list_of_files(self) };
        Ok(Report::saying(text, &self.warnings))
    }
}

pub(super) fn run(lake: &Lake, options: &PlanOptions) -> Result<Plan> {
    let request = Request::new(options)?;
    let snapshot = lake.snapshot()?;
    let choice = request.choose(&snapshot.manifest.runs);
    let mut warnings: Vec<Warning> = WarningKind::Plan.each(&request.warnings).collect();
    if !choice.already_recorded.is_empty() {
        warnings.push(WarningKind::Plan.says(format!(
            "not planned, because {} has them: {}",
            lake.root,
            choice.already_recorded.join(", ")
        )));
    }
    if !choice.is_proven {
        warnings.push(WarningKind::Plan.says("the search was cut short, so fewer runs may be possible"));
    }
    let Choice { runs, already_recorded, .. } = choice;
    let mut plan = Plan { runs, already_recorded, files: Vec::new(), warnings, format: options.format };
    if let Some(folder) = &options.output {
        write_files(&snapshot, &Location::parse(folder, &lake.settings)?, options.force, &mut plan)?;
    }
    Ok(plan)
}

fn write_files(snapshot: &Snapshot, folder: &Location, force: bool, plan: &mut Plan) -> Result<()> {
    let file = |number: usize| folder.child(&render::file_name(plan.format, number));
    let files: Vec<Location> = (1..=plan.runs.len()).map(file).collect();
    snapshot.check_outputs(&files, force)?;
    let next = file(files.len() + 1);
    if next.head()?.is_some() {
        plan.warnings.push(WarningKind::Plan.says(format!("{next} is from an earlier plan, and no part of this one")));
    }
    for (index, file) in files.iter().enumerate() {
        file.write(render::whole_file(plan, index))?;
        plan.files.push(file.to_string());
    }
    Ok(())
}

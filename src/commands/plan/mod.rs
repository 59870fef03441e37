//! Finds the fewest runs that cover a list of counters, and writes the tracer's configuration for each.

mod choice;
mod render;
mod search;

use self::choice::Request;
use crate::Result;
use crate::lake::Lake;
use crate::output::Report;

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
    /// The counters to put in every run, or none [default: PAPI_TOT_INS,PAPI_TOT_CYC]
    #[arg(long, value_name = "COUNTER", value_delimiter = ',')]
    pub anchor: Vec<String>,
    /// Counters that must be in one run, as A,B; may be repeated
    #[arg(long, value_name = "GROUP")]
    pub together: Vec<String>,
    /// Counters of which no two can be in one run, as A,B; may be repeated
    #[arg(long, value_name = "GROUP")]
    pub apart: Vec<String>,
    /// Whose configuration to write
    #[arg(long, value_enum, default_value_t)]
    pub format: PlanFormat,
}

/// How a plan is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum PlanFormat {
    /// A <counters> element of extrae.xml for each run
    #[default]
    Extrae,
    /// A SCOREP_METRIC_PAPI line for each run
    Scorep,
    /// For programs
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
    /// What the user should know.
    pub warnings: Vec<String>,
    format: PlanFormat,
}

impl Plan {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        Ok(Report::saying(render::text(self), &self.warnings))
    }
}

pub(super) fn run(lake: &Lake, options: &PlanOptions) -> Result<Plan> {
    let request = Request::new(options)?;
    let choice = request.choose(&lake.snapshot()?.manifest.runs);
    let mut warnings = Vec::new();
    if !choice.already_recorded.is_empty() {
        warnings.push(format!("not planned, because {} has them: {}", lake.root, choice.already_recorded.join(", ")));
    }
    if !choice.is_proven {
        warnings.push("the search was cut short, so fewer runs may be possible".to_owned());
    }
    Ok(Plan { runs: choice.runs, already_recorded: choice.already_recorded, warnings, format: options.format })
}

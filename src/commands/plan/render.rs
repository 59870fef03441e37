//! Writes a plan as the tracer's configuration, or as JSON.

use serde_json::json;

use super::{Plan, PlanFormat};
use crate::runtime::shell_word;

pub(super) fn text(plan: &Plan) -> String {
    let configuration = match plan.format {
        PlanFormat::Json => {
            return format!("{:#}", json!({"runs": plan.runs, "already_recorded": plan.already_recorded}));
        }
        PlanFormat::Extrae => extrae,
        PlanFormat::Scorep => scorep,
    };
    if plan.runs.is_empty() {
        return "No run is needed.".to_owned();
    }
    let paragraph = |index: usize| configuration(&title(plan, index), &plan.runs[index].join(","));
    (0..plan.runs.len()).map(paragraph).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn list_of_files(plan: &Plan) -> String {
    let line = |(file, counters): (&String, &Vec<String>)| format!("Wrote {file}: {}", counters.join(", "));
    plan.files.iter().zip(&plan.runs).map(line).collect::<Vec<_>>().join("\n")
}

/// Runs are numbered from 1.
pub(super) fn file_name(format: PlanFormat, number: usize) -> String {
    let ending = match format {
        PlanFormat::Extrae => "xml",
        PlanFormat::Scorep => "sh",
        PlanFormat::Json => "json",
    };
    format!("run{number}.{ending}")
}

/// All that the tracer needs for one run. Extrae's callers give the sites.
pub(super) fn whole_file(plan: &Plan, index: usize) -> String {
    let title = title(plan, index);
    let counters = plan.runs[index].join(",");
    let number = index + 1;
    match plan.format {
        PlanFormat::Extrae => format!(
            r#"<?xml version="1.0"?>
<trace enabled="yes" home="$EXTRAE_HOME$" initial-mode="detail" type="paraver">
  <mpi enabled="yes">
    <counters enabled="yes" />
    <comm-calls enabled="yes" />
  </mpi>
  <openmp enabled="yes">
    <counters enabled="yes" />
  </openmp>
  <callers enabled="yes">
    <mpi enabled="yes">1-3</mpi>
  </callers>
{}
</trace>
"#,
            textwrap::indent(&extrae(&title, &counters), "  ")
        ),
        PlanFormat::Scorep => format!(
            "{}\nexport SCOREP_ENABLE_TRACING=true\nexport SCOREP_ENABLE_PROFILING=false\n\
             export SCOREP_EXPERIMENT_DIRECTORY=run{number}\n",
            scorep(&title, &counters)
        ),
        PlanFormat::Json => format!("{:#}\n", json!(plan.runs[index])),
    }
}

fn title(plan: &Plan, index: usize) -> String {
    format!("run {} of {}", index + 1, plan.runs.len())
}

fn extrae(title: &str, counters: &str) -> String {
    let counters = counters.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!(
        r#"<!-- {title} -->
<counters enabled="yes">
  <cpu enabled="yes" starting-set-distribution="1">
    <set enabled="yes" domain="all">{counters}</set>
  </cpu>
</counters>"#
    )
}

fn scorep(title: &str, counters: &str) -> String {
    format!("# {title}\nexport SCOREP_METRIC_PAPI={}", shell_word(counters))
}

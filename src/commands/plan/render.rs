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
    let mut paragraphs = Vec::new();
    for (index, counters) in plan.runs.iter().enumerate() {
        let title = format!("run {} of {}", index + 1, plan.runs.len());
        paragraphs.push(configuration(&title, &counters.join(",")));
    }
    paragraphs.join("\n\n")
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

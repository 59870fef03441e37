//! What `merge` prints.

use super::candidate::Origin;
use super::tally::RunTally;
use crate::Result;
use crate::lake::{Lake, Merge, Run, Table};
use crate::output::{Cell, Report, shell_word};

/// `runs` begins with the base.
pub(super) fn summary(lake: &Lake, merge: &Merge, mut runs: Vec<(&Run, &RunTally)>) -> Result<Report> {
    let (mut report, base) = (Report::default(), runs[0].0);
    runs[1..].sort_by_key(|(run, _)| &run.name);
    let (bursts, counters) = (base.rows(Table::Bursts), merge.counters().count());
    let plural = if runs.len() == 1 { "" } else { "s" };
    let left_out =
        if merge.excluded.is_empty() { String::new() } else { format!(" Left out: {}.", merge.excluded.join(", ")) };
    report.text(format!(
        "Merged {} run{plural} into {bursts} bursts with {counters} counters. The base is {}.{left_out}",
        runs.len(),
        base.name
    ));
    let rows = runs.iter().map(|(run, tally)| {
        let share = |amounts: &[f64], origin: Origin| Cell::percent(amounts[origin as usize], amounts.iter().sum());
        let matched =
            |amounts| if run.name == base.name { Cell::Float(100.0) } else { share(amounts, Origin::Matched) };
        let counters: Vec<&str> = run.counters.iter().map(|counter| counter.column.as_str()).collect();
        let anchor = merge.anchors.get(&run.name).map_or("", String::as_str);
        vec![
            run.name.as_str().into(),
            counters.join(" ").into(),
            anchor.into(),
            matched(&tally.bursts),
            matched(&tally.useful_ns),
            share(&tally.useful_ns, Origin::Estimated),
        ]
    });
    report.rows(&["run", "counters", "anchor", "bursts_matched_%", "time_matched_%", "time_estimated_%"], rows)?;
    report.text(merge.verdict().lines().join("\n"));
    let place = shell_word(&lake.root.to_string());
    let has_pairs = runs.len() > 1 && counters > 0;
    let validate = if has_pairs { format!("  burstlake validate --lake {place}\n") } else { String::new() };
    report.text(format!(
        "Next:\n{validate}  burstlake report --lake {place} -o report.html\n  \
         burstlake sql --lake {place} 'SELECT * FROM merged LIMIT 10'"
    ));
    Ok(report)
}

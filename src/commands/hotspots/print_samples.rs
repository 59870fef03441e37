//! What `hotspots` and `record` print of samples.

use datafusion::arrow::array::{ArrayRef, RecordBatch};

use super::print::{NOTABLE_REST, Shown, add_times, known, not_known, numbers, percentages, significant};
use super::{Grouping, Hotspots};
use crate::Result;
use crate::analysis::hotspots::{Basis, MIN_SAMPLES, TOO_FEW, places, total_of};
use crate::analysis::rates::USEFUL_NS;
use crate::columnar::{BatchExt, longs, percent, texts};
use crate::output::Report;
use crate::runtime::{counted, short_name};

const TOP_FUNCTIONS: usize = 5;
const NO_SAMPLES: &str =
    "No sample lies in a burst here. Widen the window, or if the run has none, `record` it with --trace.";
const NO_LOOPS: &str = "No sample lies in an innermost loop. Only `record` finds loops, and only in x86-64 code.";
const NO_LINES: &str = "Code without a line is summed by its function. Compile it with -g.";

/// The function, where it is, and its share of the time.
fn named(rows: &RecordBatch, place_heading: &str) -> Result<Shown> {
    let names: Vec<String> = rows.texts("function")?.iter().flatten().map(|name| short_name(name)).collect();
    let places = places(rows)?;
    let mut columns = vec![("function", texts(&names, |name| Some(name)))];
    if places.iter().any(Option::is_some) {
        columns.push((place_heading, texts(&places, |place| Some(place.as_deref().unwrap_or_default()))));
    }
    columns.push(("time_%", percentages(rows.floats("time_share")?)));
    columns.push(("±", percentages(rows.floats("time_share_error")?)));
    Ok(columns.into_iter().map(|(name, column)| (name.to_owned(), column)).collect())
}

/// `functions` are those of a run, with their times.
pub(crate) fn add_top_functions((functions, basis): &(RecordBatch, Basis), report: &mut Report) -> Result<()> {
    let samples = basis.samples;
    if samples < MIN_SAMPLES {
        return Ok(());
    }
    let first = functions.slice(0, functions.num_rows().min(TOP_FUNCTIONS));
    report.text(format!(
        "The top functions, from {samples} samples taken between calls. `hotspots --by function` says more."
    ));
    report.table(RecordBatch::try_from_iter(named(&first, "hottest_line")?)?);
    report.lines(basis.gap().as_slice());
    Ok(())
}

impl Hotspots {
    pub(super) fn add_samples(&self, basis: &Basis, report: &mut Report) -> Result<()> {
        let shown = self.shown();
        if shown.num_rows() == 0 {
            report.text(if basis.samples == 0 { NO_SAMPLES } else { NO_LOOPS });
            return Ok(());
        }
        let first = numbers(&shown);
        let mut times = vec![first.clone()];
        times.extend(named(&shown, if self.by == Grouping::Function { "hottest_line" } else { "place" })?);
        times.push(("exclusive_ns".to_owned(), shown.get("exclusive_ns")?.clone()));
        let balances = shown.floats("balance")?;
        times.push(("balance".to_owned(), significant(&balances)));
        let of_threads = known(&shown, "thread_balance")?.filter(|of_threads| *of_threads != balances);
        times.extend(of_threads.map(|own| ("thread_balance".to_owned(), significant(&own))));
        times.push(("critical_path_%".to_owned(), percentages(shown.floats("critical_path_share")?)));
        add_times(times, report)?;
        report.lines(&self.footer_of_samples(basis)?);
        if self.by == Grouping::Loop {
            report.lines(&descriptions(&shown)?);
        }
        if self.divisor == USEFUL_NS {
            self.add_totals(&first, report)?;
        } else {
            self.add_rates(&first, report)?;
        }
        self.add_figures(&first, report)?;
        let has_too_few = shown.texts(TOO_FEW)?.iter().any(Option::is_some);
        let too_few =
            format!("NULL can mean too few samples. In `--format csv`, the column `{TOO_FEW}` says for which values.");
        report.lines(&Vec::from_iter(has_too_few.then_some(too_few).into_iter().chain(basis.lack())));
        Ok(())
    }

    fn add_totals(&self, first: &(String, ArrayRef), report: &mut Report) -> Result<()> {
        let mut totals = vec![first.clone()];
        let mut unknown = Vec::new();
        for counter in &self.counters {
            let Some(values) = known(&self.shown(), &total_of(counter))? else {
                unknown.push(counter.as_str());
                continue;
            };
            let values = Vec::from_iter(&values);
            let heading = self.disputes.heading(&total_of(counter), counter);
            totals.push((heading, longs(&values, |value| value.map(|value| value.round() as i64))));
        }
        if totals.len() > 1 {
            report.text("The counters:");
            report.table(RecordBatch::try_from_iter(totals)?);
        }
        report.lines(not_known(&unknown).as_slice());
        Ok(())
    }

    fn footer_of_samples(&self, basis: &Basis) -> Result<Vec<String>> {
        let shown = self.shown();
        let samples = counted(basis.samples as usize, "sample");
        let mut lines =
            vec![format!("Estimated from {samples} taken between calls. ± is the 95% confidence interval of time_%.")];
        lines.extend(basis.gap());
        let is_rough = |samples: Option<i64>| (samples.unwrap_or(0) as u64) < MIN_SAMPLES;
        if let Some(row) = shown.integers("samples")?.iter().position(is_rough) {
            lines.push(format!(
                "From row {} on there are under {MIN_SAMPLES} samples, so the times are rough.",
                row + 1
            ));
        }
        if self.by == Grouping::Line && shown.get("line")?.null_count() > 0 {
            lines.push(NO_LINES.to_owned());
        }
        let rest = 1.0 - self.rows.floats("time_share")?.iter().flatten().sum::<f64>();
        lines.extend(
            (rest >= NOTABLE_REST).then(|| format!("{}% of the time lies in no innermost loop.", percent(rest))),
        );
        lines.extend(self.left_out()?);
        Ok(lines)
    }
}

fn descriptions(loops: &RecordBatch) -> Result<Vec<String>> {
    let mut lines = vec!["Read from the machine code, per iteration:".to_owned()];
    let verdicts = loops.texts("verdict")?.into_iter().zip(loops.texts("reason")?);
    for (number, (description, (verdict, reason))) in (1..).zip(loops.texts("description")?.into_iter().zip(verdicts)) {
        let measured =
            verdict.zip(reason).map(|(verdict, reason)| format!(" Measured by `bottlenecks`: {verdict}; {reason}."));
        lines.push(format!("{number}: {}.{}", description.unwrap_or_default(), measured.unwrap_or_default()));
    }
    Ok(lines)
}

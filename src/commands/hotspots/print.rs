//! What `hotspots` prints.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Float64Array, Int64Array, RecordBatch};

use super::{Grouping, Hotspots};
use crate::Result;
use crate::analysis::figures::FIGURES;
use crate::analysis::hotspots::{LITTLE_ON_CPU, ON_CPU_SHARE, TOP_FUNCTIONS};
use crate::analysis::rates::{IPC, USEFUL_NS};
use crate::columnar::{BatchExt, percent};
use crate::output::Report;

pub(super) const MAX_SHOWN: usize = 15;
/// The footer accounts for what a column of shares lacks, from this much on.
pub(super) const NOTABLE_REST: f64 = 0.01;
/// A rate is printed with so many.
const DIGITS: usize = 3;
const LEGEND: [(&str, &str); 5] = [
    ("balance", "the mean time of a rank / the maximum; 1 is perfect"),
    ("thread_balance", "the same for threads"),
    ("estimated_%", "the share of the row's time whose counters include estimates"),
    ("missing_%", "the share of the row's time that lacks a counter's value"),
    ("on_cpu_%", "the share of the row's time that the cycles or the CPU time account for"),
];

pub(super) type Shown = Vec<(String, ArrayRef)>;

impl Hotspots {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        report.data = Some(self.rows.clone());
        report.lines(self.window.as_slice());
        if let Some(basis) = &self.basis {
            self.add_samples(basis, &mut report)?;
            return Ok(report);
        }
        if let Some(nothing) = self.nothing() {
            report.text(nothing);
            return Ok(report);
        }
        let shown = self.shown();
        let (key, names) = shown.named_columns().swap_remove(0);
        // A long name is printed once, and then goes by its number.
        let has_long_names = matches!(self.by, Grouping::Site | Grouping::Function);
        let named = (key.to_owned(), names);
        let first = if has_long_names { numbers(&shown) } else { named.clone() };
        let mut times = vec![first.clone()];
        times.extend(shown.column_by_name(TOP_FUNCTIONS).map(|names| (TOP_FUNCTIONS.to_owned(), names.clone())));
        times.extend(has_long_names.then_some(named));
        times.extend(self.times(&shown)?);
        add_times(times, &mut report)?;
        report.lines(&self.footer()?);
        self.add_rates(&first, &mut report)?;
        self.add_figures(&first, &mut report)?;
        Ok(report)
    }

    pub(super) fn shown(&self) -> RecordBatch {
        self.rows.slice(0, self.rows.num_rows().min(MAX_SHOWN))
    }

    /// `first` is the column by which the rows are known.
    pub(super) fn add_rates(&self, first: &(String, ArrayRef), report: &mut Report) -> Result<()> {
        let shown = self.shown();
        let mut counters = vec![first.clone()];
        counters.extend(known(&shown, IPC)?.map(|values| (self.disputes.heading(IPC, IPC), significant(&values))));
        let mut unknown = Vec::new();
        for (rate, counter) in &self.rates {
            let Some(values) = known(&shown, rate)? else {
                unknown.push(counter.as_str());
                continue;
            };
            // Under the counter's name, a rate of nanoseconds would be printed as a time.
            let heading = if counter.ends_with("_ns") { rate } else { counter };
            counters.push((self.disputes.heading(rate, heading), significant(&values)));
        }
        if counters.len() > 1 {
            let divisor = if self.divisor == USEFUL_NS { "ns of useful time" } else { &self.divisor };
            report.text(format!("The counters, for every 1,000 {divisor}:"));
            report.table(RecordBatch::try_from_iter(counters)?);
        }
        report.lines(not_known(&unknown).as_slice());
        Ok(())
    }

    pub(super) fn add_figures(&self, first: &(String, ArrayRef), report: &mut Report) -> Result<()> {
        let mut figures = vec![first.clone()];
        for name in FIGURES.map(|figure| figure.name) {
            figures
                .extend(known(&self.shown(), name)?.map(|own| (self.disputes.heading(name, name), significant(&own))));
        }
        if figures.len() > 1 {
            report.text("Derived metrics:");
            report.table(RecordBatch::try_from_iter(figures)?);
        }
        Ok(())
    }

    fn nothing(&self) -> Option<&'static str> {
        let has_named_row = self.rows.column(0).null_count() < self.rows.num_rows();
        (!has_named_row).then_some(match self.by {
            Grouping::Function => {
                "The trace records no function here, and has no samples. `--by site` names code by the calls around it."
            }
            _ if self.rows.num_rows() == 0 => "There is no burst in this run or window, so there is no hot spot.",
            Grouping::Cluster => "No bursts are alike enough to form a cluster.",
            _ => "The trace does not say on which nodes its threads ran.",
        })
    }

    fn times(&self, shown: &RecordBatch) -> Result<Shown> {
        let times: &[&str] =
            if self.by == Grouping::Function { &["exclusive_ns", "inclusive_ns"] } else { &[USEFUL_NS] };
        let mut columns = vec![("time_%", percentages(shown.floats("time_share")?))];
        for &name in times {
            columns.push((name, shown.get(name)?.clone()));
        }
        if self.by != Grouping::Rank {
            columns.push(("balance", significant(&shown.floats("balance")?)));
        }
        columns.push(("critical_path_%", percentages(shown.floats("critical_path_share")?)));
        for (name, share) in [("estimated_%", "estimated_share"), ("missing_%", "missing_share")] {
            let shares = known(shown, share)?.filter(|shares| shares.iter().flatten().any(|share| share > 0.0));
            columns.extend(shares.map(|shares| (name, percentages(shares))));
        }
        let mut columns: Vec<_> = columns.into_iter().map(|(name, column)| (name.to_owned(), column)).collect();
        if let Some(shares) = known(shown, ON_CPU_SHARE)? {
            columns.push((self.disputes.heading(ON_CPU_SHARE, "on_cpu_%"), percentages(shares)));
        }
        Ok(columns)
    }

    /// Says which of the rows that matter spend little of their time on a processor.
    fn off_cpu(&self) -> Result<Option<String>> {
        let time_shares = self.rows.floats("time_share")?;
        let keys = self.rows.texts(self.rows.schema_ref().field(0).name())?;
        let mut rows = Vec::new();
        for (row, share) in self.rows.floats(ON_CPU_SHARE)?.iter().enumerate().take(MAX_SHOWN) {
            let matters = time_shares.value(row) >= NOTABLE_REST;
            let Some(share) = share.filter(|&share| matters && share < LITTLE_ON_CPU) else { continue };
            let name = match self.by {
                Grouping::Site | Grouping::Function => format!("row {}", row + 1),
                _ => format!("{} {}", self.rows.schema_ref().field(0).name(), keys[row].as_deref().unwrap_or("NULL")),
            };
            rows.push(format!("{:.0}% of {name}", 100.0 * share));
        }
        Ok((!rows.is_empty()).then(|| {
            format!(
                "Cycles or CPU time account for only {}. \
                 In the rest a thread slept, waited for a core, or ran the kernel or the tracer.",
                rows.join(", ")
            )
        }))
    }

    fn footer(&self) -> Result<Vec<String>> {
        let mut lines = Vec::from_iter(self.off_cpu()?);
        if self.by == Grouping::Cluster && self.rows.column(0).null_count() > 0 {
            lines.push("The cluster NULL holds the bursts that are like no others, or too short to matter.".to_owned());
        }
        let rest_of = |share: &str| -> Result<Option<f64>> {
            let shares = known(&self.rows, share)?;
            Ok(shares.map(|shares| 1.0 - shares.iter().flatten().sum::<f64>()).filter(|&rest| rest >= NOTABLE_REST))
        };
        let elsewhere = if self.by == Grouping::Function {
            "in calls or in no function"
        } else {
            "in calls, or before a thread begins"
        };
        lines.extend(
            rest_of("time_share")?.map(|rest| format!("{}% of the useful time lies in no function.", percent(rest))),
        );
        lines.extend(
            rest_of("critical_path_share")?
                .map(|rest| format!("{}% of the critical path lies {elsewhere}.", percent(rest))),
        );
        lines.extend(self.left_out()?);
        Ok(lines)
    }

    pub(super) fn left_out(&self) -> Result<Option<String>> {
        let count = self.rows.num_rows().saturating_sub(MAX_SHOWN);
        let share: f64 = self.rows.floats("time_share")?.iter().skip(MAX_SHOWN).flatten().sum();
        Ok((count > 0).then(|| {
            format!("Not shown: {count} more, with {}% of the time. `--format csv` prints all rows.", percent(share))
        }))
    }
}

/// The first table, and what its columns mean.
pub(super) fn add_times(times: Shown, report: &mut Report) -> Result<()> {
    let table = RecordBatch::try_from_iter(times)?;
    report.table(table.clone());
    report.legend(&LEGEND, |name| table.column_by_name(name).is_some());
    Ok(())
}

pub(super) fn numbers(rows: &RecordBatch) -> (String, ArrayRef) {
    ("#".to_owned(), Arc::new(Int64Array::from_iter_values(1..=rows.num_rows() as i64)))
}

pub(super) fn percentages(shares: Float64Array) -> ArrayRef {
    let shown = |share: f64| (share * 1000.0).round() / 10.0;
    Arc::new(shares.iter().map(|share| share.map(shown)).collect::<Float64Array>())
}

/// A column, if the rows have it and it has a value.
pub(super) fn known(rows: &RecordBatch, name: &str) -> Result<Option<Float64Array>> {
    let values = rows.column_by_name(name).map(|_| rows.floats(name)).transpose()?;
    Ok(values.filter(|values| values.null_count() < values.len()))
}

/// What is printed in place of the columns of counters that are NULL throughout.
pub(super) fn not_known(counters: &[&str]) -> Option<String> {
    (!counters.is_empty()).then(|| format!("Unknown in all of these rows: {}.", counters.join(", ")))
}

pub(super) fn significant(values: &Float64Array) -> ArrayRef {
    let rounded = |value: f64| format!("{value:.*e}", DIGITS - 1).parse().ok();
    Arc::new(values.iter().map(|value| value.and_then(rounded)).collect::<Float64Array>())
}

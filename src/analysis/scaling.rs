//! Chooses the run that each run's scaling is measured against: the smallest of the same program.

use datafusion::arrow::array::RecordBatch;

use super::efficiency::Scaling;
use super::programs::Program;
use crate::columnar::{flags, texts};
use crate::{Result, Warning, WarningKind};

/// A run that has times of its own. A replay was made to keep the pace of another.
pub(super) struct Contender {
    /// Among all that are compared.
    pub name: String,
    pub threads: i32,
    /// Those in its window.
    pub iterations: Option<usize>,
    pub is_truncated: bool,
    pub program: Program,
    /// Its lake, if that has a label which names the program.
    pub labelled_lake: Option<String>,
}

impl Contender {
    fn is_same_program(&self, other: &Self) -> bool {
        match self.labelled_lake.as_ref().zip(other.labelled_lake.as_ref()) {
            Some((own, theirs)) if own != theirs => self.program.may_be_same(&other.program),
            _ => self.program.is_same(&other.program),
        }
    }
}

/// The table `pairs` of `efficiency.sql`. Warnings say which runs have no scaling, and why.
pub(super) fn pairs(mut runs: Vec<Contender>, scaling: Scaling, warnings: &mut Vec<Warning>) -> Result<RecordBatch> {
    runs.sort_by(|one, other| (one.threads, &one.name).cmp(&(other.threads, &other.name)));
    let mut smallest: Vec<usize> = Vec::new();
    for (place, run) in runs.iter().enumerate() {
        let same = (0..place).find(|&other| runs[other].is_same_program(run));
        smallest.push(same.map_or(place, |other| smallest[other]));
    }

    let mut rows = Vec::new();
    let mut strangers = Vec::new();
    for (place, &reference) in smallest.iter().enumerate() {
        let (own, reference_run) = (&runs[place], &runs[reference]);
        if place > 0 && reference == place {
            strangers.push(own.name.as_str());
        }
        let is_alone = place > 0 && smallest.iter().filter(|&&other| other == reference).count() == 1;
        if is_alone {
            continue;
        }
        let difference = other_work(own, reference_run).filter(|_| place != reference && scaling != Scaling::Unknown);
        rows.push((own, reference_run, scaling != Scaling::Unknown && difference.is_none()));
        warnings.extend(WarningKind::Analysis.each(difference.map(|reason| {
            let (own, other) = (&own.name, &reference_run.name);
            format!("the totals of {own} and {other} are not compared: {reason}; --iterations can choose the same work")
        })));
    }
    if !strangers.is_empty() {
        warnings.push(WarningKind::Analysis.says(format!(
            "there is no scaling against {} for {}: its calls and call sites suggest a different program, or do not show \
             that it is the same",
            runs[0].name,
            strangers.join(", ")
        )));
    }
    Ok(RecordBatch::try_from_iter([
        ("run", texts(&rows, |(run, ..)| Some(&run.name))),
        ("scaled_against", texts(&rows, |(_, reference, _)| Some(&reference.name))),
        ("is_same_work", flags(&rows, |(.., is_same_work)| *is_same_work)),
    ])?)
}

/// Why the windows of two runs of one program hold different work, if they do.
fn other_work(one: &Contender, other: &Contender) -> Option<&'static str> {
    if one.iterations != other.iterations {
        return Some("the windows hold different numbers of iterations");
    }
    ((one.is_truncated || other.is_truncated) && one.iterations.is_none()).then_some("a trace is truncated")
}

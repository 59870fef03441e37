//! Chooses the run that each run's scaling is measured against: the smallest of the same program.

use datafusion::arrow::array::RecordBatch;

use super::efficiency::{Measured, Scaling};
use super::programs::Program;
use crate::columnar::{flags, texts};
use crate::engine::Engine;
use crate::lake::Run;
use crate::{Result, Warning, WarningKind};

/// The table `pairs` of `efficiency.sql`. Warnings say which runs have no scaling, and why. `engine` has the runs' tables.
pub(super) fn pairs(
    engine: &Engine,
    runs: &[&Measured],
    scaling: Scaling,
    warnings: &mut Vec<Warning>,
) -> Result<RecordBatch> {
    // A replay was made to keep the pace of another run, so its times are not the program's own.
    let mut runs: Vec<&Measured> = runs.iter().copied().filter(|each| each.run.replay_of.is_none()).collect();
    runs.sort_by_key(|each| (each.run.cpu_threads(), &each.run.name));
    let programs = Program::of_each(engine, &runs.iter().map(|each| each.run).collect::<Vec<&Run>>())?;
    let mut smallest: Vec<usize> = Vec::new();
    for (place, program) in programs.iter().enumerate() {
        let same = (0..place).find(|&other| programs[other].is_same(program));
        smallest.push(same.map_or(place, |other| smallest[other]));
    }

    let mut rows = Vec::new();
    let mut strangers = Vec::new();
    for (place, &reference) in smallest.iter().enumerate() {
        let (own, reference_run) = (runs[place], runs[reference]);
        if place > 0 && reference == place {
            strangers.push(own.run.name.as_str());
        }
        let is_alone = place > 0 && smallest.iter().filter(|&&other| other == reference).count() == 1;
        if is_alone {
            continue;
        }
        let difference = other_work(own, reference_run).filter(|_| place != reference && scaling != Scaling::Unknown);
        rows.push((own.run, reference_run.run, scaling != Scaling::Unknown && difference.is_none()));
        warnings.extend(WarningKind::Analysis.each(difference.map(|reason| {
            let (own, other) = (&own.run.name, &reference_run.run.name);
            format!("the totals of {own} and {other} are not compared: {reason}; --iterations can choose the same work")
        })));
    }
    if !strangers.is_empty() {
        warnings.push(WarningKind::Analysis.says(format!(
            "there is no scaling against {} for {}: by its calls and sites it is a different program, or nothing shows \
             that it is the same",
            runs[0].run.name,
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
fn other_work(one: &Measured, other: &Measured) -> Option<&'static str> {
    if one.window.iterations != other.window.iterations {
        return Some("the windows hold different numbers of iterations");
    }
    let is_truncated = one.run.is_truncated || other.run.is_truncated;
    (is_truncated && one.window.iterations.is_none()).then_some("a trace is truncated")
}

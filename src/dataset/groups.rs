//! Says which lakes must stay together. Two lakes of one program on both sides of a split would flatter a model.

use std::collections::BTreeSet;

use crate::engine::listed;
use crate::lake::Snapshot;
use crate::lake::labels::{PROGRAM, key_of};
use crate::runtime::unknown_name;
use crate::{Error, Result, Warning, WarningKind};

/// In place of a label: every lake is a group of its own.
const BY_LAKE: &str = "lake";

pub(super) struct Groups {
    /// The label that tells them apart. `None` if every lake is on its own.
    pub label: Option<String>,
    /// That of each lake: its label's value, or else its path.
    pub names: Vec<String>,
    /// The place of the first test lake. They come last.
    pub first_tested: usize,
    pub warnings: Vec<Warning>,
}

fn path(lake: &Snapshot) -> String {
    lake.lake.root.to_string()
}

impl Groups {
    /// Gives the lakes in their new order. A lake of the same group as a test lake becomes one too.
    pub fn of(learnt: Vec<Snapshot>, tested: Vec<Snapshot>, asked: Option<&str>) -> Result<(Vec<Snapshot>, Self)> {
        let mut warnings = Vec::new();
        let label = telling_label(&Vec::from_iter(learnt.iter().chain(&tested)), asked, &mut warnings)?;
        let name_of = |lake: &Snapshot| {
            label.as_ref().and_then(|label| lake.manifest.label(label)).map_or_else(|| path(lake), str::to_owned)
        };
        let of_tested: BTreeSet<String> = tested.iter().map(name_of).collect();
        let (siblings, mut lakes): (Vec<_>, Vec<_>) =
            learnt.into_iter().partition(|lake| of_tested.contains(&name_of(lake)));
        if let Some(label) = label.as_ref().filter(|_| !siblings.is_empty()) {
            let reason = format!("with the {label} of a test lake; --group-by {BY_LAKE} keeps them apart");
            if lakes.is_empty() {
                return Err(Error::Usage(format!("no lake is left to train on, because all are {reason}")));
            }
            warnings.push(format!("these are test lakes too: {}. They are {reason}", listed(&siblings, path)));
        }
        let first_tested = lakes.len();
        lakes.extend(tested.into_iter().chain(siblings));
        let names = lakes.iter().map(name_of).collect();
        Ok((lakes, Self { label, names, first_tested, warnings: WarningKind::TrainingSet.each(warnings).collect() }))
    }
}

/// The label, if it makes two groups or more.
fn telling_label(lakes: &[&Snapshot], asked: Option<&str>, warnings: &mut Vec<String>) -> Result<Option<String>> {
    let label = asked.map_or(PROGRAM.to_owned(), key_of);
    let (labelled, others): (Vec<&Snapshot>, Vec<_>) =
        lakes.iter().partition(|lake| lake.manifest.label(&label).is_some());
    if labelled.is_empty() {
        if asked.is_none() || label == BY_LAKE {
            return Ok(None);
        }
        let known: BTreeSet<&str> =
            lakes.iter().flat_map(|lake| lake.manifest.labels.keys()).map(String::as_str).collect();
        return Err(unknown_name("label", &label, known.into_iter().chain([BY_LAKE])));
    }
    if !others.is_empty() {
        warnings.push(format!(
            "without the label {label}, each of these is a group of its own: {}",
            listed(&others, |lake| path(lake))
        ));
        return Ok(Some(label));
    }
    let values: BTreeSet<_> = labelled.iter().map(|lake| lake.manifest.label(&label)).collect();
    if values.len() == 1 && lakes.len() > 1 {
        warnings
            .push(format!("all lakes have the same {label}, so a test score says nothing about a different {label}"));
    }
    Ok((values.len() > 1).then_some(label))
}

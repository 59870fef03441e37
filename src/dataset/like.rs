//! Reads the card of an earlier training set, to give other lakes its features. Cards of every release are read.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::features::{Feature, IS_INPUT, SIZE, Selection, feature_suffix};
use super::{CARD, DatasetOptions, Row, Split};
use crate::analysis::rates::{IPC, Roles};
use crate::analysis::window::WindowOptions;
use crate::engine::listed;
use crate::lake::{RunCounter, Snapshot, Table};
use crate::model::counters::{CYCLES, INSTRUCTIONS};
use crate::runtime::{Settings, shell_word};
use crate::store::Location;
use crate::{Error, Result};

const MAX_CARD_BYTES: u64 = 256 << 20;

pub(super) struct Like {
    pub file: Location,
    card: Card,
}

#[derive(Deserialize)]
struct Card {
    options: Options,
    features: Vec<String>,
    left_out: Vec<LeftOut>,
    /// By column. The first release wrote none.
    #[serde(default)]
    counters: BTreeMap<String, Counter>,
}

#[derive(Deserialize)]
struct Options {
    target: String,
    per: Option<String>,
    min_duration_ns: u64,
    min_confidence: f64,
    no_estimated: bool,
    #[serde(rename = "where")]
    condition: Option<String>,
    #[serde(default)]
    consensus: bool,
    #[serde(default)]
    keep_missing: bool,
    #[serde(default)]
    rows: Row,
    #[serde(default)]
    window: Window,
}

#[derive(Default, Deserialize)]
struct Window {
    from_ns: Option<u64>,
    to_ns: Option<u64>,
    iterations: Option<(u64, Option<u64>)>,
    steady: bool,
    step: Option<String>,
}

#[derive(Deserialize)]
struct LeftOut {
    name: String,
    reason: String,
}

#[derive(Deserialize)]
struct Counter {
    name: String,
    scale: Option<f64>,
}

impl Like {
    pub fn read(card: &str, settings: &Settings) -> Result<Self> {
        let given = Location::parse(card, settings)?;
        let file = if given.head()?.is_some() || given.extension() == "json" { given } else { given.child(CARD) };
        let bytes = file.read(MAX_CARD_BYTES)?.ok_or_else(|| Error::file(&file, "no such file"))?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let card = serde_json::from_slice(text)
            .map_err(|cause| Error::file(&file, format!("this is not the card.json of a training set: {cause}")))?;
        Ok(Self { file, card })
    }

    /// The user's options, with the card's for those that were not given.
    pub fn complete(&self, given: &DatasetOptions) -> Result<DatasetOptions> {
        let own = &self.card.options;
        self.require_agreement(given)?;
        let Window { from_ns, to_ns, iterations, steady, ref step } = own.window;
        let iterations = iterations.map(|(first, last)| first..=last.unwrap_or(u64::MAX));
        let step = given.window.step.clone().or(step.clone());
        let window = WindowOptions { from_ns, to_ns, iterations, steady, step };
        Ok(DatasetOptions {
            target: own.target.clone(),
            consensus: given.consensus || own.consensus,
            keep_missing: given.keep_missing || own.keep_missing,
            rows: given.rows.or(Some(own.rows)),
            min_duration_ns: given.min_duration_ns.or(Some(own.min_duration_ns)),
            min_confidence: if given.min_confidence == 0.0 { own.min_confidence } else { given.min_confidence },
            no_estimated: given.no_estimated || own.no_estimated,
            condition: given.condition.clone().or(own.condition.clone()),
            split: given.split.or(given.test_lakes.is_empty().then_some(Split::None)),
            window: if given.window.is_given() { given.window.clone() } else { window },
            ..given.clone()
        })
    }

    /// Another target or divisor would need other features.
    fn require_agreement(&self, given: &DatasetOptions) -> Result<()> {
        if !given.features.is_empty() {
            return Err(Error::Usage("--like takes the features from the card, so it takes no --features".to_owned()));
        }
        let own = &self.card.options;
        let target = given.target.trim();
        let is_ipc =
            own.target.split_once(" / ").is_some_and(|(a, b)| INSTRUCTIONS.contains(&a) && CYCLES.contains(&b));
        let has_target =
            target.is_empty() || target == own.target.trim() || (is_ipc && target.eq_ignore_ascii_case(IPC));
        let per = own.per.as_deref().unwrap_or("none");
        let has_per = given.per.as_ref().is_none_or(|given| given.eq_ignore_ascii_case(per));
        if has_target && has_per {
            return Ok(());
        }
        Err(Error::Usage(format!("--like takes the target, {}, and --per {per} from the card", own.target)))
    }

    /// The card's features. It fails if a lake lacks a counter for one, or with `keep_missing` the one that divides them.
    pub fn selection(&self, snapshots: &[Snapshot], keep_missing: bool) -> Result<Selection> {
        let per = self.card.options.per.as_deref();
        let suffix = per.map(feature_suffix).unwrap_or_default();
        let mut features = Vec::new();
        for name in &self.card.features {
            let feature = match per {
                Some(per) if name == SIZE => Feature::size(per),
                _ => Feature::new(name.strip_suffix(&suffix).unwrap_or(name), per),
            };
            if feature.name != *name || features.iter().any(|other: &Feature| other.name == *name) {
                return Err(Error::file(&self.file, format!("`dataset` cannot make its feature {name}")));
            }
            features.push(feature);
        }
        if features.is_empty() {
            return Err(Error::file(&self.file, "it lists no features"));
        }
        let left_out = self.card.left_out.iter().map(|each| (each.name.clone(), each.reason.clone()));
        let selection = Selection { features, left_out: left_out.collect(), per: per.map(str::to_owned) };
        for snapshot in snapshots {
            let counters = snapshot.manifest.merged()?.all_counters();
            let has = |column: &str| counters.iter().any(|own| own.column == column);
            let mut needed = selection.feature_inputs();
            if keep_missing && per.is_none_or(has) {
                needed.retain(|column| has(column));
            }
            if let Some(lack) = self.lack(snapshot, &needed, "features")? {
                return Err(Error::Refused(lack));
            }
        }
        Ok(selection)
    }

    /// Says which counters a lake lacks for the target, if it lacks any.
    pub fn lack_of_target(&self, snapshot: &Snapshot) -> Result<Option<String>> {
        let inputs = self.card.left_out.iter().filter(|each| each.reason == IS_INPUT);
        let inputs: Vec<&str> = inputs.map(|each| each.name.as_str()).collect();
        self.lack(snapshot, &inputs, "target, which is NULL in its rows")
    }

    /// Names those of `columns` that the merge lacks, and the plan that would record them.
    fn lack(&self, snapshot: &Snapshot, columns: &[&str], purpose: &str) -> Result<Option<String>> {
        let counters = snapshot.manifest.merged()?.all_counters();
        let lake = snapshot.lake.root.to_string();
        let mut lacking = Vec::new();
        for &column in columns.iter().filter(|column| !Table::Merged.has_fixed_column(column)) {
            let known = self.card.counters.get(column);
            let name = known.map_or_else(|| column.to_uppercase(), |known| known.name.clone());
            match counters.iter().find(|counter| counter.column == column) {
                None => lacking.push(name),
                Some(own) if known.is_some_and(|known| !own.has_scale(known.scale)) => {
                    return Err(Error::file(lake, format!("it counts {name} in another unit than the card's lakes")));
                }
                Some(_) => {}
            }
        }
        if lacking.is_empty() {
            return Ok(None);
        }
        let is_recorded = |name: &String| {
            let mut counters = snapshot.manifest.runs.iter().flat_map(|run| &run.counters);
            counters.any(|counter| counter.name.eq_ignore_ascii_case(name))
        };
        let remedy = if lacking.iter().all(is_recorded) {
            "a run that is not in its merge has that, so merge again".to_owned()
        } else {
            format!("to record that, run `{}`", plan_for(snapshot, &counters, &lacking))
        };
        Ok(Some(format!("{lake} lacks {} for the card's {purpose}; {remedy}", listed(&lacking, String::clone))))
    }
}

/// The command that plans runs which can be merged with the lake's, and which are no larger than they are.
fn plan_for(snapshot: &Snapshot, counters: &[RunCounter], wanted: &[String]) -> String {
    let Roles { work, cycles, .. } = Roles::of(snapshot, counters);
    let is_anchor = |column: &str| [work.as_deref(), cycles].contains(&Some(column));
    let anchors: Vec<&str> = counters.iter().filter(|each| is_anchor(&each.column)).map(|each| &*each.name).collect();
    let largest_run = snapshot.manifest.runs.iter().map(|run| run.counters.len()).max().unwrap_or(0);
    format!(
        "burstlake plan {} --slots {} --anchor {} --lake {}",
        wanted.iter().map(|name| shell_word(name)).collect::<Vec<_>>().join(" "),
        largest_run.max(anchors.len() + 1),
        if anchors.is_empty() { "none".to_owned() } else { shell_word(&anchors.join(",")) },
        shell_word(&snapshot.lake.root.to_string()),
    )
}

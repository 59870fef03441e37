//! Chooses the counters of each run.
//!
//! A counter is given by its place in the list of names. An item is a set of counters that goes whole into one run.

use std::num::NonZeroU8;

use super::search::{self, Size};
use super::{PlanFormat, PlanOptions};
use crate::formats::counter_names::{check_count, doubt_of_preset, spelled};
use crate::lake::{Run, RunCounter};
use crate::runtime::unknown_name;
use crate::{Error, Result};

const DEFAULT_ANCHORS: [&str; 2] = ["PAPI_TOT_INS", "PAPI_TOT_CYC"];
/// Extrae records no more counters at once, whatever the processor can.
const EXTRAE_COUNTERS: usize = 8;

/// What the options ask for, once it is known to be possible.
pub(super) struct Request {
    /// The anchors come first.
    names: Vec<String>,
    anchors: Vec<usize>,
    /// The anchors that are also among the counters to record.
    wanted_anchors: Vec<usize>,
    /// The slots that each counter takes.
    widths: Vec<usize>,
    /// What a run holds, its anchors included.
    capacity: Size,
    items: Vec<Vec<usize>>,
    apart: Vec<Vec<usize>>,
    pub warnings: Vec<String>,
}

pub(super) struct Choice {
    pub runs: Vec<Vec<String>>,
    pub already_recorded: Vec<String>,
    /// Whether no fewer runs would do.
    pub is_proven: bool,
}

impl Request {
    pub fn new(options: &PlanOptions) -> Result<Self> {
        let anchor_names = match options.anchor.as_slice() {
            [] => DEFAULT_ANCHORS.map(str::to_owned).to_vec(),
            [none] if none.eq_ignore_ascii_case("none") => Vec::new(),
            anchors => anchors.to_vec(),
        };
        let names = distinct(anchor_names.iter().chain(&options.counters))?;
        let anchor_count = distinct(&anchor_names)?.len();
        let needed_slots = if names.len() > anchor_count { anchor_count + 1 } else { anchor_count.max(1) };
        if options.slots < needed_slots {
            let slots = options.slots;
            return Err(Error::Usage(format!(
                "{slots} slots leave no room beside {anchor_count} anchors; see --anchor"
            )));
        }
        let together = resolve(&options.together, &names)?;
        let apart = resolve(&options.apart, &names)?;
        let is_wanted =
            |&anchor: &usize| options.counters.iter().any(|name| name.trim().eq_ignore_ascii_case(&names[anchor]));
        let mut warnings: Vec<String> = names.iter().filter_map(|name| doubt_of_preset(name)).collect();
        let most_counters = if options.format == PlanFormat::Extrae { EXTRAE_COUNTERS } else { usize::MAX };
        if options.slots.min(names.len()) > most_counters {
            warnings.push(format!("Extrae records at most {EXTRAE_COUNTERS} counters at once, so no run has more"));
        }
        let request = Self {
            anchors: (0..anchor_count).collect(),
            wanted_anchors: (0..anchor_count).filter(is_wanted).collect(),
            widths: widths(&options.takes, &names)?,
            capacity: Size { slots: options.slots, counters: most_counters },
            items: items(anchor_count..names.len(), &together),
            apart,
            names,
            warnings,
        };
        for item in &request.items {
            request.check_fits(item)?;
        }
        // The anchors can clash among themselves, even if there is no item.
        request.check_fits(&[])?;
        Ok(request)
    }

    /// The fewest runs for the items that none of `recorded` has.
    pub fn choose(&self, recorded: &[Run]) -> Choice {
        let is_recorded = |item: &[usize]| {
            recorded.iter().any(|run| item.iter().all(|&counter| has_values(run, &self.names[counter])))
        };
        let mut items = self.items.clone();
        let skipped: Vec<usize> = items.extract_if(.., |item| is_recorded(item)).flatten().collect();

        let sizes: Vec<Size> = items.iter().map(|item| self.size_of(item)).collect();
        let room = self.capacity.less(self.size_of(&self.anchors)).unwrap_or(self.capacity);
        let clashes_of =
            |item: &Vec<usize>| items.iter().map(|other| item != other && self.clash(item, other)).collect();
        let clashes: Vec<Vec<bool>> = items.iter().map(clashes_of).collect();
        let (run_of_item, is_proven) = search::fewest_runs(&sizes, &clashes, room);

        let run_count = match run_of_item.iter().max() {
            Some(last) => last + 1,
            None if self.wanted_anchors.iter().any(|&anchor| !is_recorded(&[anchor])) => 1,
            None => 0,
        };
        let mut runs = vec![self.anchors.clone(); run_count];
        for (item, run) in items.iter().zip(run_of_item) {
            runs[run].extend(item);
        }
        for run in &mut runs {
            run.sort_unstable();
        }
        runs.sort();
        Choice {
            runs: runs.iter().map(|run| self.names_of(run)).collect(),
            already_recorded: self.names_of(&skipped),
            is_proven,
        }
    }

    /// Fails unless one run can hold the anchors and this item.
    fn check_fits(&self, item: &[usize]) -> Result<()> {
        let run = [&self.anchors, item].concat();
        let size = self.size_of(&run);
        let cause = if size.slots > self.capacity.slots {
            "they do not fit the slots"
        } else if size.counters > self.capacity.counters {
            "they do not fit Extrae's limit"
        } else if self.clash(&run, &run) {
            "--apart forbids it"
        } else {
            return Ok(());
        };
        Err(Error::Refused(format!("{} must be in one run, and {cause}", self.names_of(&run).join(", "))))
    }

    fn size_of(&self, counters: &[usize]) -> Size {
        Size { slots: counters.iter().map(|&counter| self.widths[counter]).sum(), counters: counters.len() }
    }

    /// Whether a counter of `these` must be kept apart from one of `those`.
    fn clash(&self, these: &[usize], those: &[usize]) -> bool {
        self.apart.iter().any(|group| {
            let has_rival = |this: &usize| those.iter().any(|that| this != that && group.contains(that));
            these.iter().any(|this| group.contains(this) && has_rival(this))
        })
    }

    fn names_of(&self, counters: &[usize]) -> Vec<String> {
        counters.iter().map(|&counter| self.names[counter].clone()).collect()
    }
}

fn distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<Vec<String>> {
    let mut distinct: Vec<String> = Vec::new();
    for name in names {
        let name = spelled(name)?;
        if !distinct.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
            distinct.push(name);
        }
        check_count(distinct.len())?;
    }
    Ok(distinct)
}

fn find(name: &str, names: &[String]) -> Result<usize> {
    let place = names.iter().position(|known| known.eq_ignore_ascii_case(name.trim()));
    place.ok_or_else(|| unknown_name("wanted counter", name, names.iter().map(String::as_str)))
}

/// The counters of each group, which is written `A,B`.
fn resolve(groups: &[String], names: &[String]) -> Result<Vec<Vec<usize>>> {
    groups.iter().map(|group| group.split(',').map(|name| find(name, names)).collect()).collect()
}

/// The slots of each counter: 1, unless `takes` has `COUNTER=N` for it.
fn widths(takes: &[String], names: &[String]) -> Result<Vec<usize>> {
    let mut widths = vec![1; names.len()];
    for given in takes {
        let parts = given.rsplit_once('=').and_then(|(name, slots)| Some((name, slots.parse::<NonZeroU8>().ok()?)));
        let (name, slots) = parts
            .ok_or_else(|| Error::Usage(format!("--takes wants COUNTER=N with N from 1 to 255, not '{given}'")))?;
        widths[find(name, names)?] = usize::from(slots.get());
    }
    Ok(widths)
}

/// An item for each counter, except that groups which must be together are joined, also where they overlap.
fn items(counters: impl Iterator<Item = usize>, together: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut items: Vec<Vec<usize>> = counters.map(|counter| vec![counter]).collect();
    for group in together {
        let touches_group = |item: &mut Vec<usize>| item.iter().any(|counter| group.contains(counter));
        let joined: Vec<usize> = items.extract_if(.., touches_group).flatten().collect();
        if !joined.is_empty() {
            items.push(joined);
        }
    }
    items
}

fn has_values(run: &Run, name: &str) -> bool {
    let is_named = |counter: &RunCounter| counter.name.eq_ignore_ascii_case(name) || counter.column == name;
    run.counters.iter().any(|counter| counter.values > 0 && is_named(counter))
}

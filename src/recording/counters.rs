//! Finds where a counter is read, by its name.

use crate::formats::counter_names::{check_count, spelled};
use crate::formats::probe::settings::{Candidate, Role, Source};
use crate::model::counters::{happens_in_kernel, presets};
use crate::runtime::unknown_name;
use crate::{Error, Result};

const PERF_PREFIX: &str = "perf:";
pub(super) const BREAKPOINT_PREFIX: &str = "calls:";

const ALL: &str = "all";

/// The `type` of `perf_event_open`.
const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const CACHE: u32 = 3;

/// The names that `perf list` has for the generic events. The place of each is its `config`.
const HARDWARE_EVENTS: [&[&str]; 10] = [
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];
const SOFTWARE_EVENTS: [&[&str]; 9] = [
    &["cpu-clock"],
    &["task-clock"],
    &["page-faults", "faults"],
    &["context-switches", "cs"],
    &["cpu-migrations", "migrations"],
    &["minor-faults"],
    &["major-faults"],
    &["alignment-faults"],
    &["emulation-faults"],
];
/// The `config` of a cache's event has a byte for the cache, one for the operation, and one for whether it missed.
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// Each pair is of instructions and cycles.
const PAPI_ANCHORS: [&str; 2] = ["PAPI_TOT_INS", "PAPI_TOT_CYC"];
const PERF_ANCHORS: [&str; 2] = ["perf:instructions", "perf:cycles"];

/// What `all` takes of the kernel's own events. They need no slot.
const ALWAYS_COUNTED: [&str; 2] = ["perf:task-clock", "perf:page-faults"];

fn perf_events() -> Vec<(String, Source)> {
    let mut events = Vec::new();
    for (kind, list) in [(HARDWARE, &HARDWARE_EVENTS[..]), (SOFTWARE, &SOFTWARE_EVENTS[..])] {
        for (names, config) in list.iter().zip(0..) {
            let source =
                Source::Perf { kind, config, needs_kernel: happens_in_kernel(&format!("{PERF_PREFIX}{}", names[0])) };
            events.extend(names.iter().map(|name| (format!("{PERF_PREFIX}{name}"), source)));
        }
    }
    for (cache, cache_id) in CACHES.iter().zip(0..) {
        for (results, operation_id) in OPERATIONS.iter().zip(0..) {
            for (result, result_id) in results.iter().zip(0u64..) {
                let config = cache_id | (operation_id << 8) | (result_id << 16);
                let source = Source::Perf { kind: CACHE, config, needs_kernel: false };
                events.push((format!("{PERF_PREFIX}{cache}-{result}"), source));
            }
        }
    }
    events
}

fn candidate(name: &str, role: Role) -> Result<Candidate> {
    if let Some(function) = name.trim().strip_prefix(BREAKPOINT_PREFIX) {
        // C++ has spaces in its names, and they tell none from another.
        let name = spelled(&format!("{BREAKPOINT_PREFIX}{}", function.split_whitespace().collect::<String>()))?;
        return Ok(Candidate { name, source: Source::Breakpoint, role });
    }
    let name = spelled(name)?;
    // PAPI's own names for the kernel's events have two colons.
    let is_perf = name.strip_prefix(PERF_PREFIX).is_some_and(|event| !event.starts_with(':'));
    if is_perf {
        let events = perf_events();
        let unknown = || unknown_name("counter", &name, events.iter().map(|(known, _)| known.as_str()));
        let (name, source) = events.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name)).ok_or_else(unknown)?;
        return Ok(Candidate { name: name.clone(), source: *source, role });
    }
    Ok(Candidate { name, source: Source::Papi, role })
}

/// A list is cut at its commas, and so is the name of a template. This puts those together again.
fn rejoined(pieces: &[String]) -> Vec<String> {
    let is_open = |name: &str| {
        let brackets = name.rsplit("operator<").next().unwrap_or_default().trim_start_matches('<');
        name.trim().starts_with(BREAKPOINT_PREFIX) && brackets.matches('<').count() > brackets.matches('>').count()
    };
    let mut names: Vec<String> = Vec::new();
    for piece in pieces {
        match names.last_mut() {
            Some(name) if is_open(name) => *name += &format!(",{piece}"),
            _ => names.push(piece.clone()),
        }
    }
    names
}

/// PAPI's presets, or where PAPI has none the kernel's generic events.
fn portable() -> Result<Vec<Candidate>> {
    let mut all = Vec::new();
    for name in ALWAYS_COUNTED {
        all.push(candidate(name, Role::Wanted)?);
    }
    for preset in presets() {
        all.push(candidate(&format!("PAPI_{preset}"), Role::Optional)?);
    }
    let mut generic = perf_events();
    generic.retain(|(_, source)| !matches!(source, Source::Perf { kind: SOFTWARE, .. }));
    generic.dedup_by_key(|(_, source)| *source);
    all.extend(generic.into_iter().map(|(name, source)| Candidate { name, source, role: Role::Fallback }));
    Ok(all)
}

pub(crate) fn needs_no_slot(counter: &Candidate) -> bool {
    matches!(counter.source, Source::Perf { kind: SOFTWARE, .. })
}

/// The counters of `--counters`, each once.
pub(crate) fn wanted(names: &[String]) -> Result<Vec<Candidate>> {
    let (all, names): (Vec<String>, Vec<String>) =
        names.iter().cloned().partition(|name| name.trim().eq_ignore_ascii_case(ALL));
    let mut counters = named(&names, Role::Wanted)?;
    if !all.is_empty() {
        let mut others = portable()?;
        others.retain(|other| counters.iter().all(|own| own.name != other.name));
        counters.extend(others);
    }
    Ok(counters)
}

/// The counters of these names, each once.
pub(crate) fn named(names: &[String], role: Role) -> Result<Vec<Candidate>> {
    check_count(names.len())?;
    let mut distinct: Vec<Candidate> = Vec::new();
    for name in rejoined(names) {
        let counter = candidate(&name, role)?;
        match distinct.iter().find(|known| known.name.eq_ignore_ascii_case(&counter.name)) {
            None => distinct.push(counter),
            Some(known) if known.name == counter.name => {}
            Some(known) => {
                let cause = format!("{} and {} would share a column; record one of them", known.name, counter.name);
                return Err(Error::Usage(cause));
            }
        }
    }
    Ok(distinct)
}

/// Instructions and cycles, first from the source that the wanted counters use.
pub(crate) fn default_anchors(wanted: &[Candidate]) -> Result<Vec<Candidate>> {
    let uses_papi = wanted.iter().any(|counter| counter.source == Source::Papi);
    let pairs = if uses_papi { &[PAPI_ANCHORS, PERF_ANCHORS][..] } else { &[PERF_ANCHORS] };
    let instructions = pairs.iter().map(|[name, _]| candidate(name, Role::DefaultInstructions));
    let cycles = pairs.iter().map(|[_, name]| candidate(name, Role::DefaultCycles));
    instructions.chain(cycles).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_event_that_perf_gives() {
        let source = |name| candidate(name, Role::Wanted).unwrap().source;
        let perf = |kind, config, needs_kernel| Source::Perf { kind, config, needs_kernel };
        assert_eq!(source("perf:branch-misses"), perf(0, 5, false));
        assert_eq!(source("perf:cs"), perf(1, 3, true));
        assert_eq!(source("perf:llc-store-misses"), perf(3, 0x10102, false));
        assert_eq!(source("perf::PAGE-FAULTS"), Source::Papi);
    }

    #[test]
    fn a_template_keeps_its_commas() {
        let pieces: Vec<String> =
            "calls:A<int, B<1, 2> >::f,calls:A::operator<<,calls:g".split(',').map(Into::into).collect();
        let names: Vec<String> = wanted(&pieces).unwrap().into_iter().map(|counter| counter.name).collect();
        assert_eq!(names, ["calls:A<int,B<1,2>>::f", "calls:A::operator<<", "calls:g"]);
    }
}

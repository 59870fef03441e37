//! What Score-P's samples stand for, and where they were taken.

use rustc_hash::FxHashMap;

use super::codes::BY_TIME;
use super::raw::{Context, Generator, Raw};
use crate::formats::without_arguments;
use crate::model::counters::{CYCLES, column_stem};
use crate::model::samples::{Code, Sample, UNRESOLVED};
use crate::model::{Definitions, Label, Region};

const NS_PER_SECOND: f64 = 1e9;

#[derive(Clone, Copy)]
struct Trigger {
    counter: Option<u16>,
    weight: Option<i64>,
}

pub(super) struct Sampling {
    /// By their generators. One that follows a counter which the trace lacks is not among them.
    triggers: FxHashMap<u64, Trigger>,
    /// By their calling contexts.
    places: FxHashMap<u64, Region>,
}

impl Sampling {
    /// `definitions` must have their counters.
    pub fn new(raw: &Raw, definitions: &mut Definitions) -> Self {
        let known = |(&id, generator): (&u64, &Generator)| Some((id, trigger(raw, generator, definitions)?));
        let triggers: FxHashMap<u64, Trigger> = raw.generators.iter().filter_map(known).collect();
        definitions.samples_counters = triggers.values().any(|trigger| trigger.counter.is_some());
        let names: FxHashMap<u64, u64> = raw.regions.iter().map(|region| (region.id, region.name)).collect();
        let place = |context: &Context| {
            let name = names.get(&context.region).map(|&name| without_arguments(raw.text(name)));
            let source = raw.source_lines.get(&context.source_line);
            let file = source.and_then(|source| raw.text(source.file).rsplit('/').next());
            Region {
                name: Label::new(name.filter(|name| !name.is_empty()).unwrap_or(UNRESOLVED)),
                file: file.filter(|file| !file.is_empty()).map(Label::new),
                line: source.and_then(|source| i32::try_from(source.line).ok()).filter(|&line| line > 0),
            }
        };
        Self { triggers, places: raw.contexts.iter().map(|(&id, context)| (id, place(context))).collect() }
    }

    pub fn sample(&self, time_ns: i64, context: u64, generator: u64) -> Option<Sample<'_>> {
        let &Trigger { counter, weight } = self.triggers.get(&generator)?;
        Some(Sample { time_ns, counter, weight, is_in_call: false, code: Code::Named(self.places.get(&context)?) })
    }
}

fn trigger(raw: &Raw, generator: &Generator, definitions: &Definitions) -> Option<Trigger> {
    if generator.mode == BY_TIME {
        return Some(Trigger { counter: None, weight: Some((generator.period * NS_PER_SECOND).round() as i64) });
    }
    let name = column_stem(raw.text(generator.name));
    // Score-P samples by cycles unless it is told otherwise. Those pass as evenly as time.
    if CYCLES.contains(&name.as_str()) || name.ends_with("clock") {
        return Some(Trigger { counter: None, weight: None });
    }
    let counter = definitions.counters.iter().position(|own| !own.is_float && column_stem(&own.name) == name)?;
    Some(Trigger { counter: Some(counter as u16), weight: Some(generator.period.round() as i64) })
}

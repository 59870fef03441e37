//! Says which metrics are counters, and turns their samples into readings.

use rustc_hash::FxHashMap;

use super::codec::Fields;
use super::codes::{self, metric};
use super::raw::{MetricClass, MetricMember, Raw};
use crate::model::{Counter, Definitions, MAX_COUNTERS, Record, Value};

/// Several metric classes can hold the same counter.
const MAX_SERIES: usize = 4 * MAX_COUNTERS;

/// A member of a class that is read as a counter.
#[derive(Clone, Copy)]
pub(super) struct Series {
    /// Its place among all series, within its class's group, and among the counters.
    index: usize,
    place: u16,
    counter: u16,
    is_float: bool,
    /// Each value is the change since the last, and not since the start.
    is_change: bool,
}

pub(super) enum Class {
    /// With the series of each member that has one.
    Read { group: usize, members: Vec<Option<Series>> },
    /// `export` added it. Its change up to a sample of [`Self::Trust`] is a whole burst's.
    Added(Series),
    /// The origin and the confidence that `export` writes where a burst ends.
    Trust,
    /// It holds no counter.
    Unread,
}

#[derive(Default)]
pub(super) struct Classes {
    pub by_id: FxHashMap<u64, Class>,
    series_count: usize,
}

impl Classes {
    /// Only what is sampled with the thread's own events, and adds up, can be charged to a burst.
    pub fn new(raw: &Raw, definitions: &mut Definitions) -> Result<Self, String> {
        let mut classes = Self::default();
        let origin = raw.members.values().find(|member| raw.text(member.name) == codes::ORIGIN_METRIC);
        definitions.was_exported = origin.is_some();
        // The first string that `export` adds is the origin's unit.
        let first_added_string = origin.map(|origin| origin.unit);
        let mut skipped = Vec::new();
        for (&id, class) in &raw.classes {
            let first = class.members.first().and_then(|member| raw.members.get(member));
            let added = first.filter(|first| first_added_string.is_some_and(|string| first.name > string));
            let class = match added {
                Some(member) if raw.text(member.name) == codes::ORIGIN_METRIC => Class::Trust,
                Some(member) if accumulates(member) => Class::Added(classes.series(raw, member, 0, definitions)?),
                _ if class.occurrence == metric::ASYNCHRONOUS => Class::Unread,
                _ => classes.read_class(raw, class, definitions, &mut skipped)?,
            };
            classes.by_id.insert(id, class);
        }
        classes.by_id.extend(raw.instances.iter().map(|&id| (id, Class::Unread)));
        if !skipped.is_empty() {
            let names = skipped.join(", ");
            definitions.warnings.push(format!("these metrics do not accumulate, so they are not counters: {names}"));
        }
        Ok(classes)
    }

    fn read_class<'a>(
        &mut self,
        raw: &'a Raw,
        class: &MetricClass,
        definitions: &mut Definitions,
        skipped: &mut Vec<&'a str>,
    ) -> Result<Class, String> {
        let mut counters = Vec::new();
        let mut members = Vec::new();
        for member in class.members.iter().map(|member| raw.members.get(member)) {
            let series = match member {
                Some(member) if accumulates(member) => Some(self.series(raw, member, counters.len(), definitions)?),
                _ => None,
            };
            skipped.extend(member.filter(|_| series.is_none()).map(|member| raw.text(member.name)));
            counters.extend(series.map(|series| series.counter));
            members.push(series);
        }
        if counters.is_empty() {
            return Ok(Class::Unread);
        }
        definitions.counter_groups.push(counters);
        Ok(Class::Read { group: definitions.counter_groups.len() - 1, members })
    }

    /// Members of one name and scale share a counter.
    fn series(
        &mut self,
        raw: &Raw,
        member: &MetricMember,
        place: usize,
        definitions: &mut Definitions,
    ) -> Result<Series, String> {
        let counters = &mut definitions.counters;
        let is_float = member.value_type == codes::DOUBLE;
        let own = Counter {
            description: raw.text(member.description).to_owned(),
            unit: Some(raw.text(member.unit).to_owned()).filter(|unit| !unit.is_empty()),
            scale: member.scale,
            ..Counter::named(raw.text(member.name))
        };
        let counter = counters.iter().position(|known| known.is_same(&own)).unwrap_or(counters.len());
        if counter == counters.len() {
            counters.push(own);
        }
        counters[counter].is_float |= is_float;
        self.series_count += 1;
        if counters.len() > MAX_COUNTERS || self.series_count > MAX_SERIES {
            return Err(format!("the archive has more than the limit of {MAX_COUNTERS} counters"));
        }
        let is_change = member.mode == metric::ACCUMULATED_SINCE_LAST;
        Ok(Series { index: self.series_count - 1, place: place as u16, counter: counter as u16, is_float, is_change })
    }
}

fn accumulates(member: &MetricMember) -> bool {
    matches!(member.mode, metric::ACCUMULATED_SINCE_START | metric::ACCUMULATED_SINCE_LAST)
}

/// Follows the samples of one location.
pub(super) struct Samples<'a> {
    counters: &'a [Counter],
    /// The last value of each series, if the last sample of its class held it. A float is given by its bits.
    last: Vec<Option<u64>>,
    /// For each group.
    has_baseline: Vec<bool>,
    values: Vec<Value>,
    totals: Vec<Value>,
}

impl<'a> Samples<'a> {
    pub fn new(classes: &Classes, definitions: &'a Definitions) -> Self {
        Self {
            counters: &definitions.counters,
            last: vec![None; classes.series_count],
            has_baseline: vec![false; definitions.counter_groups.len()],
            values: Vec::new(),
            totals: Vec::new(),
        }
    }

    /// `fields` are those after the class.
    #[inline]
    pub fn add(&mut self, class: &Class, fields: &mut Fields, time_ns: i64, emit: &mut impl FnMut(Record)) {
        let count = usize::from(fields.byte());
        match *class {
            Class::Read { group, ref members } => {
                self.values.clear();
                for (index, series) in members.iter().enumerate() {
                    let value = (index < count).then(|| next_value(fields));
                    if let Some(series) = series
                        && let Some(change) = self.change(series, value)
                    {
                        self.values.push((series.place, change));
                    }
                }
                if std::mem::replace(&mut self.has_baseline[group], true) {
                    emit(Record::Reading { time_ns, group, values: &self.values });
                } else {
                    emit(Record::Baseline { time_ns, group });
                }
            }
            Class::Added(series) => {
                let change = self.change(&series, (count > 0).then(|| next_value(fields)));
                self.totals.retain(|&(counter, _)| counter != series.counter);
                self.totals.extend(change.map(|change| (series.counter, change)));
            }
            Class::Trust => {
                emit(Record::Totals { time_ns, values: &self.totals });
                self.totals.clear();
            }
            Class::Unread => {}
        }
    }

    /// The change since the sample before, as the counter holds it.
    #[inline]
    fn change(&mut self, series: &Series, value: Option<u64>) -> Option<i64> {
        let last = std::mem::replace(&mut self.last[series.index], value);
        let (value, last) = (value?, last?);
        // No bits at all are 0 as an integer and as a float.
        let last = if series.is_change { 0 } else { last };
        if series.is_float {
            return Some((f64::from_bits(value) - f64::from_bits(last)).to_bits() as i64);
        }
        let change = value.wrapping_sub(last) as i64;
        if self.counters[usize::from(series.counter)].is_float {
            return (change >= 0).then(|| (change as f64).to_bits() as i64);
        }
        Some(change)
    }
}

#[inline]
fn next_value(fields: &mut Fields) -> u64 {
    let _value_type = fields.byte();
    fields.number()
}

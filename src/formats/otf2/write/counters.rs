//! Writes counters as accumulated metrics, sampled where each burst begins and ends.
//!
//! Each counter is a class of its own, so that a burst with no value of it has no sample and reads back as NULL.

use super::super::codes::{self, event, global, metric};
use super::Chunks;
use crate::Result;
use crate::model::Counter;
use crate::model::timeline::Values;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Border {
    Begin,
    End,
}

struct Member<'a> {
    name: &'a str,
    description: &'a str,
    unit: &'a str,
    scale: f64,
    mode: u8,
    value_type: u8,
}

const COUNT_UNIT: &str = "#";

/// The members of the last class, which says how far a burst's counters can be trusted.
const TRUST: [Member; 2] = [
    Member {
        name: codes::ORIGIN_METRIC,
        description: "1 measured, 2 matched, 3 estimated, 4 missing",
        unit: COUNT_UNIT,
        scale: 1.0,
        mode: metric::ABSOLUTE_SINCE_LAST,
        value_type: codes::UINT64,
    },
    Member {
        name: codes::CONFIDENCE_METRIC,
        description: "The chance that the burst's counters are right",
        unit: COUNT_UNIT,
        scale: 1.0,
        mode: metric::ABSOLUTE_SINCE_LAST,
        value_type: codes::DOUBLE,
    },
];

pub(super) struct Counters<'a> {
    /// Each counter that is written, with its place in a burst's values.
    counters: Vec<(usize, &'a Counter)>,
    first_class: u64,
    totals: Vec<u64>,
}

impl<'a> Counters<'a> {
    pub fn new(counters: Vec<(usize, &'a Counter)>, first_class: u64) -> Self {
        Self { totals: vec![0; counters.len()], counters, first_class }
    }

    pub fn classes(&self) -> std::ops::Range<u64> {
        self.first_class..self.trust_class() + 1
    }

    fn trust_class(&self) -> u64 {
        self.first_class + self.counters.len() as u64
    }

    pub fn start_thread(&mut self) {
        self.totals.fill(0);
    }

    pub fn sample(&mut self, out: &mut Chunks, ticks: u64, values: &Values, border: Border) -> Result<()> {
        for ((&(place, counter), total), class) in self.counters.iter().zip(&mut self.totals).zip(self.first_class..) {
            let Some(value) = values.counters[place] else { continue };
            if border == Border::End {
                *total = if counter.is_float {
                    (f64::from_bits(*total) + f64::from_bits(value as u64)).to_bits()
                } else {
                    total.wrapping_add(value as u64)
                };
            }
            let member_count = 1;
            let fields = out.encoder().number(class).raw(&[member_count, value_type(counter.is_float)]).number(*total);
            out.event(ticks, event::METRIC, &fields.bytes, &[])?;
        }
        if border == Border::End {
            let fields = out
                .encoder()
                .number(self.trust_class())
                .byte(TRUST.len() as u8)
                .byte(codes::UINT64)
                .number(values.origin as u64 + 1)
                .byte(codes::DOUBLE)
                .number(values.confidence.to_bits());
            out.event(ticks, event::METRIC, &fields.bytes, &[])?;
        }
        Ok(())
    }

    /// Defines the strings, members and classes, with ids from those given.
    pub fn define(&self, out: &mut Chunks, first_string: u64, first_member: u64) -> Result<()> {
        self.define_members(out, first_string, first_member)?;
        self.define_classes(out, first_member)
    }

    fn members(&self) -> impl Iterator<Item = Member<'a>> {
        let own = self.counters.iter().map(|&(_, counter)| Member {
            name: &counter.name,
            description: &counter.description,
            unit: counter.unit.as_deref().unwrap_or_default(),
            scale: counter.scale,
            mode: metric::ACCUMULATED_SINCE_START,
            value_type: value_type(counter.is_float),
        });
        own.chain(TRUST)
    }

    fn define_members(&self, out: &mut Chunks, first_string: u64, first_member: u64) -> Result<()> {
        let name_of = |index: u64| first_string + 1 + 3 * index;
        let description_of = |index: u64| name_of(index) + 1;
        // The reader knows the members that were added by this: their names come after the origin's unit.
        let unit_of = |index: u64| if index < self.counters.len() as u64 { name_of(index) + 2 } else { first_string };
        out.string(first_string, COUNT_UNIT)?;
        for (member, index) in self.members().zip(0..) {
            for (text, id) in [member.name, member.description, member.unit].into_iter().zip(name_of(index)..) {
                out.string(id, text)?;
            }
        }
        for (member, index) in self.members().zip(0..) {
            let source = if member.name.starts_with("PAPI_") { metric::SOURCE_PAPI } else { metric::SOURCE_OTHER };
            let (base, exponent) = base_and_exponent(member.scale);
            let fields = out
                .encoder()
                .numbers([first_member + index, name_of(index), description_of(index)])
                .raw(&[source, member.mode, member.value_type, base])
                .numbers([exponent as u64, unit_of(index)]);
            out.definition(global::METRIC_MEMBER, &fields.bytes)?;
        }
        Ok(())
    }

    fn define_classes(&self, out: &mut Chunks, first_member: u64) -> Result<()> {
        for (class, member) in self.classes().zip(first_member..) {
            let count = if class == self.trust_class() { TRUST.len() as u8 } else { 1 };
            let fields = out
                .encoder()
                .number(class)
                .byte(count)
                .numbers(member..member + u64::from(count))
                .raw(&[metric::SYNCHRONOUS, metric::RECORDER_CPU]);
            out.definition(global::METRIC_CLASS, &fields.bytes)?;
        }
        Ok(())
    }
}

fn value_type(is_float: bool) -> u8 {
    if is_float { codes::DOUBLE } else { codes::UINT64 }
}

/// A scale is a power of two or of ten.
fn base_and_exponent(scale: f64) -> (u8, i64) {
    let binary = scale.log2().round();
    if binary != 0.0 && binary.exp2() == scale {
        (metric::BASE_BINARY, binary as i64)
    } else {
        (metric::BASE_DECIMAL, scale.log10().round() as i64)
    }
}

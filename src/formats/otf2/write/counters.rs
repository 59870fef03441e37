//! Writes counters as accumulated metrics, sampled where each burst begins and ends.
//!
//! Each counter is a class of its own, so that a burst with no value of it has no sample and reads back as NULL.

use super::super::codec::Encoder;
use super::super::codes::{self, event, global};
use super::Chunks;
use crate::Result;
use crate::model::Counter;
use crate::model::timeline::Values;

const SYNCHRONOUS: u8 = 1;
const ACCUMULATED: u8 = 0x00;
const ABSOLUTE_SINCE_LAST: u8 = 0x21;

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
        self.first_class..self.first_class + self.counters.len() as u64 + 1
    }

    pub fn start_thread(&mut self) {
        self.totals.fill(0);
    }

    /// Samples the counters at the beginning of a burst, or with `has_ended` at its end.
    pub fn sample(&mut self, out: &mut Chunks, ticks: u64, values: &Values, has_ended: bool) -> Result<()> {
        for ((&(place, counter), total), class) in self.counters.iter().zip(&mut self.totals).zip(self.first_class..) {
            let Some(value) = values.counters[place] else { continue };
            *total = match (has_ended, counter.is_float) {
                (false, _) => *total,
                (true, false) => total.wrapping_add(value as u64),
                (true, true) => (f64::from_bits(*total) + f64::from_bits(value as u64)).to_bits(),
            };
            out.event(
                ticks,
                event::METRIC,
                &out.encoder().numbers([class]).raw(&[1, value_type(counter.is_float)]).numbers([*total]).bytes,
                &[],
            )?;
        }
        if has_ended {
            let origin = out
                .encoder()
                .numbers([self.classes().end - 1])
                .raw(&[2, codes::UINT64])
                .numbers([values.origin as u64 + 1]);
            out.event(
                ticks,
                event::METRIC,
                &origin.raw(&[codes::DOUBLE]).numbers([values.confidence.to_bits()]).bytes,
                &[],
            )?;
        }
        Ok(())
    }

    /// Defines the strings, members and classes, with ids from those given.
    pub fn define(&self, out: &mut Chunks, first_string: u64, first_member: u64) -> Result<()> {
        let own = self.counters.iter().map(|(_, c)| (c.name.as_str(), c.description.as_str(), ACCUMULATED, c.is_float));
        let trust = [
            (codes::ORIGIN_METRIC, "1 measured, 2 matched, 3 estimated, 4 missing", ABSOLUTE_SINCE_LAST, false),
            (codes::CONFIDENCE_METRIC, "The chance that the burst's counters are right", ABSOLUTE_SINCE_LAST, true),
        ];
        let members: Vec<_> = own.chain(trust).collect();
        let texts = std::iter::once("#").chain(members.iter().flat_map(|member| [member.0, member.1]));
        texts
            .zip(first_string..)
            .try_for_each(|(text, id)| out.definition(global::STRING, &out.encoder().numbers([id]).text(text).bytes))?;
        for (&(name, _, mode, is_float), index) in members.iter().zip(0..) {
            let names = out.encoder().numbers([
                first_member + index,
                first_string + 1 + 2 * index,
                first_string + 2 + 2 * index,
            ]);
            let kinds = names.raw(&[u8::from(name.starts_with("PAPI_")), mode, value_type(is_float), 1]);
            out.definition(global::METRIC_MEMBER, &kinds.numbers([0, first_string]).bytes)?;
        }
        for (class, member) in self.classes().zip(first_member..) {
            let count = if class + 1 == self.classes().end { 2 } else { 1 };
            let fields: Encoder =
                out.encoder().numbers([class]).raw(&[count]).numbers(member..member + u64::from(count));
            out.definition(global::METRIC_CLASS, &fields.raw(&[SYNCHRONOUS, 2]).bytes)?;
        }
        Ok(())
    }
}

fn value_type(is_float: bool) -> u8 {
    if is_float { codes::DOUBLE } else { codes::UINT64 }
}

//! Trace formats: bytes to the model's records, and back. Nothing here knows of SQL or lakes.

pub(crate) mod borders;
pub(crate) mod counter_names;
pub(crate) mod otf2;
pub(crate) mod pack;
pub(crate) mod paraver;
pub(crate) mod probe;

use std::collections::BTreeMap;

use crate::Result;
use crate::model::samples::Address;
use crate::model::{Definitions, Record, SetAside};
use crate::runtime::parallel_map;

/// An open trace of any format.
pub(crate) enum Trace {
    Paraver(Box<paraver::Trace>),
    Otf2(Box<otf2::Trace>),
    Probe(Box<probe::Trace>),
}

/// Walks the threads of a [`Trace`]. Each worker has its own.
pub(crate) enum Replay<'a> {
    Paraver(Box<paraver::Replay<'a>>),
    Otf2(&'a otf2::Trace),
    Probe(&'a probe::Trace),
}

impl Trace {
    pub fn format(&self) -> &'static str {
        match self {
            Self::Paraver(_) => "paraver",
            Self::Otf2(_) => "otf2",
            Self::Probe(trace) if trace.varies_loops => probe::LOOPS,
            Self::Probe(trace) if trace.is_profile => probe::PROFILE,
            Self::Probe(_) => probe::TRACE,
        }
    }

    pub fn definitions(&self) -> &Definitions {
        match self {
            Self::Paraver(trace) => &trace.definitions,
            Self::Otf2(trace) => &trace.definitions,
            Self::Probe(trace) => &trace.definitions,
        }
    }

    /// The checksum and the duration. Only a Paraver trace knows them before every thread has been replayed.
    pub fn checksum_and_duration_ns(&self) -> (String, i64) {
        match self {
            Self::Paraver(trace) => (trace.checksum.clone(), trace.definitions.duration_ns),
            Self::Otf2(trace) => (trace.checksum(), trace.duration_ns()),
            Self::Probe(trace) => (trace.checksum(), trace.definitions.duration_ns),
        }
    }

    /// A measure of the work in replaying a thread.
    pub fn size_bytes(&self, thread: usize) -> usize {
        match self {
            Self::Paraver(trace) => trace.size_bytes(thread),
            Self::Otf2(trace) => trace.size_bytes(thread),
            Self::Probe(trace) => trace.size_bytes(thread),
        }
    }

    /// Each address that has a sample, with whether any of those is outside calls. Other tracers name theirs themselves.
    pub fn sampled_addresses(&self) -> Result<BTreeMap<Address, bool>> {
        if let Self::Probe(trace) = self { trace.sampled_addresses() } else { Ok(BTreeMap::new()) }
    }

    /// Reads every thread for the checksum alone.
    pub fn read_checksum(&self, workers: usize) -> Result<String> {
        let threads: Vec<usize> = (0..self.definitions().threads.len()).collect();
        parallel_map(workers, &threads, |&thread| self.replay().thread(thread, &mut |_| {}))?;
        let (checksum, _duration_ns) = self.checksum_and_duration_ns();
        Ok(checksum)
    }

    pub fn replay(&self) -> Replay<'_> {
        match self {
            Self::Paraver(trace) => Replay::Paraver(Box::new(trace.replay())),
            Self::Otf2(trace) => Replay::Otf2(trace),
            Self::Probe(trace) => Replay::Probe(trace),
        }
    }
}

impl Replay<'_> {
    /// Emits the records of the thread at this place in [`Definitions::threads`], and counts what cannot be used.
    pub fn thread(&mut self, index: usize, emit: &mut impl FnMut(Record)) -> Result<SetAside> {
        match self {
            Self::Paraver(replay) => {
                replay.thread(index, emit)?;
                Ok(std::mem::take(&mut replay.set_aside))
            }
            Self::Otf2(trace) => trace.replay(index, emit),
            Self::Probe(trace) => trace.replay(index, emit),
        }
    }
}

/// A function's name up to its list of arguments. A bracket within a template's arguments, a lambda or a
/// `decltype` does not begin that.
pub(crate) fn without_arguments(name: &str) -> &str {
    let mut depth = 0usize;
    for (at, letter) in name.char_indices() {
        let is_of_operator = name[..at].trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match letter {
            '<' if !is_of_operator => depth += 1,
            '>' if !is_of_operator => depth = depth.saturating_sub(1),
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            '(' if depth == 0 && name[..at].ends_with("decltype ") => {
                return without_arguments(after_brackets(&name[at..]));
            }
            '(' if depth == 0 && !name[at..].starts_with("(anonymous") && !name[..at].ends_with("operator") => {
                return name[..at].trim();
            }
            _ => {}
        }
    }
    name.trim()
}

/// What follows the bracket that closes the first one.
fn after_brackets(text: &str) -> &str {
    let mut depth = 0;
    let closes_all = |letter: char| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0
    };
    text.split_once(closes_all).map_or("", |(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::without_arguments;

    #[test]
    fn only_the_list_of_arguments_ends_a_name() {
        assert_eq!(without_arguments("decltype (({parm#1}.f)()) norm<A>(A)"), "norm<A>");
        assert_eq!(
            without_arguments("main::{lambda(long)#1}::operator()(long) const"),
            "main::{lambda(long)#1}::operator()"
        );
    }
}

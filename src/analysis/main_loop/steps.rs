//! Finds where each step begins on one rank. A mark can lie anywhere in its step.
//!
//! The calls of the loop that come before the first mark are how a step begins: its head. Those from the last mark on
//! are how it ends: its tail.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Start;

/// Those of a rank's first thread, each with the symbol of the call that ends it.
#[derive(Default)]
pub(super) struct Bursts {
    pub symbols: Vec<u64>,
    pub begin_ns: Vec<i64>,
    pub end_ns: Vec<i64>,
}

#[derive(Clone, Copy)]
pub(super) struct Mark {
    /// The burst that ends at the call, or in which the function is entered.
    seq: usize,
    /// When a function is entered and left.
    function_ns: Option<[i64; 2]>,
}

pub(super) struct Steps {
    /// One more than there are steps.
    pub starts: Vec<Start>,
    /// When each step's mark returns, which ranks do together if it is a collective.
    marks_ns: Vec<i64>,
}

impl Bursts {
    pub fn count(&self, symbol: u64) -> usize {
        self.symbols.iter().filter(|&&own| own == symbol).count()
    }

    /// Each of `calls` is a symbol, and how many of its calls count as one.
    pub fn marks_of_calls(&self, calls: &[(u64, usize)]) -> impl Iterator<Item = Mark> {
        let mut seen = vec![0usize; calls.len()];
        let own = (0..self.symbols.len()).filter(move |&seq| {
            let Some(call) = calls.iter().position(|&(symbol, _)| symbol == self.symbols[seq]) else { return false };
            let is_first = seen[call].is_multiple_of(calls[call].1);
            seen[call] += 1;
            is_first
        });
        own.map(|seq| Mark { seq, function_ns: None })
    }

    /// Of the symbols that occur so many times, the one whose first and last times lie nearest to these.
    pub fn counterpart(&self, times: usize, [from_ns, to_ns]: [i64; 2]) -> Option<u64> {
        let mut seen = FxHashMap::<u64, (usize, [i64; 2])>::default();
        for (&symbol, &time_ns) in self.symbols.iter().zip(&self.end_ns) {
            let (count, [_, last_ns]) = seen.entry(symbol).or_insert((0, [time_ns; 2]));
            *count += 1;
            *last_ns = time_ns;
        }
        let as_often = seen.into_iter().filter(|(_, (count, _))| *count == times);
        let distance =
            |[first_ns, last_ns]: [i64; 2]| first_ns.abs_diff(from_ns).saturating_add(last_ns.abs_diff(to_ns));
        as_often.min_by_key(|&(symbol, (_, span_ns))| (distance(span_ns), symbol)).map(|(symbol, _)| symbol)
    }

    /// `series` has the entries and exits of one step.
    pub fn mark_of_function(&self, series: &[[i64; 2]]) -> Mark {
        let (enter_ns, exit_ns) = (series[0][0], series[series.len() - 1][1]);
        let seq = self.end_ns.partition_point(|&end_ns| end_ns < enter_ns);
        Mark { seq: seq.min(self.symbols.len().saturating_sub(1)), function_ns: Some([enter_ns, exit_ns]) }
    }

    fn start_at(&self, seq: usize) -> Start {
        let time_ns = self.begin_ns.get(seq).or(self.end_ns.last());
        Start { seq, time_ns: time_ns.copied().unwrap_or(0) }
    }
}

impl Steps {
    pub fn around(bursts: &Bursts, marks: &[Mark]) -> Option<Self> {
        let &[first, second, ..] = marks else { return None };
        let last = marks[marks.len() - 1];
        let symbols = bursts.symbols.as_slice();
        let in_loop: FxHashSet<u64> = symbols[first.seq..last.seq].iter().copied().collect();
        let is_in_loop = |symbol: &&u64| in_loop.contains(symbol);
        let before = symbols[..first.seq].iter().rev().take_while(is_in_loop).count();
        let head = &symbols[first.seq - before.min((second.seq - first.seq).saturating_sub(1))..first.seq];
        let longest = marks.windows(2).map(|pair| pair[1].seq - pair[0].seq).max().unwrap_or(0);
        let tail_length = symbols[last.seq..].iter().take(longest).take_while(is_in_loop).count();
        let tail = &symbols[last.seq..last.seq + tail_length];

        // A step is recognised by the first call that only heads have, which comes `lead` calls after its beginning.
        let in_tail: FxHashSet<u64> = tail.iter().copied().collect();
        let only_in_head: FxHashSet<u64> = head.iter().copied().filter(|symbol| !in_tail.contains(symbol)).collect();
        let lead = head.iter().take_while(|symbol| in_tail.contains(symbol)).count();
        let mut seqs = vec![first.seq - head.len()];
        for pair in marks.windows(2) {
            let earliest = pair[1].seq.min(pair[0].seq + 1);
            let recognised = (earliest..pair[1].seq).find(|&seq| only_in_head.contains(&symbols[seq]));
            seqs.push(recognised.unwrap_or(pair[1].seq).saturating_sub(lead).max(earliest));
        }

        let start_of = |(seq, mark): (usize, &Mark)| match mark.function_ns {
            Some([enter_ns, _]) if seq == mark.seq => Start { seq, time_ns: enter_ns },
            _ => bursts.start_at(seq),
        };
        let mut starts: Vec<Start> = seqs.into_iter().zip(marks).map(start_of).collect();
        let mut end = bursts.start_at(last.seq + tail_length);
        end.time_ns = end.time_ns.max(last.function_ns.map_or(0, |[_, exit_ns]| exit_ns));
        starts.push(end);
        let time_of =
            |mark: &Mark| mark.function_ns.map_or(bursts.start_at(mark.seq + 1).time_ns, |[_, exit_ns]| exit_ns);
        Some(Self { starts, marks_ns: marks.iter().map(time_of).collect() })
    }

    pub fn count(&self) -> usize {
        self.marks_ns.len()
    }
}

/// In a trace that begins in mid-run, drops the first step of the ranks that have one which others lack.
pub(super) fn line_up(by_rank: &mut BTreeMap<i32, Steps>) {
    let fewest = by_rank.values().map(Steps::count).min();
    let of_fewest = by_rank.values().filter(|steps| Some(steps.count()) == fewest);
    let Some(common_ns) = of_fewest.map(|steps| steps.marks_ns[0]).max() else { return };
    for steps in by_rank.values_mut().filter(|steps| Some(steps.count()) != fewest) {
        if steps.marks_ns[1].abs_diff(common_ns) < steps.marks_ns[0].abs_diff(common_ns) {
            steps.starts.remove(0);
            steps.marks_ns.remove(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a call, and `M` is the marker.
    fn steps(calls: &str) -> Vec<&str> {
        let times: Vec<i64> = (0..calls.len() as i64).collect();
        let bursts = Bursts { symbols: calls.bytes().map(u64::from).collect(), begin_ns: times.clone(), end_ns: times };
        let steps = Steps::around(&bursts, &bursts.marks_of_calls(&[(b'M'.into(), 1)]).collect::<Vec<_>>()).unwrap();
        steps.starts.windows(2).map(|pair| &calls[pair[0].seq..pair[1].seq]).collect()
    }

    #[test]
    fn a_step_begins_at_the_same_call_however_it_polls_reorders_or_writes_output() {
        assert_eq!(steps("xyabMcbappMcOappbMcz"), ["abMc", "bappMcO", "appbMc"]);
        assert_eq!(steps("xabMabbbbMabMz"), ["abM", "abbbbM", "abM"]);
        assert_eq!(steps("xhaMhhaMhhaMhz"), ["haMh", "haMh", "haMh"]);
    }
}

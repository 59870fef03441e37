//! The epochs of a run, their links to those of another, and the units of work that they are grouped into.

use std::ops::Range;

use datafusion::arrow::array::RecordBatch;

use super::align::{Landmark, align};
use super::overlap::Detail;
use super::shift;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, module, quoted};
use crate::lake::{Lake, Run, Table};
use crate::model::ThreadId;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Epoch {
    pub thread: ThreadId,
    /// Its first burst's place among all of the run's, and in its thread.
    pub first_row: u64,
    pub first_seq: u64,
    pub bursts: u64,
    digest: i64,
}

impl Epoch {
    pub fn rows(&self) -> Range<u64> {
        self.first_row..self.first_row + self.bursts
    }

    fn identity(&self) -> (ThreadId, u64, i64) {
        (self.thread, self.bursts, self.digest)
    }

    fn part(self, start: u64, most: u64) -> Self {
        Self {
            first_row: self.first_row + start,
            first_seq: self.first_seq + start,
            bursts: most.min(self.bursts - start),
            ..self
        }
    }
}

/// The other run's epoch for one of the base's.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Link {
    pub other: Epoch,
    pub is_identical: bool,
    /// An epoch just like it was left out, so it may really belong to another iteration.
    pub is_ambiguous: bool,
}

pub(super) fn scan(lake: &Lake, run: &Run, query: &Query) -> Result<RecordBatch> {
    let engine = Engine::new(lake)?.with_functions();
    engine.attach("run_bursts", lake, &run.table(Table::Bursts))?;
    engine.collect(query)
}

pub(super) fn load(lake: &Lake, run: &Run, detail: Detail) -> Result<Vec<Epoch>> {
    let side = |side: &str| {
        let parts = [("call", true), ("site", detail.sites), ("peers", detail.peers), ("bytes", detail.sizes)];
        parts
            .iter()
            .filter(|(_, is_shared)| *is_shared)
            .map(|(part, _)| format!("{side}_{part}"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let signature =
        if detail == Detail::ALL { "signature".to_owned() } else { format!("{}, {}", side("prev"), side("next")) };
    let rows = scan(
        lake,
        run,
        &module!("survey/epochs").fill("signature", signature + if detail.sizes { ", failed_polls" } else { "" }),
    )?;
    let [ranks, threads, bursts, digests] = ["rank", "thread", "bursts", "digest"].map(|name| rows.integers(name));
    let (ranks, threads, bursts, digests) = (ranks?, threads?, bursts?, digests?);
    let mut epochs: Vec<Epoch> = Vec::with_capacity(rows.num_rows());
    for row in 0..rows.num_rows() {
        let thread = ThreadId { rank: ranks.value(row) as i32, thread: threads.value(row) as i32 };
        let first_row = epochs.last().map_or(0, |last| last.rows().end);
        let first_seq =
            epochs.last().filter(|last| last.thread == thread).map_or(0, |last| last.first_seq + last.bursts);
        epochs.push(Epoch {
            thread,
            first_row,
            first_seq,
            bursts: bursts.value(row) as u64,
            digest: digests.value(row),
        });
    }
    Ok(epochs)
}

/// The rows of each thread.
pub(super) fn threads(epochs: &[Epoch]) -> Vec<(ThreadId, Range<u64>)> {
    let threads = epochs.chunk_by(|a, b| a.thread == b.thread);
    threads.map(|own| (own[0].thread, own[0].first_row..own[own.len() - 1].rows().end)).collect()
}

/// Two runs, each with its epochs.
pub(super) type Sides<'a> = [(&'a Run, &'a [Epoch]); 2];

/// Links the epochs of two runs. An anchor that both have sharpens the alignment.
pub(super) fn link(lake: &Lake, sides: Sides, detail: Detail, anchor: Option<&str>) -> Result<Vec<Option<Link>>> {
    let [(_, base), (_, other)] = sides;
    if base.iter().map(Epoch::identity).eq(other.iter().map(Epoch::identity)) {
        return Ok(other.iter().map(|&other| Some(Link { other, is_identical: true, is_ambiguous: false })).collect());
    }
    link_threads(lake, sides, detail, anchor, |own, theirs| (align(own, theirs), false))
}

/// The links, if the work shows that a thread's tracing began later in one run than in the other.
pub(super) fn link_shifted(
    lake: &Lake,
    sides: Sides,
    detail: Detail,
    counter: Option<&str>,
) -> Result<Option<Vec<Option<Link>>>> {
    let mut found = None;
    link_threads(lake, sides, detail, counter, |own, theirs| {
        found = found.or_else(|| shift::find(own, theirs, &align(own, theirs), None));
        (vec![None; own.len()], false)
    })?;
    if found.is_none() {
        return Ok(None);
    }
    let links = link_threads(lake, sides, detail, counter, |own, theirs| {
        let places = align(own, theirs);
        let Some(shift) = shift::find(own, theirs, &places, found) else { return (places, false) };
        let (own_start, their_start) = ((-shift).max(0) as usize, shift.max(0) as usize);
        let rest = align(&own[own_start..], &theirs[their_start..]).into_iter().map(|place| Some(place? + their_start));
        (std::iter::repeat_n(None, own_start).chain(rest).collect(), true)
    })?;
    Ok(Some(links))
}

/// `place` gives each epoch of a thread its place in the other run's, and says whether the work confirms those.
fn link_threads(
    lake: &Lake,
    sides: Sides,
    detail: Detail,
    anchor: Option<&str>,
    mut place: impl FnMut(&[Landmark], &[Landmark]) -> (Vec<Option<usize>>, bool),
) -> Result<Vec<Option<Link>>> {
    let [(_, base), (_, other)] = sides;
    let [base_marks, other_marks] = sides.map(|(run, epochs)| landmarks(lake, run, epochs, detail, anchor));
    let (base_marks, other_marks) = (base_marks?, other_marks?);
    let mut links = Vec::with_capacity(base.len());
    for own in base.chunk_by(|a, b| a.thread == b.thread) {
        let thread = own[0].thread;
        let theirs = other.partition_point(|e| e.thread < thread)..other.partition_point(|e| e.thread <= thread);
        let (own_marks, their_marks) = (&base_marks[links.len()..][..own.len()], &other_marks[theirs.clone()]);
        let (places, are_confirmed) = place(own_marks, their_marks);
        let mut is_linked = vec![false; their_marks.len()];
        places.iter().flatten().for_each(|&place| is_linked[place] = true);
        let skipped_own = own_marks.iter().zip(&places).filter(|(_, place)| place.is_none()).map(|(mark, _)| mark);
        let skipped_theirs =
            their_marks.iter().zip(is_linked).filter(|(_, is_linked)| !is_linked).map(|(mark, _)| mark);
        let skipped: rustc_hash::FxHashSet<i64> = skipped_own.chain(skipped_theirs).map(|mark| mark.digest).collect();
        links.extend(own.iter().zip(places).map(|(epoch, place)| {
            let other = other[theirs.start + place?];
            Some(Link {
                other,
                is_identical: epoch.identity() == other.identity(),
                is_ambiguous: !are_confirmed && skipped.contains(&epoch.digest),
            })
        }));
    }
    Ok(links)
}

fn landmarks(lake: &Lake, run: &Run, epochs: &[Epoch], detail: Detail, anchor: Option<&str>) -> Result<Vec<Landmark>> {
    let anchor = format!("{}::DOUBLE", anchor.map_or_else(|| "NULL".to_owned(), quoted));
    let rows = scan(lake, run, &detail.bind(module!("survey/landmarks")).fill("anchor", anchor))?;
    let (openers, times, anchors) = (rows.integers("opener")?, rows.floats("useful_ns")?, rows.floats("anchor")?);
    let marks = epochs.iter().zip(&openers).zip(times.values()).zip(&anchors);
    let mark = |(((epoch, opener), &useful_ns), anchor): (((&Epoch, _), _), _)| Landmark {
        opener,
        digest: epoch.digest,
        bursts: epoch.bursts,
        useful_ns,
        anchor,
    };
    Ok(marks.map(mark).collect())
}

/// Cuts each epoch that is longer than `bursts` into pieces, if every run has the same calls in it or lacks it.
/// `links` has a list for each of those runs, and is cut likewise.
pub(super) fn cut_identical(epochs: &[Epoch], links: &mut [&mut Vec<Option<Link>>], bursts: u64) -> Vec<Epoch> {
    let whole: Vec<Vec<Option<Link>>> = links.iter_mut().map(|own| std::mem::take(*own)).collect();
    let mut pieces = Vec::with_capacity(epochs.len());
    for (index, epoch) in epochs.iter().enumerate() {
        let is_cut = epoch.bursts > bursts && whole.iter().all(|own| own[index].is_none_or(|link| link.is_identical));
        for start in (0..if is_cut { epoch.bursts } else { 1 }).step_by(bursts as usize) {
            let piece = |of: Epoch| if is_cut { of.part(start, bursts) } else { of };
            pieces.push(piece(*epoch));
            for (cut, own) in links.iter_mut().zip(&whole) {
                cut.push(own[index].map(|link| Link { other: piece(link.other), ..link }));
            }
        }
    }
    pieces
}

/// Cuts the epochs into ranges of about `bursts` bursts. A longer epoch is a range of its own.
pub(super) fn units(epochs: &[Epoch], bursts: u64) -> Vec<Range<usize>> {
    let mut units: Vec<Range<usize>> = Vec::new();
    for (index, epoch) in epochs.iter().enumerate() {
        match units.last_mut() {
            Some(unit) if epoch.rows().end - epochs[unit.start].first_row <= bursts => unit.end = index + 1,
            _ => units.push(index..index + 1),
        }
    }
    units
}

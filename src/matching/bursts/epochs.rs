//! The epochs of a run, their links to those of another, and the units of work that they are grouped into.

use std::ops::Range;

use datafusion::arrow::array::{Array, RecordBatch};
use rustc_hash::FxHashSet;

use super::align::{Landmark, align};
use super::detail::Detail;
use super::shift;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, module, quoted};
use crate::lake::{Lake, Run, Table};
use crate::model::ThreadId;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Epoch {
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

    /// Its bursts in the run that has the most.
    pub fn length_with(&self, links: impl Iterator<Item = Option<Link>>) -> u64 {
        links.flatten().map(|link| link.other.bursts).fold(self.bursts, u64::max)
    }

    pub fn part(self, start: u64, most: u64) -> Self {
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
pub(crate) struct Link {
    pub other: Epoch,
    pub is_identical: bool,
    /// An epoch just like it was left out, so it may really belong to another iteration.
    pub is_ambiguous: bool,
    /// Its thread began later in one run, and the work has shown by how much.
    pub is_placed_by_work: bool,
}

pub(crate) fn scan(lake: &Lake, run: &Run, query: &Query) -> Result<RecordBatch> {
    let engine = Engine::new(lake)?.with_functions();
    engine.attach("run_bursts", lake, &run.table(Table::Bursts))?;
    engine.collect(query)
}

/// The stored columns that an epoch's digest is made of.
pub(crate) fn compared_columns(detail: Detail) -> Vec<String> {
    let mut columns = Vec::new();
    if detail == Detail::ALL {
        columns.push("signature".to_owned());
    } else {
        let parts = [("call", true), ("site", detail.sites), ("peers", detail.peers), ("bytes", detail.sizes)];
        for side in ["prev", "next"] {
            for (part, is_shared) in parts {
                if is_shared {
                    columns.push(format!("{side}_{part}"));
                }
            }
        }
    }
    if detail.sizes {
        columns.push("failed_polls".to_owned());
    }
    columns
}

pub(crate) fn load(lake: &Lake, run: &Run, detail: Detail) -> Result<Vec<Epoch>> {
    let query = module!("survey/epochs").fill("compared", compared_columns(detail).join(", "));
    let rows = scan(lake, run, &query)?;
    let ranks = rows.integers("rank")?;
    let threads = rows.integers("thread")?;
    let bursts = rows.integers("bursts")?;
    let digests = rows.integers("digest")?;
    let mut epochs: Vec<Epoch> = Vec::with_capacity(rows.num_rows());
    for row in 0..rows.num_rows() {
        let thread = ThreadId { rank: ranks.value(row) as i32, thread: threads.value(row) as i32 };
        let first_row = epochs.last().map_or(0, |last| last.rows().end);
        let first_seq = match epochs.last() {
            Some(last) if last.thread == thread => last.first_seq + last.bursts,
            _ => 0,
        };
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

/// The rows of some consecutive epochs, of which there must be one.
pub(crate) fn rows_of(epochs: &[Epoch]) -> Range<u64> {
    epochs[0].first_row..epochs[epochs.len() - 1].rows().end
}

/// A run with its epochs.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub run: &'a Run,
    pub epochs: &'a [Epoch],
}

impl Side<'_> {
    /// The rows of each thread.
    pub fn threads(self) -> Vec<(ThreadId, Range<u64>)> {
        let threads = self.epochs.chunk_by(|a, b| a.thread == b.thread);
        threads.map(|own| (own[0].thread, rows_of(own))).collect()
    }

    /// The places of one thread's epochs.
    fn places_of(self, thread: ThreadId) -> Range<usize> {
        let start = self.epochs.partition_point(|epoch| epoch.thread < thread);
        let end = self.epochs.partition_point(|epoch| epoch.thread <= thread);
        start..end
    }

    fn landmarks(self, lake: &Lake, detail: Detail, anchor: Option<&str>) -> Result<Vec<Landmark>> {
        let anchor = format!("{}::DOUBLE", anchor.map_or_else(|| "NULL".to_owned(), quoted));
        let query = detail.bind(module!("survey/landmarks")).fill("anchor", anchor);
        let rows = scan(lake, self.run, &query)?;
        let openers = rows.integers("opener")?;
        let times = rows.floats("useful_ns")?;
        let anchors = rows.floats("anchor")?;
        let landmark = |(row, epoch): (usize, &Epoch)| Landmark {
            opener: openers.is_valid(row).then(|| openers.value(row)),
            digest: epoch.digest,
            bursts: epoch.bursts,
            useful_ns: times.value(row),
            anchor: anchors.is_valid(row).then(|| anchors.value(row)),
        };
        Ok((0..rows.num_rows()).zip(self.epochs).map(landmark).collect())
    }
}

/// The two runs that are compared.
#[derive(Clone, Copy)]
pub(crate) struct Sides<'a> {
    pub base: Side<'a>,
    pub other: Side<'a>,
}

/// Links the epochs of two runs. An anchor that both have sharpens the alignment.
pub(crate) fn link(lake: &Lake, sides: Sides, detail: Detail, anchor: Option<&str>) -> Result<Vec<Option<Link>>> {
    let Sides { base, other } = sides;
    if base.epochs.iter().map(Epoch::identity).eq(other.epochs.iter().map(Epoch::identity)) {
        let identical =
            |&other| Some(Link { other, is_identical: true, is_ambiguous: false, is_placed_by_work: false });
        return Ok(other.epochs.iter().map(identical).collect());
    }
    let landmarks = Landmarks::load(lake, sides, detail, anchor)?;
    let mut links = Vec::with_capacity(base.epochs.len());
    for thread in landmarks.threads() {
        links.extend(thread.links_by_calls(thread.align()));
    }
    Ok(links)
}

/// The links, if the work shows that a thread's tracing began later in one run than in the other.
pub(crate) fn link_shifted(
    lake: &Lake,
    sides: Sides,
    detail: Detail,
    counter: Option<&str>,
) -> Result<Option<Vec<Option<Link>>>> {
    let landmarks = Landmarks::load(lake, sides, detail, counter)?;
    let Some(expected) = landmarks.threads().find_map(|thread| thread.find_shift(&thread.align(), None)) else {
        return Ok(None);
    };
    let mut links = Vec::with_capacity(sides.base.epochs.len());
    for thread in landmarks.threads() {
        let places = thread.align();
        links.extend(match thread.find_shift(&places, Some(expected)) {
            Some(shift) => thread.links(thread.align_shifted(shift), None),
            None => thread.links_by_calls(places),
        });
    }
    Ok(Some(links))
}

/// A landmark for each epoch of both runs.
pub(crate) struct Landmarks<'a> {
    sides: Sides<'a>,
    base: Vec<Landmark>,
    other: Vec<Landmark>,
}

impl<'a> Landmarks<'a> {
    pub fn load(lake: &Lake, sides: Sides<'a>, detail: Detail, anchor: Option<&str>) -> Result<Self> {
        let base = sides.base.landmarks(lake, detail, anchor)?;
        let other = sides.other.landmarks(lake, detail, anchor)?;
        Ok(Self { sides, base, other })
    }

    /// Each thread of the base.
    pub fn threads(&self) -> impl Iterator<Item = Thread<'_>> {
        let Sides { base, other } = self.sides;
        base.epochs.chunk_by(|a, b| a.thread == b.thread).map(move |own| {
            let thread = own[0].thread;
            let theirs = other.places_of(thread);
            Thread {
                own,
                own_marks: &self.base[base.places_of(thread)],
                theirs: &other.epochs[theirs.clone()],
                their_marks: &self.other[theirs],
            }
        })
    }
}

/// One thread's epochs in the base and in the other run, which may have none.
pub(crate) struct Thread<'a> {
    pub own: &'a [Epoch],
    pub own_marks: &'a [Landmark],
    pub theirs: &'a [Epoch],
    pub their_marks: &'a [Landmark],
}

impl Thread<'_> {
    /// For each of the base's epochs, its place among the other run's.
    fn align(&self) -> Vec<Option<usize>> {
        align(self.own_marks, self.their_marks)
    }

    fn find_shift(&self, places: &[Option<usize>], expected: Option<isize>) -> Option<isize> {
        shift::find(self.own_marks, self.their_marks, places, expected)
    }

    /// Like [`Self::align`], without the epochs that one run traced before the other began.
    fn align_shifted(&self, shift: isize) -> Vec<Option<usize>> {
        let own_start = (-shift).max(0) as usize;
        let their_start = shift.max(0) as usize;
        let rest = align(&self.own_marks[own_start..], &self.their_marks[their_start..]);
        let mut places = vec![None; own_start];
        places.extend(rest.into_iter().map(|place| Some(place? + their_start)));
        places
    }

    /// The links for places that no work confirms: an epoch is ambiguous if one just like it was left out.
    fn links_by_calls(&self, places: Vec<Option<usize>>) -> Vec<Option<Link>> {
        let mut left_out = FxHashSet::default();
        let mut is_linked = vec![false; self.theirs.len()];
        for (epoch, &place) in self.own.iter().zip(&places) {
            if let Some(place) = place {
                is_linked[place] = true;
            } else {
                left_out.insert(epoch.digest);
            }
        }
        for (epoch, is_linked) in self.theirs.iter().zip(is_linked) {
            if !is_linked {
                left_out.insert(epoch.digest);
            }
        }
        self.links(places, Some(&left_out))
    }

    /// There are no `ambiguous_digests` where the work confirms the places.
    fn links(&self, places: Vec<Option<usize>>, ambiguous_digests: Option<&FxHashSet<i64>>) -> Vec<Option<Link>> {
        let link = |(epoch, place): (&Epoch, Option<usize>)| {
            let other = self.theirs[place?];
            Some(Link {
                other,
                is_identical: epoch.identity() == other.identity(),
                is_ambiguous: ambiguous_digests.is_some_and(|digests| digests.contains(&epoch.digest)),
                is_placed_by_work: ambiguous_digests.is_none(),
            })
        };
        self.own.iter().zip(places).map(link).collect()
    }
}

/// Each epoch's [length](Epoch::length_with), where `links` has a list for each other run.
pub(crate) fn lengths(epochs: &[Epoch], links: &[&[Option<Link>]]) -> Vec<u64> {
    let length = |(index, epoch): (usize, &Epoch)| epoch.length_with(links.iter().map(|links| links[index]));
    epochs.iter().enumerate().map(length).collect()
}

/// Cuts epochs of these lengths into ranges of about `bursts` bursts. A longer epoch is a range of its own.
pub(crate) fn units(lengths: &[u64], bursts: u64) -> Vec<Range<usize>> {
    let mut units: Vec<Range<usize>> = Vec::new();
    let mut filled = 0;
    for (index, &length) in lengths.iter().enumerate() {
        filled += length;
        match units.last_mut() {
            Some(unit) if filled <= bursts => unit.end = index + 1,
            _ => {
                units.push(index..index + 1);
                filled = length;
            }
        }
    }
    units
}

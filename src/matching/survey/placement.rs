//! Finds the steps that nothing places.
//!
//! Where one run has fewer steps than the other, the alignment must leave some out. If the steps make the same calls and
//! do the same work, it can only guess which. This says where else each step's twin could lie, and `units/draws.rs` says
//! what that costs.

use std::ops::Range;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::columnar::BatchExt;
use crate::lake::{Lake, Table};
use crate::matching::bursts::agreement::far_from;
use crate::matching::bursts::align::{Landmark, relative_difference};
use crate::matching::bursts::detail::Detail;
use crate::matching::bursts::epochs::{Epoch, Landmarks, Link, Side, Sides, Thread};
use crate::model::{Call, Phase};

/// The epochs that are tried on either side of a link: the nearest, the farthest, and as many from between them.
const TRIED_EPOCHS: usize = 64;
/// The noise of the epochs' totals is this quantile of their differences in linked epochs.
const NOISE_QUANTILE: f64 = 0.9;
/// The alignment chose those epochs for being close, so another step may differ this many times as much.
const NOISE_MARGIN: f64 = 3.0;
/// The calls tell steps apart if this share of the linked epochs are identical.
const MOSTLY_IDENTICAL: f64 = 0.9;
/// A trace that shows the start or the end of MPI does so within this many bursts of its own.
const EDGE_BURSTS: u64 = 64;

/// An epoch of the base whose twins could lie elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Unplaced {
    pub rows: Range<u64>,
    pub possible: Possible,
    /// The share of the possible steps that the other run has. Nothing is known of the rest.
    pub traced_share: f64,
}

/// The other run's rows in which the twins could lie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Possible {
    /// In any of the epochs that these rows hold.
    Epochs(Range<u64>),
    /// In this one epoch, which has `surplus` more bursts than the base's, or fewer. They may be its first or its last.
    Shifted { epoch: Range<u64>, surplus: i64 },
    /// Nowhere, since the other run ended earlier. These last rows show how far the values can have changed since.
    Beyond(Range<u64>),
}

impl Unplaced {
    /// Where the twin of one of its bursts could lie.
    pub fn window(&self, row: u64) -> Range<u64> {
        match &self.possible {
            Possible::Epochs(rows) | Possible::Beyond(rows) => rows.clone(),
            Possible::Shifted { epoch, surplus } => {
                let place = (epoch.start + row - self.rows.start) as i64;
                moved_into(place + surplus.min(&0)..place + surplus.max(&0) + 1, epoch)
            }
        }
    }
}

/// Those that have any of the base's `rows`.
pub(crate) fn within<'a>(all: &'a [Unplaced], rows: &Range<u64>) -> &'a [Unplaced] {
    let first = all.partition_point(|epoch| epoch.rows.end <= rows.start);
    let end = all.partition_point(|epoch| epoch.rows.start < rows.end);
    &all[first..end]
}

/// A step beyond the bounds was not traced, so one as far away on the other side stands for it.
fn moved_into(wanted: Range<i64>, bounds: &Range<u64>) -> Range<u64> {
    let length = ((wanted.end - wanted.start) as u64).min(bounds.end - bounds.start);
    let start = (wanted.start.max(0) as u64).clamp(bounds.start, bounds.end - length);
    start..start + length
}

/// In the order of the base. `anchor` is a counter that both runs have.
pub(crate) fn find(
    lake: &Lake,
    sides: Sides,
    detail: Detail,
    anchor: Option<&str>,
    links: &[Option<Link>],
) -> Result<Vec<Unplaced>> {
    let Sides { base, other } = sides;
    let (own, theirs) = (Edges::of(lake, base)?, Edges::of(lake, other)?);
    let are_both_cut = (base.run.is_cut || own.lacks_one_of(theirs)) && (other.run.is_cut || theirs.lacks_one_of(own));
    let is_any_left_out = base.epochs.len() != other.epochs.len() || links.iter().any(Option::is_none);
    let mut unplaced = Vec::new();
    if is_any_left_out || are_both_cut {
        let landmarks = Landmarks::load(lake, sides, detail, anchor)?;
        let mut rest = links;
        for thread in landmarks.threads() {
            let (own_links, later) = rest.split_at(thread.own.len());
            rest = later;
            unplaced.extend(among_epochs(&thread, own_links, are_both_cut));
        }
    }
    let first_epochs = base.epochs.iter().zip(links).filter(|(epoch, _)| epoch.first_seq == 0);
    let mut in_first_epochs = Vec::new();
    for (epoch, link) in first_epochs.filter(|(epoch, _)| within(&unplaced, &epoch.rows()).is_empty()) {
        let Some(Link { other, .. }) = link else { continue };
        in_first_epochs.extend(if own.has_start && theirs.has_start {
            after_the_end(epoch, other).filter(|_| !theirs.has_end)
        } else {
            shifted(epoch, other, are_both_cut)
        });
    }
    unplaced.extend(in_first_epochs);
    unplaced.sort_by_key(|epoch| epoch.rows.start);
    Ok(unplaced)
}

/// Whether a run's first thread shows `MPI_Init` and `MPI_Finalize`.
#[derive(Clone, Copy)]
struct Edges {
    has_start: bool,
    has_end: bool,
}

impl Edges {
    fn of(lake: &Lake, side: Side) -> Result<Self> {
        let rows = side.threads().first().map_or(0..0, |(_, rows)| rows.clone());
        let shows = |rows: Range<u64>, phase: Phase| -> Result<bool> {
            let calls = lake.read_rows(&side.run.table(Table::Bursts), &[rows], &["next_call"])?.texts("next_call")?;
            Ok(calls.iter().flatten().any(|call| Call::named(call).phase == phase))
        };
        Ok(Self {
            has_start: shows(rows.start..rows.end.min(rows.start + EDGE_BURSTS), Phase::Init)?,
            has_end: shows(rows.end.saturating_sub(EDGE_BURSTS).max(rows.start)..rows.end, Phase::Finalize)?,
        })
    }

    fn lacks_one_of(self, other: Self) -> bool {
        (other.has_start && !self.has_start) || (other.has_end && !self.has_end)
    }
}

/// No collective begins a thread's first epoch. In a program without any, that epoch holds all its steps.
fn shifted(own: &Epoch, theirs: &Epoch, are_both_cut: bool) -> Option<Unplaced> {
    let surplus = if are_both_cut { theirs.bursts as i64 } else { theirs.bursts as i64 - own.bursts as i64 };
    (surplus != 0).then(|| Unplaced {
        rows: own.rows(),
        possible: Possible::Shifted { epoch: theirs.rows(), surplus },
        traced_share: traced_share(theirs.bursts, surplus.unsigned_abs()),
    })
}

/// The same where both runs show their start, and the other one ends early.
fn after_the_end(own: &Epoch, theirs: &Epoch) -> Option<Unplaced> {
    let missing = own.bursts.checked_sub(theirs.bursts).filter(|&missing| missing > 0)?;
    Some(Unplaced {
        rows: own.first_row + theirs.bursts..own.rows().end,
        possible: Possible::Beyond(theirs.rows().end - missing.min(theirs.bursts)..theirs.rows().end),
        traced_share: traced_share(theirs.bursts, missing),
    })
}

/// A trace that is shorter than what it lacks cannot show that the values stay the same for so long.
fn traced_share(traced: u64, possible: u64) -> f64 {
    (traced as f64 / possible.max(1) as f64).min(1.0)
}

fn among_epochs(thread: &Thread, links: &[Option<Link>], are_both_cut: bool) -> Vec<Unplaced> {
    if links.iter().flatten().any(|link| link.is_placed_by_work) {
        return Vec::new();
    }
    let place_of = |link: Link| thread.theirs.partition_point(|epoch| epoch.first_row < link.other.first_row);
    let places: Vec<Option<usize>> = links.iter().map(|link| link.map(place_of)).collect();
    let steps = Steps::new(thread.own_marks, thread.their_marks, &places);
    let reaches = if are_both_cut { vec![0..thread.theirs.len(); places.len()] } else { steps.reaches() };
    let untraced = places.iter().filter(|place| place.is_none()).count();
    let traced_share = traced_share(thread.theirs.len() as u64, untraced as u64);
    let mut unplaced = Vec::new();
    for (index, reach) in reaches.into_iter().enumerate() {
        let Some(possible) = steps.possible(index, reach) else { continue };
        let rows = thread.theirs[possible.start].first_row..thread.theirs[possible.end - 1].rows().end;
        unplaced.push(Unplaced { rows: thread.own[index].rows(), possible: Possible::Epochs(rows), traced_share });
    }
    unplaced
}

/// One thread's epochs in both runs, as they were aligned.
struct Steps<'a> {
    own: &'a [Landmark],
    theirs: &'a [Landmark],
    /// For each of the base's epochs, its place among the other run's.
    places: &'a [Option<usize>],
    /// For each of them, how many of the other run's epochs lie before it.
    positions: Vec<usize>,
    do_calls_tell: bool,
    /// The share by which the totals of the same step can differ.
    noise: f64,
}

/// By their anchors, or else their times.
fn difference(own: &Landmark, theirs: &Landmark) -> f64 {
    let (own, theirs) = own.anchor.zip(theirs.anchor).unwrap_or((own.useful_ns, theirs.useful_ns));
    relative_difference(own, theirs)
}

impl<'a> Steps<'a> {
    fn new(own: &'a [Landmark], theirs: &'a [Landmark], places: &'a [Option<usize>]) -> Self {
        let linked = || own.iter().zip(places).filter_map(|(epoch, place)| Some((epoch, &theirs[(*place)?])));
        let identical = linked().filter(|(own, theirs)| own.digest == theirs.digest).count();
        let mut differences: Vec<f64> = linked().map(|(own, theirs)| difference(own, theirs)).collect();
        differences.sort_unstable_by(f64::total_cmp);
        let quantile = differences.get((NOISE_QUANTILE * differences.len() as f64) as usize).unwrap_or(&0.0);
        let mut positions = Vec::with_capacity(places.len());
        let mut next = 0;
        for place in places {
            positions.push(place.unwrap_or(next));
            next = place.map_or(next, |place| place + 1);
        }
        let do_calls_tell = identical as f64 >= MOSTLY_IDENTICAL * differences.len() as f64;
        Self { own, theirs, places, positions, do_calls_tell, noise: NOISE_MARGIN * quantile }
    }

    /// The collectives that begin an epoch that either run has and the other lacks.
    fn left_out_openers(&self) -> FxHashSet<Option<i64>> {
        let taken: FxHashSet<usize> = self.places.iter().flatten().copied().collect();
        let own = self.own.iter().zip(self.places).filter(|(_, place)| place.is_none()).map(|(epoch, _)| epoch);
        let theirs = self.theirs.iter().enumerate().filter(|(place, _)| !taken.contains(place)).map(|(_, epoch)| epoch);
        own.chain(theirs).map(|epoch| epoch.opener).collect()
    }

    /// For each of the base's epochs, the places that it could have, had other epochs been left out. A collective that
    /// both runs make equally often is a landmark, and no step moves past one.
    fn reaches(&self) -> Vec<Range<usize>> {
        let left_out = self.left_out_openers();
        let is_landmark = |epoch: &Landmark| epoch.opener.is_some() && !left_out.contains(&epoch.opener);
        let mut reaches = vec![0..0; self.own.len()];
        let (mut own_start, mut their_start) = (0, 0);
        for own_end in (0..=self.own.len()).filter(|&index| self.own.get(index).is_none_or(is_landmark)) {
            let their_end = self.positions.get(own_end).copied().unwrap_or(self.theirs.len());
            self.reach_between(own_start..own_end, their_start..their_end, &mut reaches);
            (own_start, their_start) = (own_end + 1, their_end + 1);
        }
        reaches
    }

    /// Fills in the reaches of the epochs between two landmarks.
    fn reach_between(&self, own: Range<usize>, theirs: Range<usize>, reaches: &mut [Range<usize>]) {
        let linked = self.places[own.clone()].iter().flatten().count();
        let own_left_out = (own.len() - linked) as i64;
        let their_left_out = (theirs.len() - linked) as i64;
        let bounds = theirs.start as u64..theirs.end as u64;
        for (index, unshifted) in own.zip(theirs.start as i64..) {
            let reach = moved_into(unshifted - own_left_out..unshifted + their_left_out + 1, &bounds);
            reaches[index] = reach.start as usize..reach.end as usize;
        }
    }

    /// From the first to the last place within reach that fits an epoch. `None` if only its own does.
    fn possible(&self, index: usize, reach: Range<usize>) -> Option<Range<usize>> {
        let position = self.positions[index];
        let nearest = position.saturating_sub(TRIED_EPOCHS).max(reach.start)..(position + TRIED_EPOCHS).min(reach.end);
        let farthest = reach.clone().take(TRIED_EPOCHS).chain(reach.clone().rev().take(TRIED_EPOCHS));
        let turns = if reach.len() > TRIED_EPOCHS { TRIED_EPOCHS } else { 0 };
        let between = (0..turns).map(|turn| reach.start + far_from(index + turn, reach.len()));
        let others = nearest.chain(farthest).chain(between).filter(|&place| Some(place) != self.places[index]);
        let mut fitting = others.filter(|&place| self.fits(index, place));
        let first = fitting.next()?;
        let (low, high) = fitting
            .chain(self.places[index])
            .fold((first, first), |(low, high), place| (low.min(place), high.max(place)));
        Some(low..high + 1)
    }

    /// Whether an epoch and its two neighbours are like those at a place. One epoch alone is so by luck too often.
    fn fits(&self, index: usize, place: usize) -> bool {
        let neighbours_fit = |step: isize| {
            let own = inner(self.own, index.checked_add_signed(step));
            let theirs = inner(self.theirs, place.checked_add_signed(step));
            own.zip(theirs).is_none_or(|(own, theirs)| self.are_alike(own, theirs))
        };
        let openers = self.own[index].opener.zip(self.theirs[place].opener);
        openers.is_none_or(|(own, theirs)| own == theirs) && [0, -1, 1].into_iter().all(neighbours_fit)
    }

    fn are_alike(&self, own: &Landmark, theirs: &Landmark) -> bool {
        let have_same_calls = own.digest == theirs.digest || !self.do_calls_tell;
        own.opener == theirs.opener && have_same_calls && difference(own, theirs) <= self.noise
    }
}

/// A thread's first and last epoch may be a part of any step, so they say nothing.
fn inner(epochs: &[Landmark], index: Option<usize>) -> Option<&Landmark> {
    index.filter(|&index| index > 0 && index + 1 < epochs.len()).map(|index| &epochs[index])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matching::bursts::align::align;

    /// For each epoch of the base, its possible places. An epoch is its collective and its work.
    fn possible(own: &[(i64, f64)], theirs: &[(i64, f64)]) -> Vec<Option<Range<usize>>> {
        let mark =
            |&(opener, work): &(i64, f64)| Landmark { opener: Some(opener), anchor: Some(work), ..Landmark::default() };
        let (own, theirs): (Vec<_>, Vec<_>) = (own.iter().map(mark).collect(), theirs.iter().map(mark).collect());
        let places = align(&own, &theirs);
        let steps = Steps::new(&own, &theirs, &places);
        steps.reaches().into_iter().enumerate().map(|(index, reach)| steps.possible(index, reach)).collect()
    }

    #[test]
    fn equal_steps_can_lie_as_far_off_as_steps_are_missing() {
        let step = (1, 500.0);
        assert_eq!(possible(&[step; 20], &[step; 17])[10], Some(7..11));
        assert_eq!(possible(&[step; 17], &[step; 20])[10], Some(10..14));
        assert_eq!(possible(&[step; 20], &[step; 17])[0], Some(0..4));
    }

    #[test]
    fn work_that_varies_places_the_steps() {
        let steps: Vec<_> = (0..20).map(|step| (1, 1e6 + f64::from(step * 7 % 20))).collect();
        assert!(possible(&steps, &steps[3..]).iter().all(Option::is_none));
    }

    #[test]
    fn no_step_moves_past_a_collective_that_both_runs_make_equally_often() {
        let solve = |steps: usize| [vec![(1, 9.0)], vec![(2, 500.0); steps]].concat();
        let possible = possible(&[solve(5), solve(6), solve(5)].concat(), &[solve(5), solve(5), solve(5)].concat());
        assert!(possible[..7].iter().chain(&possible[13..]).all(Option::is_none));
        assert_eq!(possible[10], Some(9..11));
    }
}

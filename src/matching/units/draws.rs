//! Says how likely a burst's values are where [nothing places its step](crate::matching::survey::placement): as likely as those of a step
//! that is drawn from the possible ones. In SQL this would be a join of each burst with a whole window of others.

use std::ops::Range;

use datafusion::arrow::array::{Array, Float64Array, Int64Array};
use rustc_hash::FxHashMap;

use super::matcher::Matcher;
use crate::Result;
use crate::columnar::{BatchExt, as_floats};
use crate::engine::is_right;
use crate::matching::bursts::rows::{Rows, STRUCTURE};
use crate::matching::bursts::sizes::WHOLE_EPOCH_BURSTS;
use crate::matching::bursts::tolerance::Tolerance;
use crate::matching::estimate::candidate::Candidate;
use crate::matching::pair::pairing::{Method, Twins};
use crate::matching::survey::placement::{self, Possible, Unplaced};
use crate::matching::survey::strategy::Partner;

/// The rivals that are drawn for each burst.
const DRAWS: usize = 32;
/// The bursts on either side whose calls and anchors can rule a rival out.
const NEIGHBOURS: isize = 4;
/// More possible rows than this are sampled. The windows are then far longer than the gaps in the sample.
const MAX_RIVALS: u64 = 2 * WHOLE_EPOCH_BURSTS;
const SAMPLED_STRETCH: u64 = 256;
/// In epochs up to this long, a rival must have the burst's place in its epoch.
const SHORT_EPOCH: u64 = 4096;

/// A unit's bursts, and what one run gave them.
pub(crate) struct Given<'a> {
    pub base: &'a Rows,
    pub other: &'a Rows,
    pub twins: &'a Twins,
    pub candidates: &'a [Candidate],
}

/// For each base burst, the share of its possible steps that have the values that it was given.
pub(crate) fn chances(matcher: &Matcher, partner: &Partner, given: &Given) -> Result<Vec<f64>> {
    let mut chances = vec![1.0; given.base.len()];
    let rows = &given.base.ranges[0];
    let unplaced = placement::within(&partner.relation.unplaced, rows);
    if unplaced.is_empty() {
        return Ok(chances);
    }
    let pool = read_pool(matcher, partner, unplaced, rows)?;
    let draws = Draws {
        base: Marks::of(given.base)?,
        other: Marks::of(given.other)?,
        pool: Marks::of(&pool)?,
        values: lent_values(matcher, given.candidates, &pool)?,
        tolerance: partner.relation.tolerance(),
    };
    let classes = draws.pool.classes();
    let twins = given.twins.ids();
    for epoch in unplaced {
        let is_short = epoch.rows.end - epoch.rows.start <= SHORT_EPOCH;
        let is_by_place = is_short && matches!(epoch.possible, Possible::Epochs(_));
        for row in shared_rows(epoch, rows) {
            let id = (row - rows.start) as usize;
            let Some(class) = classes.get(&draws.base.class(id, is_by_place)) else { continue };
            if given.twins.methods[id] != Method::Moved {
                let twin = twins.is_valid(id).then(|| twins.value(id) as usize);
                let rivals = draws.pool.in_window(class, &epoch.window(row));
                chances[id] = draws.chance(id, twin, rivals, epoch.traced_share);
            }
        }
    }
    Ok(chances)
}

fn shared_rows(epoch: &Unplaced, rows: &Range<u64>) -> Range<u64> {
    epoch.rows.start.max(rows.start)..epoch.rows.end.min(rows.end)
}

/// The other run's bursts that could be twins of the base's `rows`.
fn read_pool(matcher: &Matcher, partner: &Partner, unplaced: &[Unplaced], rows: &Range<u64>) -> Result<Rows> {
    let span = |epoch: &Unplaced| {
        let own = shared_rows(epoch, rows);
        epoch.window(own.start).start..epoch.window(own.end - 1).end
    };
    let ranges = sampled(united(unplaced.iter().map(span).collect()), matcher.strategy.scale().bursts(MAX_RIVALS));
    let run = partner.member.run;
    let counters = run.counters.iter().map(|counter| counter.column.as_str());
    let columns: Vec<&str> = STRUCTURE.iter().copied().chain(counters).collect();
    let pool = Rows::read(matcher.strategy.lake, run, &ranges, &columns)?;
    let mut pool = pool.with_keys(&matcher.workspace, partner.relation.detail)?;
    pool.set_anchor(partner.relation.anchor_column())?;
    Ok(pool)
}

/// Ascending ranges that hold the same rows, each once.
fn united(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut united: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match united.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => united.push(range),
        }
    }
    united
}

/// Evenly spaced stretches of the ranges, with about `most` rows.
fn sampled(ranges: Vec<Range<u64>>, most: u64) -> Vec<Range<u64>> {
    let rows: u64 = ranges.iter().map(|range| range.end - range.start).sum();
    if rows <= most {
        return ranges;
    }
    let step = (rows.div_ceil(most) * SAMPLED_STRETCH) as usize;
    let stretches =
        |range: Range<u64>| range.clone().step_by(step).map(move |start| start..range.end.min(start + SAMPLED_STRETCH));
    ranges.into_iter().flat_map(stretches).collect()
}

/// A counter as it was given to the base's bursts, and as the pool has it.
struct Values {
    given: Float64Array,
    in_pool: Float64Array,
}

/// The counters that the base lacks, or all of a run that only repeats the base's.
fn lent_values(matcher: &Matcher, candidates: &[Candidate], pool: &Rows) -> Result<Vec<Values>> {
    let is_lent = |column: &str| matcher.strategy.base.run.counter(column).is_none();
    let all = || candidates.iter().flat_map(|candidate| &candidate.values);
    let lends_any = all().any(|(column, _)| is_lent(column));
    let mut values = Vec::new();
    for (column, given) in all().filter(|(column, _)| is_lent(column) || !lends_any) {
        values.push(Values { given: as_floats(given)?, in_pool: pool.stored.floats(column)? });
    }
    Ok(values)
}

/// What a rival shares with a burst: the call that ends it with its place in the epoch, or that call with its messages.
#[derive(PartialEq, Eq, Hash)]
enum Class {
    ByPlace(i64, i64),
    ByMessages(i64),
}

/// What tells the bursts of one run apart.
struct Marks {
    rows: Vec<u64>,
    are_between_calls: Vec<bool>,
    next_places: Int64Array,
    next_keys: Int64Array,
    places_in_epoch: Int64Array,
    anchors: Float64Array,
}

impl Marks {
    fn of(bursts: &Rows) -> Result<Self> {
        Ok(Self {
            rows: bursts.places().collect(),
            are_between_calls: bursts.are_between_calls()?,
            next_places: bursts.work.integers("next_place")?,
            next_keys: bursts.work.integers("next_key")?,
            places_in_epoch: bursts.work.integers("epoch_seq")?,
            anchors: bursts.work.floats("anchor")?,
        })
    }

    fn class(&self, id: usize, is_by_place: bool) -> Class {
        if is_by_place {
            Class::ByPlace(self.next_places.value(id), self.places_in_epoch.value(id))
        } else {
            Class::ByMessages(self.next_keys.value(id))
        }
    }

    /// The bursts of each class, in order.
    fn classes(&self) -> FxHashMap<Class, Vec<u32>> {
        let mut classes = FxHashMap::<Class, Vec<u32>>::default();
        for id in 0..self.rows.len() {
            for is_by_place in [false, true] {
                classes.entry(self.class(id, is_by_place)).or_default().push(id as u32);
            }
        }
        classes
    }

    fn in_window<'c>(&self, class: &'c [u32], window: &Range<u64>) -> &'c [u32] {
        let place = |row: u64| class.partition_point(|&id| self.rows[id as usize] < row);
        &class[place(window.start)..place(window.end)]
    }

    /// The burst so many rows away, if it was read and lies between calls.
    fn neighbour(&self, id: usize, step: isize) -> Option<usize> {
        let other = id.checked_add_signed(step)?;
        let is_adjacent = *self.rows.get(other)? == self.rows[id].wrapping_add_signed(step as i64);
        (is_adjacent && self.are_between_calls[other]).then_some(other)
    }

    fn anchor(&self, id: usize) -> Option<f64> {
        self.anchors.is_valid(id).then(|| self.anchors.value(id))
    }
}

struct Draws {
    base: Marks,
    other: Marks,
    pool: Marks,
    values: Vec<Values>,
    tolerance: Tolerance,
}

impl Draws {
    /// What the burst was given counts as one step, and each rival that is drawn stands for its share of the others.
    fn chance(&self, id: usize, twin: Option<usize>, rivals: &[u32], traced_share: f64) -> f64 {
        let count = rivals.len().min(DRAWS);
        let weight = rivals.len() as f64 / count as f64;
        let (mut possible, mut alike) = (1.0, 1.0);
        for draw in 0..count {
            // Both ends are drawn, since steps are most often missing at one of them.
            let rival = rivals[draw * (rivals.len() - 1) / (count - 1).max(1)] as usize;
            let is_twin = twin.is_some_and(|twin| self.other.rows[twin] == self.pool.rows[rival]);
            if is_twin || self.is_ruled_out(id, twin, rival) {
                continue;
            }
            if let Some(is_alike) = self.has_given_values(id, rival) {
                possible += weight;
                alike += if is_alike { weight } else { 0.0 };
            }
        }
        // Where the neighbours have ruled out every rival, they place the twin.
        let is_placed = twin.is_some() && possible == 1.0 && count > 1;
        if is_placed { 1.0 } else { traced_share * alike / possible }
    }

    /// `None` if they have no counter in common.
    fn has_given_values(&self, id: usize, rival: usize) -> Option<bool> {
        let known = self.values.iter().filter(|values| values.given.is_valid(id) && values.in_pool.is_valid(rival));
        let mut answers = known.map(|values| is_right(values.given.value(id), values.in_pool.value(rival))).peekable();
        answers.peek()?;
        Some(answers.all(|is_right| is_right))
    }

    fn do_anchors_agree(&self, id: usize, theirs: Option<f64>) -> Option<bool> {
        Some(self.tolerance.admits(self.base.anchor(id)?, theirs?))
    }

    /// A rival is out if it, or a neighbour, differs from the base where the twin does not.
    fn is_ruled_out(&self, id: usize, twin: Option<usize>, rival: usize) -> bool {
        let Some(twin) = twin else { return self.do_anchors_agree(id, self.pool.anchor(rival)) == Some(false) };
        let differs_at = |step: isize| {
            let own = self.base.neighbour(id, step)?;
            let twin = self.other.neighbour(twin, step)?;
            let rival = self.pool.neighbour(rival, step)?;
            let key = self.base.next_keys.value(own);
            let by_calls = key == self.other.next_keys.value(twin) && key != self.pool.next_keys.value(rival);
            let by_anchor = self.do_anchors_agree(own, self.other.anchor(twin)) == Some(true)
                && self.do_anchors_agree(own, self.pool.anchor(rival)) == Some(false);
            Some(by_calls || by_anchor)
        };
        (-NEIGHBOURS..=NEIGHBOURS).any(|step| differs_at(step) == Some(true))
    }
}

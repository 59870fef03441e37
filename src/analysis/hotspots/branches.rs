//! Finds the code that ranks enter or leave by different calls, as when some send first and the others receive.
//!
//! A way leads from one call to the next. Ways are branches of one stretch of the program if some ranks take one in
//! place of the other. A balance is that of the whole stretch. Its branches also share a row, unless their sites or
//! their times leave open that they run different code.

use std::collections::BTreeMap;

use datafusion::arrow::array::RecordBatch;
use rustc_hash::FxHashSet;

use super::ends::{self, ENDS, End, EndTexts, holder};
use crate::Result;
use crate::columnar::{BatchExt, longs, texts};
use crate::engine::{Engine, module};

/// Bursts take a like time if the shorter takes this share of the longer.
const LIKE_TIME: f64 = 0.5;
/// A burst with less than this share of another's time has skipped its work.
const SOME_TIME: f64 = 0.1;
/// A loop's first or last round can take another way.
const ROUNDS_SLACK: i64 = 1;

/// A way of `uneven_ways.sql`.
struct Way {
    id: u64,
    texts: EndTexts,
    bursts_by_rank: BTreeMap<i32, i64>,
    /// Of its mean burst.
    burst_ns: f64,
    begin_ns: f64,
    end_ns: f64,
}

/// The ways that the ranks take unequally often, the one with the most time first.
#[derive(Default)]
pub(super) struct Branches {
    ways: Vec<Way>,
    /// For each way, the first of its stretch, and the first of its row.
    stretches: Vec<usize>,
    rows: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Stretch,
    Row,
}

impl Branches {
    /// `engine` has the table `sited`.
    pub fn find(engine: &Engine, ranks: usize) -> Result<Self> {
        let ways = read_ways(engine, ranks)?;
        let shapes: Vec<Shape> = ways.iter().map(Shape::new).collect();
        let stretches = stretches(&shapes);
        let mut rows: Vec<usize> = Vec::new();
        for (place, shape) in shapes.iter().enumerate() {
            let mut heads = (0..place).filter(|&head| rows[head] == head && stretches[head] == stretches[place]);
            rows.push(heads.find(|&head| shapes[head].is_same_code(shape, &shapes)).unwrap_or(place));
        }
        Ok(Self { ways, stretches, rows })
    }

    /// Whether some stretch has several rows.
    pub fn has_split_stretch(&self) -> bool {
        self.stretches != self.rows
    }

    /// The table `aliases` of `keyed_by_alias.sql`, which gives each way the ends of the first in its unit.
    pub fn aliases(&self, unit: Unit) -> Result<RecordBatch> {
        let heads = match unit {
            Unit::Stretch => &self.stretches,
            Unit::Row => &self.rows,
        };
        let mut pairs: Vec<(&Way, &Way)> = self.ways.iter().zip(heads.iter().map(|&head| &self.ways[head])).collect();
        pairs.retain(|(way, head)| way.id != head.id);
        let mut columns = vec![("way", longs(&pairs, |(way, _)| Some(way.id as i64)), true)];
        for (place, name) in ENDS.into_iter().enumerate() {
            columns.push((name, texts(&pairs, |(_, head)| head.texts[place].as_deref()), true));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }

    /// The first way of the stretch that a way belongs to.
    pub fn stretch_of(&self, way: u64) -> u64 {
        self.place_of(way).map_or(way, |place| self.ways[self.stretches[place]].id)
    }

    /// The ends of the other ways in a way's row.
    pub fn others_in_row(&self, way: u64) -> impl Iterator<Item = &EndTexts> {
        let head = self.place_of(way);
        let members = self.ways.iter().zip(&self.rows).filter(move |&(own, &row)| Some(row) == head && own.id != way);
        members.map(|(member, _)| &member.texts)
    }

    fn place_of(&self, way: u64) -> Option<usize> {
        self.ways.iter().position(|known| known.id == way)
    }
}

fn read_ways(engine: &Engine, ranks: usize) -> Result<Vec<Way>> {
    let mut ways: Vec<Way> = Vec::new();
    for rows in engine.stream(&module!("analysis/uneven_ways").bind("ranks", ranks as i64))? {
        let rows = rows?;
        let ranks = rows.integers("rank")?;
        let bursts = rows.integers("bursts")?;
        for (row, &id) in rows.integers("way")?.values().iter().enumerate() {
            if ways.last().is_none_or(|way| way.id != id as u64) {
                let time_ns = |name: &str| rows.floats(name).map(|times| times.value(row));
                ways.push(Way {
                    id: id as u64,
                    texts: ends::texts_at(&rows, row)?,
                    bursts_by_rank: BTreeMap::new(),
                    burst_ns: time_ns("burst_ns")?,
                    begin_ns: time_ns("begin_ns")?,
                    end_ns: time_ns("end_ns")?,
                });
            }
            if let Some(way) = ways.last_mut() {
                way.bursts_by_rank.insert(ranks.value(row) as i32, bursts.value(row));
            }
        }
    }
    Ok(ways)
}

/// For each way, the first of its stretch. That takes the likeliest branches first, as long as they fill its gaps.
fn stretches(shapes: &[Shape]) -> Vec<usize> {
    let mut heads: Vec<usize> = (0..shapes.len()).collect();
    for (head, shape) in shapes.iter().enumerate() {
        if heads[head] != head {
            continue;
        }
        let mut others: Vec<usize> = (head + 1..shapes.len()).collect();
        others.retain(|&other| heads[other] == other && shape.could_give_way_to(&shapes[other]));
        others.sort_by(|&one, &other| shape.likeness(&shapes[other]).total_cmp(&shape.likeness(&shapes[one])));
        let mut taken = shape.way.bursts_by_rank.clone();
        for other in others {
            let added = &shapes[other].way.bursts_by_rank;
            let rounds = shape.rounds.max(shapes[other].rounds);
            if added.iter().all(|(rank, bursts)| bursts + taken.get(rank).unwrap_or(&0) <= rounds) {
                added.iter().for_each(|(&rank, bursts)| *taken.entry(rank).or_default() += bursts);
                heads[other] = head;
            }
        }
    }
    heads
}

/// A way, with what is compared of it.
struct Shape<'a> {
    way: &'a Way,
    ends: [End<'a>; 2],
    /// The most often that a rank takes it.
    rounds: i64,
}

impl<'a> Shape<'a> {
    fn new(way: &'a Way) -> Self {
        Self { way, ends: End::both(&way.texts), rounds: way.bursts_by_rank.values().copied().max().unwrap_or(0) }
    }

    fn could_give_way_to(&self, other: &Self) -> bool {
        if self.shares_an_end(other) {
            return true;
        }
        let is_simultaneous = self.time_ratio(other) >= SOME_TIME && self.shared_time(other) >= LIKE_TIME;
        (self.rounds - other.rounds).abs() <= ROUNDS_SLACK
            && (self.time_ratio(other) >= LIKE_TIME || is_simultaneous)
            && self.shares_lines(other)
    }

    fn shares_an_end(&self, other: &Self) -> bool {
        self.ends.iter().zip(&other.ends).any(|(own, theirs)| own == theirs)
    }

    /// Whether both lie in one function, and can pass through the same lines of it.
    fn shares_lines(&self, other: &Self) -> bool {
        let have_met = |(own, theirs): (&End, &End)| {
            (own.frames.is_empty() && theirs.frames.is_empty()) || own.meeting(theirs).is_some()
        };
        if !self.ends.iter().zip(&other.ends).all(have_met) {
            return false;
        }
        let (Some(own), Some(theirs)) = (holder(&self.ends), holder(&other.ends)) else { return true };
        let [own_lines, their_lines] = [own, theirs].map(|[from, to]| from.position.zip(to.position));
        let is_named = !own[0].function.is_empty();
        own[0].function == theirs[0].function
            && own_lines.zip(their_lines).filter(|_| is_named).is_none_or(|(own, theirs)| lines_overlap(own, theirs))
    }

    /// The shorter mean burst over the longer.
    fn time_ratio(&self, other: &Self) -> f64 {
        let (own, theirs) = (self.way.burst_ns, other.way.burst_ns);
        own.min(theirs).max(1.0) / own.max(theirs).max(1.0)
    }

    /// The share of the shorter mean burst that goes by during the other.
    fn shared_time(&self, other: &Self) -> f64 {
        let (own, theirs) = (self.way, other.way);
        let shared_ns = own.end_ns.min(theirs.end_ns) - own.begin_ns.max(theirs.begin_ns);
        let shorter_ns = (own.end_ns - own.begin_ns).min(theirs.end_ns - theirs.begin_ns);
        shared_ns.max(0.0) / shorter_ns.max(1.0)
    }

    fn likeness(&self, other: &Self) -> f64 {
        let of_rounds = self.rounds.min(other.rounds) as f64 / self.rounds.max(other.rounds) as f64;
        let of_ends = f64::from(u8::from(self.shares_an_end(other)));
        of_rounds * self.time_ratio(other).sqrt() * (1.0 + of_ends + self.shared_time(other))
    }

    /// Whether two branches of a stretch run the same code. The less their sites say, the more their times must agree.
    fn is_same_code(&self, other: &Self, all: &[Self]) -> bool {
        let forks = [0, 1].map(|side| self.fork(other, side, all));
        if forks.contains(&Fork::IntoOtherCode) {
            return false;
        }
        let [own, theirs] = [self, other].map(|shape| shape.ends.each_ref().map(|end| end.call));
        let is_mirrored = own[0] != own[1] && own == [theirs[1], theirs[0]];
        let takes_both = self.way.bursts_by_rank.keys().any(|rank| other.way.bursts_by_rank.contains_key(rank));
        let is_plain = (self.shares_an_end(other) || is_mirrored) && !takes_both && !forks.contains(&Fork::InACallee);
        self.time_ratio(other) >= if is_plain { SOME_TIME } else { LIKE_TIME }
    }

    /// How the calls at one end of two branches differ.
    fn fork(&self, other: &Self, side: usize, all: &[Self]) -> Fork {
        let (own, theirs) = (&self.ends[side], &other.ends[side]);
        let Some([own_depth, their_depth]) = own.meeting(theirs) else {
            let is_unnamed = |end: &End| end.frames.first().is_none_or(|frame| frame.function.is_empty());
            return if is_unnamed(own) && is_unnamed(theirs) { Fork::AtTheCall } else { Fork::IntoOtherCode };
        };
        let callees = [own.frames[..own_depth].last(), theirs.frames[..their_depth].last()];
        let callees = callees.map(|frame| frame.map_or("", |frame| frame.function));
        if callees[0] == callees[1] || callees.iter().all(|callee| callee.is_empty() || is_helper(callee, all)) {
            return Fork::AtTheCall;
        }
        let holder_depth = self.ends[0].meeting(&self.ends[1]).map(|depths| depths[side]);
        if holder_depth.is_none_or(|depth| own_depth < depth) { Fork::InACallee } else { Fork::IntoOtherCode }
    }
}

#[derive(PartialEq)]
enum Fork {
    /// They differ only in the call, or in the helper that makes it.
    AtTheCall,
    /// Both go through the same call of a function, and part inside that.
    InACallee,
    /// Each goes into a function of its own, which may hold the work.
    IntoOtherCode,
}

/// Whether a function is called from several places, as one is that only sends or receives.
fn is_helper(function: &str, all: &[Shape]) -> bool {
    let mut call_paths = FxHashSet::default();
    for End { frames, .. } in all.iter().flat_map(|shape| &shape.ends) {
        let depth = frames.iter().position(|frame| frame.function == function);
        call_paths.extend(depth.map(|depth| &frames[depth + 1..]));
    }
    call_paths.len() > 1
}

/// Each is a way's first and last line. One that ends no later than it begins goes round a loop.
fn lines_overlap(one: (u64, u64), other: (u64, u64)) -> bool {
    let holds_an_end = |(first, last): (u64, u64), (from, to): (u64, u64)| {
        [from, to].into_iter().any(|line| first < line && line < last)
    };
    match (one.0 < one.1, other.0 < other.1) {
        (true, true) => one.0.max(other.0) < one.1.min(other.1),
        (true, false) => holds_an_end(one, other),
        (false, true) => holds_an_end(other, one),
        (false, false) => true,
    }
}

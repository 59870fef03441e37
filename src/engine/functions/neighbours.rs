//! Finds the donors that resemble a burst most, and lets them vote on its values.
//!
//! A burst is compared with a fixed number of donors of its class: its neighbours in size, in position, and in
//! position among those that start with the same messages.

use super::Values;

/// How many donors vote.
pub(super) const VOTERS: usize = 8;
/// How many donors are tried on either side in the order of size, which says the most.
const REACH_BY_SIZE: usize = 16;
/// And in each of the other two.
const REACH: usize = 8;

// Distances are in nats: a donor's vote falls by a factor of e with each unit.
const OTHER_ANCHOR: f32 = 2.0;
const PER_LOG_ANCHOR: f32 = 3.0;
const PER_LOG_DURATION: f32 = 1.0;
const PER_LOG_POLLS: f32 = 1.5;
const PER_LOG_POSITION: f32 = 0.25;
const OTHER_RANK: f32 = 0.5;
const OTHER_PREV_KEY: f32 = 1.5;
const OTHER_NEXT_KEY: f32 = 0.5;
const OTHER_NEXT_PLACE: f32 = 1.0;
const OTHER_EARLIER_KEY: f32 = 0.5;
/// The share of the votes with which a value wins. Below it, the median is the better guess.
const QUORUM: f64 = 0.4;
/// Keeps a tolerance of 0 from dividing by it.
const LEAST_TOLERANCE: f64 = 1e-9;

// A sort key has 24 bits for what its order is by, then the rank, then the position.
const RANK_BITS: u32 = 16;
const FLOAT_BITS: u32 = 24;

#[derive(Clone, Copy)]
pub(super) struct Burst {
    /// NaN if unknown.
    pub anchor: f64,
    pub log_anchor: f32,
    pub log_duration: f32,
    pub log_polls: f32,
    pub position: f32,
    pub rank: u32,
    pub prev_key: u32,
    pub next_key: u32,
    pub next_place: u32,
    pub earlier_key: u32,
    pub row: u32,
    /// Among the donors of its class.
    pub place: u32,
}

impl Burst {
    /// The burst's place in one of the orders.
    fn sort_key(&self, order: Order) -> u64 {
        let first = match order {
            Order::Anchor => leading_bits(self.log_anchor),
            Order::Duration => leading_bits(self.log_duration),
            Order::Position => return u64::from(self.rank) << u32::BITS | u64::from(self.position.to_bits()),
            Order::Messages => self.prev_key ^ self.next_place,
        };
        let rank = self.rank % (1 << RANK_BITS);
        let position = leading_bits(self.position);
        u64::from(first) << (RANK_BITS + FLOAT_BITS) | u64::from(rank) << FLOAT_BITS | u64::from(position)
    }
}

/// The first [`FLOAT_BITS`] after the sign. They sort as a float does that is not negative.
#[inline]
fn leading_bits(x: f32) -> u32 {
    x.to_bits() >> (u32::BITS - 1 - FLOAT_BITS)
}

#[derive(Clone, Copy)]
enum Order {
    Anchor,
    Duration,
    Position,
    Messages,
}

impl Order {
    const COUNT: usize = 4;
}

/// A donor's distance above its place, so that one comparison of integers ranks it and breaks ties.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Ranked(u64);

impl Ranked {
    /// Farther than any donor.
    const NONE: Self = Self(u64::MAX);

    #[inline]
    fn new(distance: f32, place: u32) -> Self {
        Self(u64::from(distance.to_bits()) << u32::BITS | u64::from(place))
    }

    fn distance(self) -> f32 {
        f32::from_bits((self.0 >> u32::BITS) as u32)
    }

    fn place(self) -> usize {
        self.0 as u32 as usize
    }

    /// Takes its place among the sorted `nearest`, unless it is too far or another order has found it already.
    #[inline]
    fn insert_into(self, nearest: &mut [Self; VOTERS]) {
        if self.0 >= nearest[VOTERS - 1].0 || nearest.contains(&self) {
            return;
        }
        // Each slot keeps the nearer and passes the farther on, which needs no branch.
        let mut passed = self.0;
        for Self(slot) in nearest {
            let farther = passed.max(*slot);
            *slot = passed.min(*slot);
            passed = farther;
        }
    }
}

/// A donor, as one burst sees it.
#[derive(Clone, Copy, Default)]
pub(super) struct Voter {
    pub row: usize,
    pub place: usize,
    pub anchors_agree: bool,
    pub scale: f64,
    pub distance: f64,
}

/// The nearest donors, nearest first.
#[derive(Clone, Copy)]
pub(super) struct Voters {
    all: [Voter; VOTERS],
    count: usize,
}

/// The winner of a vote, with the weight of the votes for and against its values. The nearest donor's weighs 1.
#[derive(Clone, Copy, Default)]
pub(super) struct Choice {
    pub donor: Voter,
    pub agreeing: f64,
    pub dissenting: f64,
}

/// ln(1 + x), to within 0.06, from the bits of a float. It is monotonic, and the same on every machine.
#[inline]
pub(super) fn log1p(x: f32) -> f32 {
    /// Doubling a float adds this to its bits.
    const DOUBLING: u32 = 1 << (f32::MANTISSA_DIGITS - 1);
    let bits_above_one = (1.0 + x).to_bits() - 1f32.to_bits();
    bits_above_one as f32 * (std::f32::consts::LN_2 / DOUBLING as f32)
}

/// The donors of one class.
pub(super) struct Class {
    pub donors: Vec<Burst>,
    /// For each [`Order`], once it is needed.
    orders: [Sorted; Order::COUNT],
}

/// A copy of the donors in one order, so that a search reads them in a row.
#[derive(Default)]
struct Sorted {
    keys: Vec<u64>,
    donors: Vec<Burst>,
}

impl Sorted {
    fn new(donors: &[Burst], order: Order) -> Self {
        let mut places: Vec<_> = donors.iter().map(|donor| (donor.sort_key(order), donor.place)).collect();
        places.sort_unstable();
        Self {
            keys: places.iter().map(|&(key, _)| key).collect(),
            donors: places.iter().map(|&(_, place)| donors[place as usize]).collect(),
        }
    }
}

impl Class {
    pub fn new(donors: Vec<Burst>) -> Self {
        Self { donors, orders: Default::default() }
    }

    /// The donors on either side of `centre` in one order.
    fn around(&mut self, centre: &Burst, order: Order, reach: usize) -> &[Burst] {
        let sorted = &mut self.orders[order as usize];
        if sorted.keys.is_empty() {
            *sorted = Sorted::new(&self.donors, order);
        }
        let key = centre.sort_key(order);
        let middle = sorted.keys.partition_point(|&other| other < key);
        &sorted.donors[middle.saturating_sub(reach)..sorted.donors.len().min(middle + reach)]
    }

    /// The donors that are nearest to `seeker`, of those that lie around `position` and are not hidden.
    pub fn nearest(
        &mut self,
        seeker: &Burst,
        position: f32,
        tolerance: f64,
        is_hidden: impl Fn(&Burst) -> bool,
    ) -> Voters {
        let by_size = if seeker.anchor.is_nan() { Order::Duration } else { Order::Anchor };
        let centre = Burst { position, ..*seeker };
        let mut nearest = [Ranked::NONE; VOTERS];
        for (order, reach) in [(by_size, REACH_BY_SIZE), (Order::Messages, REACH), (Order::Position, REACH)] {
            for donor in self.around(&centre, order, reach).iter().filter(|donor| !is_hidden(donor)) {
                Ranked::new(distance(seeker, donor, tolerance), donor.place).insert_into(&mut nearest);
            }
        }
        let count = nearest.partition_point(|&ranked| ranked != Ranked::NONE);
        let mut all = [Voter::default(); VOTERS];
        for (voter, ranked) in all.iter_mut().zip(&nearest[..count]) {
            let donor = &self.donors[ranked.place()];
            let difference = (donor.anchor - seeker.anchor).abs();
            *voter = Voter {
                row: donor.row as usize,
                place: donor.place as usize,
                anchors_agree: difference <= tolerance,
                scale: if difference > tolerance { (seeker.anchor + 1.0) / (donor.anchor + 1.0) } else { 1.0 },
                distance: f64::from(ranked.distance()),
            };
        }
        Voters { all, count }
    }
}

#[inline]
fn distance(seeker: &Burst, donor: &Burst, tolerance: f64) -> f32 {
    let difference = (donor.anchor - seeker.anchor).abs();
    let size = if difference > tolerance {
        OTHER_ANCHOR + PER_LOG_ANCHOR * (seeker.log_anchor - donor.log_anchor).abs()
    } else if difference.is_nan() {
        let unanchored = if seeker.anchor.is_nan() { 0.0 } else { OTHER_ANCHOR };
        unanchored + PER_LOG_DURATION * (seeker.log_duration - donor.log_duration).abs()
    } else {
        // At the edge of the tolerance, an equal anchor is half as far as another.
        OTHER_ANCHOR / 2.0 * (difference / (tolerance + LEAST_TOLERANCE)) as f32
    };
    let keys = OTHER_RANK * f32::from(seeker.rank != donor.rank)
        + OTHER_PREV_KEY * f32::from(seeker.prev_key != donor.prev_key)
        + OTHER_NEXT_KEY * f32::from(seeker.next_key != donor.next_key)
        + OTHER_NEXT_PLACE * f32::from(seeker.next_place != donor.next_place)
        + OTHER_EARLIER_KEY * f32::from(seeker.earlier_key != donor.earlier_key);
    size + keys
        + PER_LOG_POLLS * (seeker.log_polls - donor.log_polls).abs()
        + PER_LOG_POSITION * log1p((seeker.position - donor.position).abs())
}

impl Voters {
    pub fn as_slice(&self) -> &[Voter] {
        &self.all[..self.count]
    }

    /// The donor whose values most agree with, or else the one with the median values. `None` without donors.
    pub fn vote(&self, values: &Values) -> Option<Choice> {
        let voters = self.as_slice();
        let nearest = voters.first()?;
        let (mut weights, mut sizes) = ([0.0; VOTERS], [0.0; VOTERS]);
        for (index, voter) in voters.iter().enumerate() {
            weights[index] = (nearest.distance - voter.distance).exp();
            sizes[index] = values.row(voter.row).iter().sum::<f64>() * voter.scale;
        }
        let total: f64 = weights.iter().sum();
        let mut best = Choice { donor: *nearest, agreeing: 0.0, dissenting: total };
        let mut best_score = f64::NEG_INFINITY;
        for (index, &donor) in voters.iter().enumerate() {
            let mut agreeing = 0.0;
            let mut loss = 0.0;
            for (other, voter) in voters.iter().enumerate() {
                let agrees = values.are_alike((donor.row, donor.scale), (voter.row, voter.scale));
                agreeing += weights[other] * f64::from(agrees);
                loss += weights[other] * (sizes[other] - sizes[index]).abs();
            }
            let score = if agreeing > QUORUM * total { agreeing } else { -loss };
            if score > best_score {
                best_score = score;
                best = Choice { donor, agreeing, dissenting: (total - agreeing).max(0.0) };
            }
            if agreeing >= total {
                break;
            }
        }
        Some(best)
    }
}

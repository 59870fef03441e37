//! `likeliest`: a nearest-neighbour search, which SQL could only say as a quadratic join.
//!
//! Each seeker is compared with a fixed number of donors of its class: its neighbours in size, in position, and in
//! position among those that start with the same messages. `sql/match/4_estimate.sql` shows the arguments.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, StructArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::Result;
use rustc_hash::FxHashMap;

use super::{Window, Witnesses, floats, integers};

const FIRST_WITNESS: usize = 14;
const NEAREST: usize = 8;
/// How many donors are tried on either side, in each of the three orders.
const REACH: [usize; 3] = [16, 8, 8];

// Distances are in nats: a donor's vote falls by a factor of e with each unit.
const OTHER_ANCHOR: f32 = 2.0;
const PER_LOG_ANCHOR: f32 = 3.0;
const PER_LOG_DURATION: f32 = 1.0;
const PER_LOG_POLLS: f32 = 1.5;
const PER_LOG_POSITION: f32 = 0.25;
/// For another rank, prev_key, next_key, next_place and earlier_key.
const PER_KEY: [f32; 5] = [0.5, 1.5, 0.5, 1.0, 0.5];
/// The share of the votes with which a value wins. Below it, the median is the better guess.
const QUORUM: f64 = 0.4;

fn fields() -> Fields {
    let floats = ["scale", "agreeing", "dissenting", "distance"].map(|name| (name, DataType::Float64));
    let all = [("donor", DataType::Int64), ("anchors_agree", DataType::Boolean)].into_iter().chain(floats);
    all.map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}

pub(super) fn window() -> Window {
    Window::new("likeliest", FIRST_WITNESS + 1, DataType::Struct(fields()), evaluate)
}

#[derive(Clone, Copy)]
struct Burst {
    /// NaN if unknown.
    anchor: f64,
    log_anchor: f32,
    log_duration: f32,
    log_polls: f32,
    position: f32,
    keys: [u32; 5],
    row: u32,
    /// Among the donors of its class.
    place: u32,
}

impl Burst {
    /// The burst's place in one of the orders. Both orders of size give the first [`REACH`].
    fn sort_key(&self, order: Order) -> u64 {
        let in_time = u64::from(self.keys[0] & 0xFFFF) << 24 | u64::from(self.position.to_bits() >> 7);
        let first = match order {
            Order::Anchor => self.log_anchor.to_bits() >> 7,
            Order::Duration => self.log_duration.to_bits() >> 7,
            Order::Position => return u64::from(self.keys[0]) << 32 | u64::from(self.position.to_bits()),
            Order::Messages => self.keys[1] ^ self.keys[3],
        };
        u64::from(first) << 40 | in_time
    }
}

#[derive(Clone, Copy)]
enum Order {
    Anchor,
    Duration,
    Position,
    Messages,
}

#[derive(Clone, Copy, Default)]
struct Choice {
    row: usize,
    anchors_agree: bool,
    scale: f64,
    agreeing: f64,
    dissenting: f64,
    distance: f64,
}

/// ln(1 + x), to within 0.06, from the bits of a float. It is monotonic, and the same on every machine.
#[inline]
fn log1p(x: f32) -> f32 {
    ((1.0 + x).to_bits() - 1f32.to_bits()) as f32 * (std::f32::consts::LN_2 / (1 << 23) as f32)
}

fn evaluate(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let (ids, classes) = (integers(&arguments[0])?, integers(&arguments[2])?);
    let is_donor = cast(&arguments[1], &DataType::Boolean)?.as_boolean().clone();
    let numbers = arguments[3..9].iter().map(floats).collect::<Result<Vec<_>>>()?;
    let keys = arguments[9..FIRST_WITNESS].iter().map(integers).collect::<Result<Vec<_>>>()?;
    let witnesses = Witnesses::new(&arguments[FIRST_WITNESS..])?;
    let burst = |row: usize| {
        let [anchor, _, _, duration, polls, position] = std::array::from_fn(|index| numbers[index].value(row).abs());
        let anchor = if numbers[0].is_valid(row) { anchor } else { f64::NAN };
        let [log_anchor, log_duration, log_polls] = [anchor.max(0.0), duration, polls].map(|x| log1p(x as f32));
        let keys =
            std::array::from_fn(|index| if keys[index].is_valid(row) { keys[index].value(row) as u32 } else { 0 });
        Burst {
            anchor,
            log_anchor,
            log_duration,
            log_polls,
            position: position as f32,
            keys,
            row: row as u32,
            place: 0,
        }
    };
    let mut members = FxHashMap::<i64, (Vec<usize>, Vec<usize>)>::default();
    (0..ids.len())
        .filter(|&row| !is_donor.value(row))
        .for_each(|row| members.entry(classes.value(row)).or_default().0.push(row));
    for row in is_donor.values().set_indices() {
        members.entry(classes.value(row)).and_modify(|(_, donors)| donors.push(row));
    }
    let mut choices: Vec<(usize, Choice)> = Vec::new();
    for (seekers, mut donors) in members.into_values().filter(|(_, donors)| !donors.is_empty()) {
        // The order in which a union delivers its rows must not decide ties.
        donors.sort_by_key(|&row| ids.value(row));
        let mut class = Class {
            donors: donors.into_iter().zip(0..).map(|(row, place)| Burst { place, ..burst(row) }).collect(),
            orders: Default::default(),
        };
        for row in seekers {
            let tolerance = |anchor: f64| numbers[1].value(row) + numbers[2].value(row) * anchor;
            let seeker = burst(row);
            choices.push((row, class.choose(&seeker, tolerance(seeker.anchor), &witnesses)));
        }
    }
    choices.sort_unstable_by_key(|(row, _)| *row);
    let spread = |value: &dyn Fn(&Choice) -> f64| {
        let mut values = vec![0.0; ids.len()];
        choices.iter().for_each(|(row, choice)| values[*row] = value(choice));
        Arc::new(Float64Array::from(values)) as ArrayRef
    };
    let (mut donors, mut has_donor, mut agree) = (vec![0; ids.len()], vec![false; ids.len()], vec![false; ids.len()]);
    for (row, choice) in &choices {
        (donors[*row], has_donor[*row], agree[*row]) = (ids.value(choice.row), true, choice.anchors_agree);
    }
    let mut columns: Vec<ArrayRef> =
        vec![Arc::new(Int64Array::new(donors.into(), Some(has_donor.into()))), Arc::new(BooleanArray::from(agree))];
    columns.extend([spread(&|c| c.scale), spread(&|c| c.agreeing), spread(&|c| c.dissenting), spread(&|c| c.distance)]);
    Ok(Arc::new(StructArray::try_new(fields(), columns, None)?))
}

struct Class {
    donors: Vec<Burst>,
    /// For each [`Order`], once it is needed: the sort keys, and a copy of the donors so that a search reads them in a row.
    orders: [(Vec<u64>, Vec<Burst>); 4],
}

impl Class {
    fn choose(&mut self, seeker: &Burst, tolerance: f64, witnesses: &Witnesses) -> Choice {
        let by_size = if seeker.anchor.is_nan() { Order::Duration } else { Order::Anchor };
        // The bits of a distance sort as it does, and the donor's place below them breaks ties.
        let mut nearest = [u64::MAX; NEAREST];
        for (order, reach) in [by_size, Order::Messages, Order::Position].into_iter().zip(REACH) {
            let (keys, sorted) = &mut self.orders[order as usize];
            if keys.is_empty() {
                let mut places: Vec<(u64, u32)> =
                    self.donors.iter().map(|donor| (donor.sort_key(order), donor.place)).collect();
                places.sort_unstable();
                (*keys, *sorted) = places.into_iter().map(|(key, place)| (key, self.donors[place as usize])).unzip();
            }
            let key = seeker.sort_key(order);
            let middle = keys.partition_point(|&other| other < key);
            for donor in &sorted[middle.saturating_sub(reach)..sorted.len().min(middle + reach)] {
                let mut entry = u64::from(distance(seeker, donor, tolerance).to_bits()) << 32 | u64::from(donor.place);
                if entry < nearest[NEAREST - 1] && !nearest.contains(&entry) {
                    nearest.iter_mut().for_each(|slot| (*slot, entry) = (entry.min(*slot), entry.max(*slot)));
                }
            }
        }
        let mut voters = [Choice::default(); NEAREST];
        let count = nearest.partition_point(|&entry| entry != u64::MAX);
        for (voter, entry) in voters.iter_mut().zip(&nearest[..count]) {
            let donor = &self.donors[*entry as u32 as usize];
            let difference = (donor.anchor - seeker.anchor).abs();
            let scale = if difference > tolerance { (seeker.anchor + 1.0) / (donor.anchor + 1.0) } else { 1.0 };
            let distance = f64::from(f32::from_bits((entry >> 32) as u32));
            *voter =
                Choice { row: donor.row as usize, anchors_agree: difference <= tolerance, scale, distance, ..*voter };
        }
        vote(&mut voters[..count], witnesses)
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
        OTHER_ANCHOR / 2.0 * (difference / (tolerance + 1e-9)) as f32
    };
    let keys: f32 =
        (0..PER_KEY.len()).map(|index| PER_KEY[index] * f32::from(seeker.keys[index] != donor.keys[index])).sum();
    size + keys
        + PER_LOG_POLLS * (seeker.log_polls - donor.log_polls).abs()
        + PER_LOG_POSITION * log1p((seeker.position - donor.position).abs())
}

/// Chooses among the nearest donors, which come nearest first.
fn vote(voters: &mut [Choice], witnesses: &Witnesses) -> Choice {
    let (mut weights, mut sizes) = ([0.0; NEAREST], [0.0; NEAREST]);
    for (index, voter) in voters.iter().enumerate() {
        weights[index] = (voters[0].distance - voter.distance).exp();
        sizes[index] = witnesses.row(voter.row).iter().sum::<f64>() * voter.scale;
    }
    let total: f64 = weights.iter().sum();
    let mut best = (f64::NEG_INFINITY, 0);
    for index in 0..voters.len() {
        let own = (voters[index].row, voters[index].scale);
        let (mut agreeing, mut loss) = (0.0, 0.0);
        for (other, voter) in voters.iter().enumerate() {
            agreeing += weights[other] * f64::from(witnesses.are_alike(own, (voter.row, voter.scale)));
            loss += weights[other] * (sizes[other] - sizes[index]).abs();
        }
        (voters[index].agreeing, voters[index].dissenting) = (agreeing, (total - agreeing).max(0.0));
        let score = if agreeing > QUORUM * total { agreeing } else { -loss };
        if score > best.0 {
            best = (score, index);
        }
        if agreeing >= total {
            break;
        }
    }
    voters[best.1]
}

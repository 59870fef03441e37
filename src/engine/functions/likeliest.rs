//! `likeliest`: a nearest-neighbour search, which SQL could only say as a quadratic join, and a test of that search.
//!
//! The test hides a donor's values and estimates them. With them it hides every donor that lies nearer than those of a
//! real seeker did, so that it is as hard as the real search. `sql/match/11_estimate.sql` shows the arguments.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, StructArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::{Result, exec_err};
use rustc_hash::{FxHashMap, FxHashSet};

use super::neighbours::{Burst, Choice, Class, VOTERS, Voters, log1p};
use super::{Values, Window, floats, integers};

/// The trials for each class and grade of estimate.
const MAX_TRIALS: usize = 64;
/// See [`grade`].
const GRADES: usize = 4;

fn fields() -> Fields {
    let flags = ["anchors_agree", "is_foreign"].map(|name| (name, DataType::Boolean));
    let floats = ["scale", "agreeing", "dissenting", "distance", "log_excess", "trials", "trials_right"];
    let floats = floats.map(|name| (name, DataType::Float64));
    let all = [("donor", DataType::Int64)].into_iter().chain(flags).chain(floats);
    all.map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}

pub(super) fn window() -> Window {
    Window::new("likeliest", 1, DataType::Struct(fields()), evaluate)
}

struct Arguments {
    id: Int64Array,
    is_donor: BooleanArray,
    class: Int64Array,
    anchor: Float64Array,
    absolute: Float64Array,
    relative: Float64Array,
    useful_ns: Float64Array,
    failed_polls: Float64Array,
    position: Float64Array,
    rank: Int64Array,
    prev_key: Int64Array,
    next_key: Int64Array,
    next_place: Int64Array,
    earlier_key: Int64Array,
    values: Values,
}

impl Arguments {
    fn new(arguments: &[ArrayRef]) -> Result<Self> {
        let mut rest = arguments.iter();
        let mut next = || rest.next().map_or_else(|| exec_err!("likeliest lacks an argument"), Ok);
        Ok(Self {
            id: integers(next()?)?,
            is_donor: cast(next()?, &DataType::Boolean)?.as_boolean().clone(),
            class: integers(next()?)?,
            anchor: floats(next()?)?,
            absolute: floats(next()?)?,
            relative: floats(next()?)?,
            useful_ns: floats(next()?)?,
            failed_polls: floats(next()?)?,
            position: floats(next()?)?,
            rank: integers(next()?)?,
            prev_key: integers(next()?)?,
            next_key: integers(next()?)?,
            next_place: integers(next()?)?,
            earlier_key: integers(next()?)?,
            values: Values::new(rest.as_slice())?,
        })
    }

    fn burst(&self, row: usize) -> Burst {
        let anchor = if self.anchor.is_valid(row) { self.anchor.value(row).abs() } else { f64::NAN };
        let key = |keys: &Int64Array| if keys.is_valid(row) { keys.value(row) as u32 } else { 0 };
        Burst {
            anchor,
            log_anchor: log1p(anchor.max(0.0) as f32),
            log_duration: log1p(self.useful_ns.value(row).abs() as f32),
            log_polls: log1p(self.failed_polls.value(row).abs() as f32),
            position: self.position.value(row).abs() as f32,
            rank: key(&self.rank),
            prev_key: key(&self.prev_key),
            next_key: key(&self.next_key),
            next_place: key(&self.next_place),
            earlier_key: key(&self.earlier_key),
            row: row as u32,
            place: 0,
        }
    }

    fn tolerance(&self, burst: &Burst) -> f64 {
        let row = burst.row as usize;
        self.absolute.value(row) + self.relative.value(row) * burst.anchor
    }
}

#[derive(Clone, Copy, Default)]
struct Estimate {
    row: usize,
    choice: Choice,
    /// No donor of the class is of the seeker's rank, or none ends where it does.
    is_foreign: bool,
    /// The log of the seeker's size over that of the largest donor.
    log_excess: f32,
    trials: Trials,
}

#[derive(Clone, Copy, Default)]
struct Trials {
    count: u32,
    right: u32,
}

/// Estimates with equal anchors, and those that other donors support, are right more often. Each is tested apart.
fn grade(choice: &Choice) -> usize {
    let is_supported = choice.agreeing - 1.0 > choice.dissenting;
    2 * usize::from(choice.donor.anchors_agree) + usize::from(is_supported)
}

/// The rows of one class.
#[derive(Default)]
struct Members {
    seekers: Vec<usize>,
    donors: Vec<usize>,
}

/// The classes that have a seeker.
fn classes(arguments: &Arguments) -> impl Iterator<Item = Members> {
    let mut classes = FxHashMap::<i64, Members>::default();
    for row in (0..arguments.id.len()).filter(|&row| !arguments.is_donor.value(row)) {
        classes.entry(arguments.class.value(row)).or_default().seekers.push(row);
    }
    for row in arguments.is_donor.values().set_indices() {
        if let Some(members) = classes.get_mut(&arguments.class.value(row)) {
            members.donors.push(row);
        }
    }
    classes.into_values()
}

fn evaluate(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let arguments = Arguments::new(arguments)?;
    let mut estimates = Vec::new();
    for Members { mut seekers, mut donors } in classes(&arguments) {
        // The order in which a union delivers its rows must not decide ties.
        seekers.sort_by_key(|&row| arguments.id.value(row));
        donors.sort_by_key(|&row| arguments.id.value(row));
        let donors = donors.into_iter().zip(0..).map(|(row, place)| Burst { place, ..arguments.burst(row) });
        estimates.extend(estimate_class(&arguments, &seekers, Class::new(donors.collect())));
    }
    as_column(&arguments, &estimates)
}

fn estimate_class(arguments: &Arguments, seekers: &[usize], mut class: Class) -> Vec<Estimate> {
    let ranks: FxHashSet<u32> = class.donors.iter().map(|donor| donor.rank).collect();
    let ends: FxHashSet<u32> = class.donors.iter().map(|donor| donor.next_place).collect();
    let largest = class.donors.iter().map(|donor| donor.log_anchor).fold(0.0, f32::max);
    let longest = class.donors.iter().map(|donor| donor.log_duration).fold(0.0, f32::max);
    let has_anchors = class.donors.iter().any(|donor| !donor.anchor.is_nan());
    let mut estimates = Vec::with_capacity(seekers.len());
    let mut by_grade: [Vec<usize>; GRADES] = Default::default();
    for &row in seekers {
        let seeker = arguments.burst(row);
        let voters = class.nearest(&seeker, seeker.position, arguments.tolerance(&seeker), |_| false);
        let Some(choice) = voters.vote(&arguments.values) else { break };
        let is_anchored = has_anchors && !seeker.anchor.is_nan();
        estimates.push(Estimate {
            row,
            choice,
            is_foreign: !ranks.contains(&seeker.rank) || !ends.contains(&seeker.next_place),
            log_excess: if is_anchored { seeker.log_anchor - largest } else { seeker.log_duration - longest },
            trials: Trials::default(),
        });
        by_grade[grade(&choice)].push(row);
    }
    let trials = run_trials(arguments, &mut class, &by_grade);
    for estimate in &mut estimates {
        estimate.trials = trials[grade(&estimate.choice)];
    }
    estimates
}

/// Tests the search around evenly spaced seekers of each grade. A trial counts for the grade of its own estimate.
fn run_trials(arguments: &Arguments, class: &mut Class, by_grade: &[Vec<usize>; GRADES]) -> [Trials; GRADES] {
    let mut trials = [Trials::default(); GRADES];
    for rows in by_grade {
        let count = MAX_TRIALS.min(VOTERS * rows.len());
        let row_of = |turn: usize| rows[turn * rows.len() / count];
        // Where seekers are few, each has several turns in a row, which need only one search for its voters.
        for turns in Vec::from_iter(0..count).chunk_by(|&a, &b| row_of(a) == row_of(b)) {
            let seeker = arguments.burst(row_of(turns[0]));
            let voters = class.nearest(&seeker, seeker.position, arguments.tolerance(&seeker), |_| false);
            let outcomes = turns.iter().filter_map(|turn| trial(arguments, class, &seeker, &voters, turn % VOTERS));
            for (grade, is_right) in outcomes {
                trials[grade].count += 1;
                trials[grade].right += u32::from(is_right);
            }
        }
    }
    trials
}

/// Estimates one of a seeker's voters from as far away as the seeker was. Gives the grade, and whether it was right.
fn trial(
    arguments: &Arguments,
    class: &mut Class,
    seeker: &Burst,
    voters: &Voters,
    voter: usize,
) -> Option<(usize, bool)> {
    let hidden = class.donors[voters.as_slice().get(voter)?.place];
    let mut gap = f32::INFINITY;
    let mut gap_on_rank = f32::INFINITY;
    for donor in voters.as_slice().iter().map(|voter| &class.donors[voter.place]) {
        let apart = (donor.position - seeker.position).abs();
        gap = gap.min(apart);
        if donor.rank == seeker.rank {
            gap_on_rank = gap_on_rank.min(apart);
        }
    }
    let had_equal_anchor = voters.as_slice().iter().any(|voter| voter.anchors_agree);
    let tolerance = arguments.tolerance(&hidden);
    let is_hidden = |donor: &Burst| {
        let least_gap = if donor.rank == hidden.rank { gap_on_rank } else { gap };
        let is_too_near = (donor.position - hidden.position).abs() < least_gap;
        let is_too_equal = !had_equal_anchor && (donor.anchor - hidden.anchor).abs() <= tolerance;
        donor.place == hidden.place || is_too_near || is_too_equal
    };
    let away_from_seeker = (hidden.position - gap.copysign(seeker.position - hidden.position)).max(0.0);
    let choice = class.nearest(&hidden, away_from_seeker, tolerance, is_hidden).vote(&arguments.values)?;
    let is_right = arguments.values.are_alike((choice.donor.row, choice.donor.scale), (hidden.row as usize, 1.0));
    Some((grade(&choice), is_right))
}

/// A row for each row of the arguments. `donor` is NULL in those that have no estimate.
fn as_column(arguments: &Arguments, estimates: &[Estimate]) -> Result<ArrayRef> {
    fn spread<T: Clone + Default>(rows: usize, estimates: &[Estimate], value: impl Fn(&Estimate) -> T) -> Vec<T> {
        let mut values = vec![T::default(); rows];
        for estimate in estimates {
            values[estimate.row] = value(estimate);
        }
        values
    }
    let rows = arguments.id.len();
    let flag = |value: fn(&Estimate) -> bool| Arc::new(BooleanArray::from(spread(rows, estimates, value))) as ArrayRef;
    let float = |value: fn(&Estimate) -> f64| Arc::new(Float64Array::from(spread(rows, estimates, value))) as ArrayRef;
    let donors = spread(rows, estimates, |estimate| arguments.id.value(estimate.choice.donor.row));
    let has_donor = spread(rows, estimates, |_| true);
    let columns = vec![
        Arc::new(Int64Array::new(donors.into(), Some(has_donor.into()))),
        flag(|estimate| estimate.choice.donor.anchors_agree),
        flag(|estimate| estimate.is_foreign),
        float(|estimate| estimate.choice.donor.scale),
        float(|estimate| estimate.choice.agreeing),
        float(|estimate| estimate.choice.dissenting),
        float(|estimate| estimate.choice.donor.distance),
        float(|estimate| estimate.log_excess.into()),
        float(|estimate| estimate.trials.count.into()),
        float(|estimate| estimate.trials.right.into()),
    ];
    Ok(Arc::new(StructArray::try_new(fields(), columns, None)?))
}

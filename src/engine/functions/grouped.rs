//! Window functions that group their rows by a key. `PARTITION BY` would sort, and these use a hash table.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Float64Array, Int64Array, StructArray};
use datafusion::arrow::compute::kernels::window::shift;
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::Result;
use rustc_hash::FxHashMap;

use super::{Values, Window, floats, integers};
use crate::columnar::with_nulls_as;
use crate::model::hash;

/// How many rivals on either side of a burst are compared with it.
const RIVALS: usize = 4;
/// Marks a place among the last rivals that is still empty.
const NO_ROW: u32 = u32::MAX;
/// A slot has the occurrence above the number of occurrences, which fits in this many bits.
const COUNT_BITS: u32 = 32;

pub(super) fn all() -> [Window; 6] {
    [
        Window::new("neighbour", 2, DataType::Int64, neighbour),
        Window::new("occurrence", 1, DataType::Int64, occurrence),
        Window::new("slot", 1, DataType::Int64, slot),
        Window::new("total", 2, DataType::Float64, total),
        Window::new("lowest", 2, DataType::Int64, lowest),
        Window::new("rivals", 2, DataType::Struct(rivals_fields()), rivals),
    ]
}

/// The rows that have the same key.
struct Groups {
    /// The number of each row's group.
    of_rows: Vec<u32>,
    count: usize,
}

impl Groups {
    fn by(keys: &ArrayRef) -> Result<Self> {
        let keys = integers(keys)?;
        let mut numbers = FxHashMap::<i64, u32>::default();
        let mut of_rows = vec![0; keys.len()];
        // Equal keys often follow each other, which spares the look-up.
        let mut last_key = None;
        let mut number = 0;
        for (group, &key) in of_rows.iter_mut().zip(keys.values()) {
            if last_key != Some(key) {
                let next = numbers.len() as u32;
                number = *numbers.entry(key).or_insert(next);
                last_key = Some(key);
            }
            *group = number;
        }
        Ok(Self { of_rows, count: numbers.len() })
    }

    /// Each row's group.
    fn iter(&self) -> impl Iterator<Item = usize> {
        self.of_rows.iter().map(|&group| group as usize)
    }

    /// Each row's number in its group, from 1, and each group's size.
    fn count_up(&self) -> (Vec<i64>, Vec<i64>) {
        let mut occurrences = vec![0; self.of_rows.len()];
        let mut sizes = vec![0; self.count];
        for (occurrence, group) in occurrences.iter_mut().zip(self.iter()) {
            sizes[group] += 1;
            *occurrence = sizes[group];
        }
        (occurrences, sizes)
    }
}

/// `neighbour(x, n)`: `LEAD(x, n)`, and `LAG` for a negative `n`.
fn neighbour(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let offset = integers(&arguments[1])?.values().first().copied().unwrap_or(0);
    Ok(shift(&integers(&arguments[0])?, offset.saturating_neg())?)
}

/// `occurrence(k)`: `ROW_NUMBER() OVER (PARTITION BY k)`.
fn occurrence(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let (occurrences, _) = Groups::by(&arguments[0])?.count_up();
    Ok(Arc::new(Int64Array::from(occurrences)))
}

/// `slot(k)`: a hash of `k`, its occurrence and the number of its occurrences.
fn slot(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let groups = Groups::by(&arguments[0])?;
    let keys = integers(&arguments[0])?;
    let (mut slots, sizes) = groups.count_up();
    for ((slot, group), &key) in slots.iter_mut().zip(groups.iter()).zip(keys.values()) {
        let occurrence_and_size = *slot << COUNT_BITS | sizes[group];
        *slot = hash::add(key as u64, occurrence_and_size as u64) as i64;
    }
    Ok(Arc::new(Int64Array::from(slots)))
}

/// `total(k, x)`: `SUM(x) OVER (PARTITION BY k)`.
fn total(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let groups = Groups::by(&arguments[0])?;
    let mut totals = vec![0.0; groups.count];
    for (group, x) in groups.iter().zip(with_nulls_as(&floats(&arguments[1])?, 0.0).iter()) {
        totals[group] += x;
    }
    Ok(Arc::new(Float64Array::from_iter_values(groups.iter().map(|group| totals[group]))))
}

/// `lowest(k, x)`: `MIN(x) OVER (PARTITION BY k)`.
fn lowest(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let groups = Groups::by(&arguments[0])?;
    let mut lowest: Vec<Option<i64>> = vec![None; groups.count];
    for (group, x) in groups.iter().zip(&integers(&arguments[1])?) {
        if let Some(x) = x {
            lowest[group] = Some(lowest[group].map_or(x, |low| low.min(x)));
        }
    }
    Ok(Arc::new(groups.iter().map(|group| lowest[group]).collect::<Int64Array>()))
}

/// What `rivals` gives for one row.
#[derive(Clone, Copy, Default)]
struct Rivals {
    count: u8,
    alike: u8,
}

fn rivals_fields() -> Fields {
    ["count", "alike"].map(|name| Field::new(name, DataType::Float64, false)).to_vec().into()
}

/// `rivals(k, value...)`: of the nearest rows with the same `k`, how many there are and how many are alike.
fn rivals(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let groups = Groups::by(&arguments[0])?;
    let values = Values::new(&arguments[1..])?;
    let nulls = arguments[1].nulls();
    let has_values = |row: usize| nulls.is_none_or(|nulls| nulls.is_valid(row));
    // The last rows of each group, the latest first.
    let mut recent = vec![[NO_ROW; RIVALS]; groups.count];
    let mut tallies = vec![Rivals::default(); groups.of_rows.len()];
    for (row, group) in groups.iter().enumerate().filter(|&(row, _)| has_values(row)) {
        let recent = &mut recent[group];
        for &rival in recent.iter().take_while(|&&rival| rival != NO_ROW) {
            let rival = rival as usize;
            let is_alike = values.are_alike((row, 1.0), (rival, 1.0));
            for each in [row, rival] {
                tallies[each].count += 1;
                tallies[each].alike += u8::from(is_alike);
            }
        }
        recent.copy_within(..RIVALS - 1, 1);
        recent[0] = row as u32;
    }
    let counts = Float64Array::from_iter_values(tallies.iter().map(|tally| f64::from(tally.count)));
    let alike = Float64Array::from_iter_values(tallies.iter().map(|tally| f64::from(tally.alike)));
    Ok(Arc::new(StructArray::try_new(rivals_fields(), vec![Arc::new(counts), Arc::new(alike)], None)?))
}

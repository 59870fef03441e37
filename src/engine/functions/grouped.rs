//! Window functions that take their partition as a key. `PARTITION BY` would sort, and these use a hash table.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Float64Array, Int64Array, StructArray};
use datafusion::arrow::compute::kernels::window::shift;
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::Result;
use rustc_hash::FxHashMap;

use super::{Values, Window, floats, integers};
use crate::model::hash;

/// How many rivals on either side of a burst are compared with it.
const RIVALS: usize = 4;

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

/// The number of each row's partition, and how many there are.
fn partitions(keys: &ArrayRef) -> Result<(Vec<u32>, usize)> {
    let (mut numbers, mut last) = (FxHashMap::<i64, u32>::default(), None);
    let number = |&key: &i64| match last {
        Some((last_key, number)) if last_key == key => number,
        _ => {
            let next = numbers.len() as u32;
            last.insert((key, *numbers.entry(key).or_insert(next))).1
        }
    };
    let rows = integers(keys)?.values().iter().map(number).collect();
    Ok((rows, numbers.len()))
}

/// `neighbour(x, n)`: `LEAD(x, n)`, and `LAG` for a negative `n`.
fn neighbour(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let offset = integers(&arguments[1])?.values().first().copied().unwrap_or(0);
    Ok(shift(&integers(&arguments[0])?, offset.saturating_neg())?)
}

fn count_up(rows: &[u32], counts: &mut [i64]) -> Vec<i64> {
    let next = |&partition: &u32| {
        counts[partition as usize] += 1;
        counts[partition as usize]
    };
    rows.iter().map(next).collect()
}

/// `occurrence(k)`: `ROW_NUMBER() OVER (PARTITION BY k)`.
fn occurrence(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let (rows, count) = partitions(&arguments[0])?;
    Ok(Arc::new(Int64Array::from(count_up(&rows, &mut vec![0; count]))))
}

/// `slot(k)`: a hash of `k`, its occurrence and the number of its occurrences.
fn slot(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let ((rows, count), keys) = (partitions(&arguments[0])?, integers(&arguments[0])?);
    let mut counts = vec![0; count];
    let mut slots = count_up(&rows, &mut counts);
    for ((slot, &partition), &key) in slots.iter_mut().zip(&rows).zip(keys.values()) {
        *slot = hash::add(key as u64, (*slot << 32 | counts[partition as usize]) as u64) as i64;
    }
    Ok(Arc::new(Int64Array::from(slots)))
}

/// `total(k, x)`: `SUM(x) OVER (PARTITION BY k)`.
fn total(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let (rows, count) = partitions(&arguments[0])?;
    let mut totals = vec![0.0; count];
    rows.iter().zip(&floats(&arguments[1])?).for_each(|(&partition, x)| totals[partition as usize] += x.unwrap_or(0.0));
    Ok(Arc::new(Float64Array::from_iter_values(rows.iter().map(|&partition| totals[partition as usize]))))
}

/// `lowest(k, x)`: `MIN(x) OVER (PARTITION BY k)`.
fn lowest(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let (rows, count) = partitions(&arguments[0])?;
    let mut lowest: Vec<Option<i64>> = vec![None; count];
    for (&partition, x) in rows.iter().zip(&integers(&arguments[1])?) {
        let low = &mut lowest[partition as usize];
        *low = low.zip(x).map(|(low, x)| low.min(x)).or(*low).or(x);
    }
    Ok(Arc::new(rows.iter().map(|&partition| lowest[partition as usize]).collect::<Int64Array>()))
}

fn rivals_fields() -> Fields {
    ["count", "alike"].map(|name| Field::new(name, DataType::Float64, false)).to_vec().into()
}

/// `rivals(k, value...)`: of the nearest rows with the same `k`, how many there are and how many are alike.
fn rivals(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let ((rows, count), values) = (partitions(&arguments[0])?, Values::new(&arguments[1..])?);
    let mut recent = vec![[u32::MAX; RIVALS]; count];
    let mut tallies = vec![[0u8; 2]; rows.len()];
    for (row, &partition) in rows.iter().enumerate().filter(|(row, _)| arguments[1].is_valid(*row)) {
        let recent = &mut recent[partition as usize];
        for rival in recent.iter().take_while(|&&rival| rival != u32::MAX).map(|&rival| rival as usize) {
            let is_alike = u8::from(values.are_alike((row, 1.0), (rival, 1.0)));
            for each in [row, rival] {
                tallies[each] = [tallies[each][0] + 1, tallies[each][1] + is_alike];
            }
        }
        *recent = std::array::from_fn(|place| if place == 0 { row as u32 } else { recent[place - 1] });
    }
    let column = |field: usize| {
        Arc::new(Float64Array::from_iter_values(tallies.iter().map(|t| f64::from(t[field])))) as ArrayRef
    };
    Ok(Arc::new(StructArray::try_new(rivals_fields(), vec![column(0), column(1)], None)?))
}

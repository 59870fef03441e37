//! Stores a table as shapes and measures.
//!
//! A row's shape is all its columns but the measures. Each distinct shape is stored once, for all ranks, and the rows
//! become a series of shape numbers, whose repeats zstd stores once too. Measures are put in the order of their shapes,
//! so that each differs little from the one before, and are cut into planes of bytes.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Table, Values, damaged};
use crate::Result;

/// zstd's highest levels gain a tenth, and take minutes on a long stream.
const SHORT_STREAM_BYTES: usize = 1 << 20;
const SHORT_STREAM_LEVEL: i32 = 19;
const LONG_STREAM_LEVEL: i32 = 7;
/// Shapes are numbered as they first occur, so in the series this can stand for the next new one.
const NEW_SHAPE: u32 = 0;

pub(super) fn put(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    let level = if bytes.len() < SHORT_STREAM_BYTES { SHORT_STREAM_LEVEL } else { LONG_STREAM_LEVEL };
    let packed = zstd::bulk::compress(bytes, level)?;
    out.extend((packed.len() as u64).to_le_bytes());
    out.extend(packed);
    Ok(())
}

pub(super) fn take(input: &mut &[u8]) -> Option<Vec<u8>> {
    let (length, rest) = input.split_first_chunk::<8>()?;
    let (packed, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
    *input = rest;
    zstd::stream::decode_all(packed).ok()
}

/// The number of planes, then the lowest byte of every number, then the next, and so on.
fn put_planes(out: &mut Vec<u8>, numbers: &[i64]) -> Result<()> {
    let zigzags: Vec<u64> = numbers.iter().map(|number| (number << 1 ^ number >> 63) as u64).collect();
    let planes = 8 - zigzags.iter().fold(0, |all, zigzag| all | zigzag).leading_zeros() / 8;
    out.push(planes as u8);
    for plane in 0..planes {
        let bytes: Vec<u8> = zigzags.iter().map(|zigzag| (zigzag >> (8 * plane)) as u8).collect();
        put(out, &bytes)?;
    }
    Ok(())
}

fn take_planes(input: &mut &[u8], count: usize) -> Option<Vec<i64>> {
    let (&planes, rest) = input.split_first().filter(|(planes, _)| **planes <= 8)?;
    *input = rest;
    let mut zigzags = vec![0u64; count];
    for plane in 0..planes {
        let bytes = take(input).filter(|bytes| bytes.len() == count)?;
        zigzags.iter_mut().zip(bytes).for_each(|(zigzag, byte)| *zigzag |= u64::from(byte) << (8 * plane));
    }
    Some(zigzags.into_iter().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)).collect())
}

/// The rows by their sites and then their shapes. Each group stays in its order in time.
fn grouped(columns: &Values, shapes: &[u32]) -> Result<Vec<u32>> {
    let sites = ["prev_site", "next_site"].into_iter().filter(|name| columns.has(name));
    let sites = sites.map(|name| columns.get(name)).collect::<Result<Vec<_>>>()?;
    let key = |row: usize| (sites.first().map(|site| site[row]), sites.last().map(|site| site[row]), shapes[row]);
    let mut order: Vec<u32> = (0..shapes.len() as u32).collect();
    order.sort_by_key(|&row| key(row as usize));
    Ok(order)
}

/// The number of each row's shape, in the order in which they first occur. Each column tells more of them apart.
fn shapes(table: &Table, names: &BTreeSet<&str>) -> Result<Vec<u32>> {
    let mut shapes = vec![0; table.rows];
    for name in names {
        let mut numbers = FxHashMap::<(u32, i64), u32>::default();
        for (shape, value) in shapes.iter_mut().zip(table.values.get(name)?) {
            let next = numbers.len() as u32;
            *shape = *numbers.entry((*shape, value)).or_insert(next);
        }
    }
    Ok(shapes)
}

pub(super) fn put_table(out: &mut Vec<u8>, table: &Table) -> Result<()> {
    let (shape_names, measures) = table.stored_columns();
    let shapes = shapes(table, &shape_names)?;
    let mut first_rows = Vec::new();
    let mut series = Vec::with_capacity(size_of_val(shapes.as_slice()));
    for (row, &shape) in shapes.iter().enumerate() {
        let is_new = shape as usize == first_rows.len();
        if is_new {
            first_rows.push(row);
        }
        series.extend(if is_new { NEW_SHAPE } else { shape + 1 }.to_le_bytes());
    }
    put(out, &series)?;
    for name in shape_names {
        let values = table.values.get(name)?;
        let bytes: Vec<u8> = first_rows.iter().flat_map(|&row| values[row].to_le_bytes()).collect();
        put(out, &bytes)?;
    }
    let order = grouped(&table.values, &shapes)?;
    for name in measures {
        let values = table.values.get(name)?;
        let mut steps = Vec::with_capacity(table.rows);
        let mut before = 0;
        for &row in &order {
            steps.push(values[row as usize].wrapping_sub(before));
            before = values[row as usize];
        }
        put_planes(out, &steps)?;
    }
    Ok(())
}

/// The number of each row's shape.
fn take_shapes(input: &mut &[u8], rows: usize) -> Option<Vec<u32>> {
    let series = take(input).filter(|series| Some(series.len()) == rows.checked_mul(size_of::<u32>()))?;
    let mut known = 0;
    let shape = |bytes: &[u8; 4]| match u32::from_le_bytes(*bytes) {
        NEW_SHAPE => {
            known += 1;
            known - 1
        }
        number => number - 1,
    };
    Some(series.as_chunks().0.iter().map(shape).collect())
}

pub(super) fn take_table(input: &mut &[u8], table: &Table) -> Result<Values> {
    let (shape_names, measures) = table.stored_columns();
    let shapes = take_shapes(input, table.rows).ok_or_else(damaged)?;
    let mut columns = Values::default();
    for name in shape_names {
        let bytes = take(input).ok_or_else(damaged)?;
        let value = |&shape: &u32| bytes.as_chunks().0.get(shape as usize).map(|bytes| i64::from_le_bytes(*bytes));
        let values: Vec<i64> = shapes.iter().map(value).collect::<Option<_>>().ok_or_else(damaged)?;
        columns.set(name, &values)?;
    }
    let order = grouped(&columns, &shapes)?;
    for name in measures {
        let steps = take_planes(input, table.rows).ok_or_else(damaged)?;
        let mut values = vec![0; table.rows];
        let mut value = 0i64;
        for (&row, step) in order.iter().zip(steps) {
            value = value.wrapping_add(step);
            values[row as usize] = value;
        }
        columns.set(name, &values)?;
    }
    Ok(columns)
}

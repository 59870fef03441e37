//! Stores a table as shapes and measures.
//!
//! A row's shape is all its columns but the measures. Each distinct shape is stored once, for all ranks, and the rows
//! become a series of shape numbers, whose repeats zstd stores once too. Measures are put in the order of their shapes,
//! so that each differs little from the one before, and are cut into planes of bytes.

use rustc_hash::FxHashMap;

use super::{Table, Values};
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
fn grouped(columns: &Values, shapes: &[u32]) -> Vec<usize> {
    let sites: Vec<&Vec<i64>> = ["prev_site", "next_site"].iter().filter_map(|name| columns.get(*name)).collect();
    let mut order: Vec<usize> = (0..shapes.len()).collect();
    order.sort_by_key(|&row| (sites.first().map(|site| site[row]), sites.last().map(|site| site[row]), shapes[row]));
    order
}

pub(super) fn put_table(out: &mut Vec<u8>, table: &Table) -> Result<()> {
    let (shape_names, measures) = table.stored_columns();
    let shape_columns: Vec<&Vec<i64>> = shape_names.iter().map(|name| &table.values[*name]).collect();
    let mut numbers = FxHashMap::<Vec<i64>, u32>::default();
    let mut first_rows = Vec::new();
    let mut shapes = Vec::with_capacity(table.rows);
    let mut series = Vec::new();
    for row in 0..table.rows {
        let next = first_rows.len() as u32;
        let shape = *numbers.entry(shape_columns.iter().map(|values| values[row]).collect()).or_insert(next);
        if shape == next {
            first_rows.push(row);
        }
        shapes.push(shape);
        series.extend(if shape == next { NEW_SHAPE } else { shape + 1 }.to_le_bytes());
    }
    put(out, &series)?;
    for values in shape_columns {
        let bytes: Vec<u8> = first_rows.iter().flat_map(|&row| values[row].to_le_bytes()).collect();
        put(out, &bytes)?;
    }
    let order = grouped(&table.values, &shapes);
    for name in measures {
        let values = &table.values[name];
        let mut steps = Vec::with_capacity(table.rows);
        let mut before = 0;
        for &row in &order {
            steps.push(values[row].wrapping_sub(before));
            before = values[row];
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

pub(super) fn take_table(input: &mut &[u8], table: &Table) -> Option<Values> {
    let (shape_names, measures) = table.stored_columns();
    let shapes = take_shapes(input, table.rows)?;
    let mut columns = Values::new();
    for name in shape_names {
        let bytes = take(input)?;
        let value = |&shape: &u32| bytes.as_chunks().0.get(shape as usize).map(|bytes| i64::from_le_bytes(*bytes));
        columns.insert(name.to_owned(), shapes.iter().map(value).collect::<Option<_>>()?);
    }
    let order = grouped(&columns, &shapes);
    for name in measures {
        let mut values = vec![0; table.rows];
        let mut value = 0i64;
        for (&row, step) in order.iter().zip(take_planes(input, table.rows)?) {
            value = value.wrapping_add(step);
            values[row] = value;
        }
        columns.insert(name.to_owned(), values);
    }
    Some(columns)
}

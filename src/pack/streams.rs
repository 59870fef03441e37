//! Stores a table as shapes and measures.
//!
//! A row's shape is all its columns but the measures. Each distinct shape is stored once, for all ranks, and the rows
//! become a series of shape numbers, whose repeats zstd stores once too. Measures are put in the order of their shapes,
//! so that each differs little from the one before, and are cut into planes of bytes.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::relations::Columns;
use crate::Result;

pub(super) fn put(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    // The highest levels gain a tenth, and take minutes on a long stream.
    let packed = zstd::bulk::compress(bytes, if bytes.len() < 1 << 20 { 19 } else { 7 })?;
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
    (0..planes)
        .try_for_each(|plane| put(out, &zigzags.iter().map(|zigzag| (zigzag >> (8 * plane)) as u8).collect::<Vec<_>>()))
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
fn grouped(columns: &Columns, shapes: &[u32]) -> Vec<usize> {
    let sites: Vec<&Vec<i64>> = ["prev_site", "next_site"].iter().filter_map(|name| columns.get(*name)).collect();
    let mut order: Vec<usize> = (0..shapes.len()).collect();
    order.sort_by_key(|&row| (sites.first().map(|site| site[row]), sites.last().map(|site| site[row]), shapes[row]));
    order
}

pub(super) fn put_table(out: &mut Vec<u8>, columns: &Columns, measures: &[String]) -> Result<()> {
    let structure: Vec<&Vec<i64>> =
        columns.iter().filter(|(name, _)| !measures.contains(name)).map(|(_, values)| values).collect();
    let (mut known, mut examples) = (FxHashMap::<Vec<i64>, u32>::default(), Vec::new());
    let shape = |row: usize| {
        *known.entry(structure.iter().map(|values| values[row]).collect()).or_insert_with(|| {
            examples.push(row);
            examples.len() as u32 - 1
        })
    };
    let shapes: Vec<u32> = (0..structure[0].len()).map(shape).collect();
    // Shapes are numbered as they first occur, so 0 can stand for the next new one.
    let series = shapes
        .iter()
        .enumerate()
        .flat_map(|(row, &shape)| if examples[shape as usize] == row { 0 } else { shape + 1 }.to_le_bytes());
    put(out, &series.collect::<Vec<_>>())?;
    for values in structure {
        put(out, &examples.iter().flat_map(|&row| values[row].to_le_bytes()).collect::<Vec<_>>())?;
    }
    let order = grouped(columns, &shapes);
    for values in measures.iter().map(|name| &columns[name]) {
        let steps =
            order.iter().scan(0, |before, &row| Some(values[row].wrapping_sub(std::mem::replace(before, values[row]))));
        put_planes(out, &steps.collect::<Vec<_>>())?;
    }
    Ok(())
}

pub(super) fn take_table(
    input: &mut &[u8],
    names: BTreeSet<String>,
    measures: &[String],
    rows: usize,
) -> Option<Columns> {
    let (series, mut count) = (take(input).filter(|series| Some(series.len()) == rows.checked_mul(4))?, 0);
    let shape = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes).checked_sub(1).unwrap_or_else(|| (count, count += 1).0);
    let (shapes, mut columns): (Vec<u32>, _) = (series.as_chunks().0.iter().map(shape).collect(), Columns::new());
    for name in names.into_iter().filter(|name| !measures.contains(name)) {
        let bytes = take(input)?;
        let value = |&shape: &u32| bytes.as_chunks().0.get(shape as usize).map(|bytes| i64::from_le_bytes(*bytes));
        columns.insert(name, shapes.iter().map(value).collect::<Option<_>>()?);
    }
    let order = grouped(&columns, &shapes);
    for name in measures {
        let (mut values, mut value) = (vec![0; rows], 0i64);
        for (&row, step) in order.iter().zip(take_planes(input, rows)?) {
            value = value.wrapping_add(step);
            values[row] = value;
        }
        columns.insert(name.clone(), values);
    }
    Some(columns)
}

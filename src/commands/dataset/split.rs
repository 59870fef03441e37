//! Deals whole blocks of rows out to the three splits. Neighbouring bursts are near copies, so rows never go singly.

use crate::model::hash;

pub(super) const SPLITS: [&str; 3] = ["train", "validation", "test"];
const SHARES: [f64; 3] = [0.7, 0.15, 0.15];
/// Every share is a whole number of twentieths.
const BLOCKS: u64 = 20;
/// Train, test, validation: of splits that lag equally, the first gets the block.
const PRECEDENCE: [usize; 3] = [0, 2, 1];

/// A short stretch of one lake's time, on all ranks.
pub(super) struct Slice {
    pub first_ns: i64,
    pub rows: u64,
}

/// A stretch of one lake's time, on all ranks, up to where the next begins.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub lake: usize,
    pub first_ns: i64,
    pub rows: u64,
    /// Its place in [`SPLITS`].
    pub split: usize,
}

/// Joins slices into blocks of about equal size.
pub(super) fn blocks(lake: usize, slices: &[Slice]) -> Vec<Block> {
    let size = slices.iter().map(|slice| slice.rows).sum::<u64>().div_ceil(BLOCKS);
    let mut blocks: Vec<Block> = Vec::new();
    for &Slice { first_ns, rows } in slices {
        match blocks.last_mut() {
            Some(block) if block.rows < size => block.rows += rows,
            _ => blocks.push(Block { lake, first_ns, rows, split: 0 }),
        }
    }
    blocks
}

/// Takes the blocks in a seeded order, and gives each to a split that has none or else lags most behind its share.
pub(super) fn deal(blocks: &mut [Block], seed: u64) {
    let mut order: Vec<usize> = (0..blocks.len()).collect();
    order.sort_by_key(|&index| hash::of([seed, blocks[index].lake as u64, index as u64]));
    let mut rows = [0u64; SPLITS.len()];
    for index in order {
        let filled = |split: &usize| rows[*split] as f64 / SHARES[*split];
        let split = PRECEDENCE.into_iter().min_by(|a, b| filled(a).total_cmp(&filled(b))).unwrap_or(0);
        blocks[index].split = split;
        rows[split] += blocks[index].rows;
    }
}

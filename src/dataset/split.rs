//! Deals whole blocks of rows out to the splits. Neighbouring bursts are near copies, so rows never go singly.

use std::cmp::Reverse;

use super::Split;
use crate::model::hash;

/// Every share is a whole number of twentieths.
const BLOCKS: u64 = 20;
/// So many slices of time are fine enough to be joined into blocks of about equal size.
const SLICES: f64 = 65536.0;
/// Every way to deal so many lakes is tried. Smaller ones then fill the gaps.
const LARGEST_LAKES: usize = 10;

/// One file of a training set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Train,
    Validation,
    Test,
    All,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Train, Self::Validation, Self::Test, Self::All];

    pub fn of(split: Option<Split>) -> &'static [Self] {
        if split == Some(Split::None) { &[Self::All] } else { &[Self::Train, Self::Validation, Self::Test] }
    }

    /// Those that get the lakes other than test lakes. Of parts that lag equally, the first gets a block.
    pub fn to_deal(has_test_lakes: bool) -> &'static [Self] {
        if has_test_lakes { &[Self::Train, Self::Validation] } else { &[Self::Train, Self::Test, Self::Validation] }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Validation => "validation",
            Self::Test => "test",
            Self::All => "all",
        }
    }

    fn share(self) -> f64 {
        match self {
            Self::Train => 0.7,
            Self::Validation | Self::Test => 0.15,
            Self::All => 1.0,
        }
    }
}

/// A stretch of one lake's time, on all ranks, up to where the next begins.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub lake: usize,
    pub first_ns: i64,
    pub rows: u64,
    pub part: Part,
}

impl Block {
    /// All rows of a lake, which begin at these times.
    pub fn whole(lake: usize, begins_ns: &[i64], part: Part) -> Self {
        Self { lake, first_ns: begins_ns[0], rows: begins_ns.len() as u64, part }
    }
}

/// Cuts the rows that begin at these ascending times into blocks of about equal size.
pub(super) fn blocks(lake: usize, begins_ns: &[i64]) -> Vec<Block> {
    let (Some(&first_ns), Some(&last_ns)) = (begins_ns.first(), begins_ns.last()) else { return Vec::new() };
    let slice_ns = (last_ns - first_ns) as f64 / SLICES + 1.0;
    let slice_of = |begin_ns: &i64| ((begin_ns - first_ns) as f64 / slice_ns).floor();
    let size = (begins_ns.len() as u64).div_ceil(BLOCKS);
    let mut blocks: Vec<Block> = Vec::new();
    for slice in begins_ns.chunk_by(|one, next| slice_of(one) == slice_of(next)) {
        match blocks.last_mut() {
            Some(block) if block.rows < size => block.rows += slice.len() as u64,
            _ => blocks.push(Block::whole(lake, slice, Part::Train)),
        }
    }
    blocks
}

/// The rows that each of some parts has got.
struct Hands<'a> {
    parts: &'a [Part],
    rows: Vec<u64>,
}

impl<'a> Hands<'a> {
    fn new(parts: &'a [Part]) -> Self {
        Self { parts, rows: vec![0; parts.len()] }
    }

    /// The place of a part that has no rows, or else lags most behind its share.
    fn neediest(&self) -> usize {
        let filled = |place: &usize| self.rows[*place] as f64 / self.parts[*place].share();
        (0..self.parts.len()).min_by(|a, b| filled(a).total_cmp(&filled(b))).unwrap_or(0)
    }

    fn give(&mut self, place: usize, block: &mut Block) {
        self.rows[place] += block.rows;
        block.part = self.parts[place];
    }

    /// How far the parts are from their shares. It is infinite if one has no rows.
    fn imbalance(&self) -> f64 {
        if self.rows.contains(&0) {
            return f64::INFINITY;
        }
        let rows_per_share = self.rows.iter().sum::<u64>() as f64 / self.parts.iter().map(|p| p.share()).sum::<f64>();
        let gap = |(rows, part): (&u64, &Part)| (*rows as f64 - part.share() * rows_per_share).round().powi(2);
        self.rows.iter().zip(self.parts).map(gap).sum()
    }
}

/// Takes blocks of about one size in a seeded order, and gives each to the neediest part.
pub(super) fn deal(blocks: &mut [Block], parts: &[Part], seed: u64) {
    let mut order: Vec<usize> = (0..blocks.len()).collect();
    order.sort_by_key(|&index| hash::of([seed, blocks[index].lake as u64, index as u64]));
    let mut hands = Hands::new(parts);
    for index in order {
        hands.give(hands.neediest(), &mut blocks[index]);
    }
}

/// Deals blocks of any sizes so that the parts come nearest to their shares. The seed chooses among equally good ways.
pub(super) fn balance(blocks: &mut [Block], parts: &[Part], seed: u64) {
    let mut order: Vec<usize> = (0..blocks.len()).collect();
    order.sort_by_key(|&index| Reverse(blocks[index].rows));
    let (largest, others) = order.split_at(order.len().min(LARGEST_LAKES));
    // A way is a number with one digit for each of the largest, which says who gets it.
    let mut deal_in = |way: usize| {
        let mut hands = Hands::new(parts);
        let mut digits = way;
        for &index in largest {
            hands.give(digits % parts.len(), &mut blocks[index]);
            digits /= parts.len();
        }
        for &index in others {
            hands.give(hands.neediest(), &mut blocks[index]);
        }
        hands.imbalance()
    };
    let ways = 0..parts.len().pow(largest.len() as u32);
    let scored = ways.map(|way| (deal_in(way), hash::of([seed, way as u64]), way));
    if let Some((_, _, best)) = scored.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))) {
        deal_in(best);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn balanced(sizes: &[u64], seed: u64) -> [u64; 3] {
        let block = |(lake, &rows)| Block { lake, first_ns: 0, rows, part: Part::All };
        let mut blocks: Vec<Block> = sizes.iter().enumerate().map(block).collect();
        balance(&mut blocks, Part::to_deal(false), seed);
        let rows_in = |part| blocks.iter().filter(|block| block.part == part).map(|block| block.rows).sum::<u64>();
        let [train, validation, test] = [Part::Train, Part::Validation, Part::Test].map(rows_in);
        [train, validation.max(test), validation.min(test)]
    }

    #[test]
    fn lakes_come_as_near_to_the_shares_as_their_sizes_allow() {
        for seed in 0..5 {
            assert_eq!(balanced(&[4684, 300, 1583, 27_113], seed), [27_113, 4684, 1883]);
            assert_eq!(balanced(&[35, 15, 35, 15], seed), [70, 15, 15]);
            assert_eq!(balanced(&[1, 1000, 1], seed), [1000, 1, 1]);
        }
        assert_eq!(balanced(&[5; 20], 0), [70, 15, 15]);
    }
}

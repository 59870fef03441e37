//! Finds the nested loops in a sequence, from the innermost out.
//!
//! Each round folds the repeats whose period is at most `reach` into one token, and `reach` doubles. A candidate period
//! is the distance to the next place where the same `reach / 2` tokens follow, and rolling hashes check it in constant
//! time. So a round is linear, and the rounds are logarithmic.

use rustc_hash::FxHashMap;

use crate::model::hash;

const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
/// Hashes are taken modulo this prime. Modulo a power of two, some regular sequences would collide.
const PRIME: u64 = (1 << 61) - 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Loop {
    /// 0 is outermost.
    pub depth: u64,
    pub first: u64,
    /// Of one iteration.
    pub length: u64,
    pub iterations: u64,
}

fn multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    reduce((product >> 61) as u64 + (product as u64 & PRIME))
}

fn reduce(x: u64) -> u64 {
    if x >= PRIME { x - PRIME } else { x }
}

/// The loops by their first symbol. An inner loop is listed for the first iteration of the loops around it.
pub(super) fn find(symbols: &[u64]) -> Vec<Loop> {
    // Each token with the place of its first symbol, and last the end.
    let mut tokens: Vec<(u64, u64)> =
        symbols.iter().map(|symbol| symbol % PRIME).zip(0..).chain([(0, symbols.len() as u64)]).collect();
    let powers: Vec<u64> = std::iter::successors(Some(1), |&power| Some(multiply(power, MULTIPLIER % PRIME)))
        .take(symbols.len() / 2 + 2)
        .collect();
    let (mut found, mut reach) = (Vec::new(), 1);
    while reach < tokens.len() {
        if !fold(&mut tokens, reach, &powers, &mut found) {
            break;
        }
        reach *= 2;
    }
    found.sort_by_key(|each| (each.first, std::cmp::Reverse(each.length * each.iterations)));
    let mut around: Vec<Loop> = Vec::new();
    found.retain_mut(|each| {
        while around.pop_if(|outer| outer.first + outer.length * outer.iterations <= each.first).is_some() {}
        each.depth = around.len() as u64;
        let is_listed = around.last().is_none_or(|outer| each.first < outer.first + outer.length);
        around.extend(is_listed.then_some(*each));
        is_listed
    });
    found
}

/// One round. `false` if nothing of this length recurs at all, so that nothing longer can.
fn fold(tokens: &mut Vec<(u64, u64)>, reach: usize, powers: &[u64], found: &mut Vec<Loop>) -> bool {
    let (count, window) = (tokens.len() - 1, reach.div_ceil(2));
    let running =
        tokens.iter().scan(0, |sum, token| Some(std::mem::replace(sum, reduce(multiply(*sum, powers[1]) + token.0))));
    let prefixes: Vec<u64> = running.collect();
    let digest =
        |at: usize, length: usize| reduce(prefixes[at + length] + PRIME - multiply(prefixes[at], powers[length]));
    let (mut seen, mut periods) = (FxHashMap::<u64, usize>::default(), vec![0u32; count]);
    for at in (0..(count + 1).saturating_sub(window)).rev() {
        periods[at] = seen.insert(digest(at, window), at).map_or(0, |next| (next - at) as u32);
    }
    let (mut at, mut kept) = (0, 0);
    while at < count {
        let (period, first) = (periods[at] as usize, tokens[at].1);
        let repeats = |iteration: &usize| {
            at + (iteration + 1) * period <= count && digest(at + iteration * period, period) == digest(at, period)
        };
        let iterations = if (1..=reach).contains(&period) { 1 + (1..).take_while(repeats).count() } else { 1 };
        if iterations > 1 {
            found.push(Loop { depth: 0, first, length: tokens[at + period].1 - first, iterations: iterations as u64 });
            tokens[kept] = (hash::add(digest(at, period), iterations as u64) % PRIME, first);
            at += period * iterations;
        } else {
            (tokens[kept], at) = (tokens[at], at + 1);
        }
        kept += 1;
    }
    tokens.drain(kept..count);
    periods.iter().any(|&period| period > 0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn loops(text: &str) -> Vec<[u64; 4]> {
        find(&text.bytes().map(u64::from).collect::<Vec<_>>())
            .iter()
            .map(|l| [l.depth, l.first, l.length, l.iterations])
            .collect()
    }

    #[test]
    fn finds_loops_within_loops() {
        assert_eq!(loops(&format!("xy{}z", "abbbcdcde".repeat(5))), [[0, 2, 9, 5], [1, 3, 1, 3], [1, 6, 2, 2]]);
        assert_eq!(loops(&"abacadae".repeat(3)), [[0, 0, 8, 3]]);
        assert!(loops("abcacb").is_empty() && loops("").is_empty());
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn every_loop_really_repeats(text in "([ab]{1,3}c?){0,60}") {
            for [_, first, length, iterations] in loops(&text).into_iter().map(|each| each.map(|n| n as usize)) {
                prop_assert_eq!(&text[first..first + length * iterations], text[first..first + length].repeat(iterations));
            }
        }
    }
}

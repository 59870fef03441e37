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

impl Loop {
    /// The place after its last symbol.
    pub fn end(&self) -> u64 {
        self.first + self.length * self.iterations
    }
}

/// A symbol, or a loop that has been folded.
#[derive(Clone, Copy)]
struct Token {
    hash: u64,
    /// The place of its first symbol.
    first: u64,
}

/// Gives the hash of any stretch of tokens in constant time.
struct RollingHashes<'a> {
    /// For each token, the hash of all before it.
    prefixes: Vec<u64>,
    powers: &'a [u64],
}

impl<'a> RollingHashes<'a> {
    fn new(tokens: &[Token], powers: &'a [u64]) -> Self {
        let mut prefixes = Vec::with_capacity(tokens.len());
        let mut prefix = 0;
        for token in tokens {
            prefixes.push(prefix);
            prefix = reduce(multiply(prefix, powers[1]) + token.hash);
        }
        Self { prefixes, powers }
    }

    #[inline]
    fn of(&self, at: usize, length: usize) -> u64 {
        reduce(self.prefixes[at + length] + PRIME - multiply(self.prefixes[at], self.powers[length]))
    }

    /// The last token only marks the end.
    fn token_count(&self) -> usize {
        self.prefixes.len() - 1
    }

    /// For each token, the distance to the next place where the same `window` tokens follow, or 0.
    fn periods(&self, window: usize) -> Vec<u32> {
        let mut seen = FxHashMap::<u64, usize>::default();
        let mut periods = vec![0u32; self.token_count()];
        let windows = (self.token_count() + 1).saturating_sub(window);
        for at in (0..windows).rev() {
            let next = seen.insert(self.of(at, window), at);
            periods[at] = next.map_or(0, |next| (next - at) as u32);
        }
        periods
    }

    /// How many times in a row the `period` tokens from `at` occur.
    fn iterations(&self, at: usize, period: usize) -> usize {
        let mut iterations = 1;
        let mut next = at + period;
        while next + period <= self.token_count() && self.of(next, period) == self.of(at, period) {
            iterations += 1;
            next += period;
        }
        iterations
    }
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
    let mut tokens = Vec::with_capacity(symbols.len() + 1);
    tokens.extend(symbols.iter().zip(0..).map(|(symbol, first)| Token { hash: symbol % PRIME, first }));
    // One more marks the end.
    tokens.push(Token { hash: 0, first: symbols.len() as u64 });
    let powers = std::iter::successors(Some(1), |&power| Some(multiply(power, MULTIPLIER % PRIME)));
    let powers: Vec<u64> = powers.take(symbols.len() / 2 + 2).collect();
    let mut found = Vec::new();
    let mut reach = 1;
    while reach < tokens.len() {
        if !fold(&mut tokens, reach, &powers, &mut found) {
            break;
        }
        reach *= 2;
    }
    nest(&mut found);
    found
}

/// Sorts the loops and gives each its depth. Those in a later iteration of another are dropped.
fn nest(loops: &mut Vec<Loop>) {
    loops.sort_by_key(|each| (each.first, std::cmp::Reverse(each.end())));
    let mut around: Vec<Loop> = Vec::new();
    loops.retain_mut(|each| {
        while around.last().is_some_and(|outer| outer.end() <= each.first) {
            around.pop();
        }
        each.depth = around.len() as u64;
        let is_listed = around.last().is_none_or(|outer| each.first < outer.first + outer.length);
        if is_listed {
            around.push(*each);
        }
        is_listed
    });
}

/// One round. `false` if nothing of this length recurs at all, so that nothing longer can.
fn fold(tokens: &mut Vec<Token>, reach: usize, powers: &[u64], found: &mut Vec<Loop>) -> bool {
    let hashes = RollingHashes::new(tokens, powers);
    let count = hashes.token_count();
    let periods = hashes.periods(reach.div_ceil(2));
    let mut at = 0;
    let mut kept = 0;
    while at < count {
        let period = periods[at] as usize;
        let iterations = if (1..=reach).contains(&period) { hashes.iterations(at, period) } else { 1 };
        if iterations > 1 {
            let first = tokens[at].first;
            let length = tokens[at + period].first - first;
            found.push(Loop { depth: 0, first, length, iterations: iterations as u64 });
            tokens[kept] = Token { hash: hash::add(hashes.of(at, period), iterations as u64) % PRIME, first };
            at += period * iterations;
        } else {
            tokens[kept] = tokens[at];
            at += 1;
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

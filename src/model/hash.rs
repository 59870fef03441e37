//! The hash behind signatures and join keys. Lakes store its results, so it can never change.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

pub(crate) fn text(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

/// How a manifest spells a checksum, with as many digits as its type holds.
pub(crate) fn checksum<T: std::fmt::LowerHex>(sum: T) -> String {
    format!("xxh3:{sum:0digits$x}", digits = 2 * size_of::<T>())
}

/// The checksum of a trace that has many files.
pub(crate) fn of_checksums<'a>(sums: impl Iterator<Item = &'a u128>) -> String {
    checksum(xxh3_128(&sums.flat_map(|sum| sum.to_le_bytes()).collect::<Vec<u8>>()))
}

/// Adds `value` to a running hash that starts at 0. The order of the values matters.
#[inline]
pub(crate) fn add(hash: u64, value: u64) -> u64 {
    // The finaliser of SplitMix64 is a bijection, so one differing value always changes the result.
    let mut x = (hash.wrapping_mul(0xD6E8_FEB8_6659_FD93) ^ value).wrapping_add(0x9E37_79B9_7F4A_7C15);
    x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

#[inline]
pub(crate) fn of<const N: usize>(values: [u64; N]) -> u64 {
    values.into_iter().fold(0, add)
}

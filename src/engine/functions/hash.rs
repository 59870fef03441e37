//! `hash(a, b, ...)`: a 64-bit hash of its arguments, which is never NULL and the same on every machine.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;

use super::Scalar;
use crate::columnar::with_nulls_as;
use crate::model::hash;
use crate::runtime::vector;

const NULL: u64 = 0x6E75_6C6C_6E75_6C6C;

pub(super) fn scalar() -> Scalar {
    Scalar::new("hash", DataType::Int64, evaluate)
}

fn evaluate(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let hashes = Buffer::from_vec(hash_rows(arguments)?);
    Ok(Arc::new(Int64Array::new(hashes.into(), None)))
}

/// The hash of each row of these columns.
pub(crate) fn hash_rows(arguments: &[ArrayRef]) -> Result<Vec<u64>> {
    let mut hashes = vec![0u64; arguments[0].len()];
    for argument in arguments {
        let words = words(argument)?;
        let words = with_nulls_as(&words, NULL as i64);
        vector::widest_for_longs(
            #[inline(always)]
            || {
                for (hash, &word) in hashes.iter_mut().zip(words.iter()) {
                    *hash = hash::add(*hash, word as u64);
                }
            },
        );
    }
    Ok(hashes)
}

/// Each value as 64 bits.
fn words(array: &ArrayRef) -> Result<Int64Array> {
    Ok(match array.data_type() {
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            super::integers(&datafusion::arrow::compute::take(&words(dictionary.values())?, dictionary.keys(), None)?)?
        }
        text if text.is_string() => {
            let texts = cast(array, &DataType::Utf8View)?;
            texts.as_string_view().iter().map(|text| text.map(|text| hash::text(text) as i64)).collect()
        }
        number if number.is_floating() => super::floats(array)?.unary(|float| float.to_bits() as i64),
        _ => super::integers(array)?,
    })
}

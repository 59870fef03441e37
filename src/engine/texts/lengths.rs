//! How long the results of a function of text can be, without making them.

use std::collections::HashMap;

use datafusion::arrow::array::{Array, AsArray, BinaryViewArray, Float64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions::regex::compile_regex;
use datafusion::logical_expr::ColumnarValue;

use super::joined;

const MAX_CHARACTER_BYTES: f64 = 4.0;

/// How a function makes more of a text. A change of case can too, but only once and by little.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Growth {
    Join,
    JoinWithSeparator,
    Pad,
    Repeat,
    Replace,
    ReplacePattern,
    Capture,
    Translate,
}

impl Growth {
    pub fn of(function: &str) -> Option<Self> {
        Some(match function {
            "concat" | "overlay" | joined::NAME => Self::Join,
            "concat_ws" => Self::JoinWithSeparator,
            "lpad" | "rpad" => Self::Pad,
            "repeat" => Self::Repeat,
            "replace" => Self::Replace,
            "regexp_replace" => Self::ReplacePattern,
            "regexp_match" => Self::Capture,
            "translate" => Self::Translate,
            _ => return None,
        })
    }

    /// At most, for each row.
    pub fn result_bytes(self, arguments: &[ColumnarValue], rows: usize) -> Result<Vec<f64>> {
        let arguments = Arguments(arguments.iter().map(Argument::of).collect::<Result<_>>()?);
        let mut patterns = HashMap::new();
        let of_row = |row: usize| {
            let text = |place: usize| arguments.text(place, row);
            let bytes = |place: usize| text(place).len() as f64;
            let places = 0..arguments.0.len();
            match self {
                Self::Join => places.map(bytes).sum(),
                Self::JoinWithSeparator => places.skip(1).map(|place| bytes(0) + bytes(place)).sum(),
                Self::Pad => bytes(0) + arguments.number(1, row) * character_bytes(text(2)),
                Self::Repeat => bytes(0) * arguments.number(1, row),
                Self::Translate => bytes(0) * character_bytes(text(2)),
                Self::Capture => bytes(0) * count_of(b"(", text(1)).max(1.0),
                Self::Replace if bytes(2) <= bytes(1) || text(1).is_empty() => bytes(0),
                Self::Replace => {
                    let matches = memchr::memmem::find_iter(text(0), text(1)).count();
                    bytes(0) + matches as f64 * (bytes(2) - bytes(1))
                }
                Self::ReplacePattern => {
                    let matches = if text(3).contains(&b'g') {
                        let compile = || compile_regex(as_str(text(1)), Some(&as_str(text(3)).replace('g', ""))).ok();
                        // The function itself says what is wrong with a pattern.
                        let pattern = patterns.entry((text(1), text(3))).or_insert_with(compile).as_ref();
                        pattern.map_or(0, |pattern| pattern.find_iter(as_str(text(0))).count())
                    } else {
                        1
                    };
                    // Over all matches, a reference to a group gives at most the whole text.
                    let references = count_of(b"\\$", text(2));
                    bytes(0) * (1.0 + references) + matches as f64 * bytes(2)
                }
            }
        };
        Ok((0..rows).map(of_row).collect())
    }
}

fn character_bytes(text: &[u8]) -> f64 {
    if text.is_ascii() { 1.0 } else { MAX_CHARACTER_BYTES }
}

fn count_of(signs: &[u8], text: &[u8]) -> f64 {
    text.iter().filter(|byte| signs.contains(byte)).count() as f64
}

fn as_str(text: &[u8]) -> &str {
    str::from_utf8(text).unwrap_or_default()
}

/// A constant has one row.
enum Argument {
    Texts(BinaryViewArray),
    Numbers(Float64Array),
}

impl Argument {
    fn of(value: &ColumnarValue) -> Result<Self> {
        let array = value.to_array(1)?;
        Ok(if array.data_type().is_numeric() {
            Self::Numbers(cast(&array, &DataType::Float64)?.as_primitive().clone())
        } else {
            Self::Texts(cast(&array, &DataType::BinaryView)?.as_binary_view().clone())
        })
    }
}

/// One that is NULL or left out is empty, or 0.
struct Arguments(Vec<Argument>);

impl Arguments {
    fn text(&self, place: usize, row: usize) -> &[u8] {
        match self.0.get(place) {
            Some(Argument::Texts(texts)) if texts.is_valid(row % texts.len()) => texts.value(row % texts.len()),
            _ => &[],
        }
    }

    fn number(&self, place: usize, row: usize) -> f64 {
        match self.0.get(place) {
            Some(Argument::Numbers(numbers)) if numbers.is_valid(row % numbers.len()) => {
                numbers.value(row % numbers.len()).max(0.0)
            }
            _ => 0.0,
        }
    }
}

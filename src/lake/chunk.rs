//! Encodes one column of one row group.
//!
//! The `parquet` crate's own encoder hashes each text of each row, even of a dictionary array, and took a fifth of an
//! ingest's time. This one keeps Arrow's dictionaries, and chooses between deltas and a dictionary for numbers by
//! trying both on the first page. The crate still writes the page headers and the footer.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, Int32Type, Int64Type};
use datafusion::parquet::basic::{Encoding, Type};
use datafusion::parquet::column::page::{CompressedPage, Page, PageWriter};
use datafusion::parquet::column::writer::ColumnCloseResult;
use datafusion::parquet::errors::{ParquetError, Result};
use datafusion::parquet::file::metadata::ColumnChunkMetaData;
use datafusion::parquet::file::statistics::Statistics;
use datafusion::parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use datafusion::parquet::schema::types::ColumnDescPtr;
use rustc_hash::FxHashMap;

use super::encoding;
use crate::runtime::vector;

/// Deltas up to this wide are kept without trying a dictionary, which would be slower and hardly smaller.
const GOOD_DELTA_BITS: usize = 12;
const UNSEEN: u32 = u32::MAX;

pub(super) struct Chunk {
    column: ColumnDescPtr,
    /// Chosen on the first page.
    encoding: Option<Encoding>,
    pages: Vec<(Vec<u8>, usize)>,
    rows: usize,
    nulls: usize,
    numbers: Numbers,
    texts: Texts,
    range: Option<(i64, i64)>,
}

/// A dictionary of numbers, by their bits.
#[derive(Default)]
struct Numbers {
    entries: Vec<i64>,
    places: FxHashMap<i64, u32>,
    /// The place of the last value with each hash, which spares most look-ups.
    recent: Vec<(i64, u32)>,
}

#[inline(never)]
fn look_up(value: i64, places: &mut FxHashMap<i64, u32>, entries: &mut Vec<i64>) -> u32 {
    *places.entry(value).or_insert_with(|| {
        entries.push(value);
        entries.len() as u32 - 1
    })
}

impl Numbers {
    fn places(&mut self, values: &[i64]) -> Vec<u32> {
        self.recent.resize(1024, (0, UNSEEN));
        let Self { entries, places, recent } = self;
        let mut place = |value: i64| {
            let slot = &mut recent[((value as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize];
            if slot.0 != value || slot.1 == UNSEEN {
                *slot = (value, look_up(value, places, entries));
            }
            slot.1
        };
        let is_constant = |chunk: &[i64]| chunk.iter().fold(0, |differs, value| differs | (value ^ values[0])) == 0;
        if !values.is_empty() && values.chunks(64).all(is_constant) {
            return vec![place(values[0]); values.len()];
        }
        values.iter().map(|&value| place(value)).collect()
    }
}

#[derive(Default)]
struct Texts {
    entries: Vec<String>,
    places: FxHashMap<String, u32>,
    /// The Arrow dictionary that was seen last, and the place of each of its texts that has been used.
    source: Option<(ArrayRef, Vec<u32>)>,
}

impl Texts {
    fn places(&mut self, texts: &ArrayRef, keys: &[i32]) -> Vec<u32> {
        self.source.take_if(|(known, _)| !Arc::ptr_eq(known, texts));
        let (_, known) = self.source.get_or_insert_with(|| (texts.clone(), vec![UNSEEN; texts.len()]));
        let place = |&key: &i32| {
            if known[key as usize] == UNSEEN {
                let text = texts.as_string::<i32>().value(key as usize);
                known[key as usize] = *self.places.entry(text.to_owned()).or_insert_with(|| {
                    self.entries.push(text.to_owned());
                    self.entries.len() as u32 - 1
                });
            }
            known[key as usize]
        };
        keys.iter().map(place).collect()
    }
}

/// The values that are not NULL.
fn present<'a, T: Copy>(values: &'a [T], nulls: Option<&NullBuffer>) -> std::borrow::Cow<'a, [T]> {
    match nulls {
        None => values.into(),
        Some(nulls) => nulls.valid_indices().map(|row| values[row]).collect(),
    }
}

impl Chunk {
    pub fn new(column: ColumnDescPtr) -> Self {
        let (numbers, texts) = Default::default();
        Self { column, encoding: None, pages: Vec::new(), rows: 0, nulls: 0, numbers, texts, range: None }
    }

    pub fn add_page(&mut self, array: &ArrayRef) -> Result<()> {
        let (nulls, mut page) = (array.nulls().filter(|nulls| nulls.null_count() > 0), Vec::new());
        if self.column.max_def_level() > 0 {
            encoding::levels(&mut page, array.len(), nulls.map(|nulls| nulls.inner().sliced()).as_deref());
        } else if nulls.is_some() {
            return Err(ParquetError::General(format!("the column {} cannot hold NULL", self.column.name())));
        }
        match self.column.physical_type() {
            Type::BYTE_ARRAY => {
                let array = cast(array, &DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))?;
                let dictionary = array.as_dictionary::<Int32Type>();
                let places = self.texts.places(dictionary.values(), &present(dictionary.keys().values(), nulls));
                encoding::indices(&mut page, &places, self.texts.entries.len());
                self.encoding = Some(Encoding::RLE_DICTIONARY);
            }
            Type::BOOLEAN => {
                let flags: BooleanBuffer = array.as_boolean().iter().flatten().collect();
                page.extend(&flags.values()[..flags.len().div_ceil(8)]);
                self.encoding = Some(Encoding::PLAIN);
            }
            Type::DOUBLE => {
                let floats = cast(array, &DataType::Float64)?;
                self.add_numbers(
                    &mut page,
                    &present(floats.as_primitive::<Float64Type>().values().inner().typed_data(), nulls),
                );
            }
            _ => self.add_numbers(
                &mut page,
                &present(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().values(), nulls),
            ),
        }
        self.pages.push((page, array.len()));
        (self.rows, self.nulls) = (self.rows + array.len(), self.nulls + array.null_count());
        Ok(())
    }

    fn add_numbers(&mut self, page: &mut Vec<u8>, values: &[i64]) {
        let encoding = self.encoding.unwrap_or_else(|| self.choose(values));
        self.encoding = Some(encoding);
        if encoding == Encoding::RLE_DICTIONARY {
            let places = self.numbers.places(values);
            return encoding::indices(page, &places, self.numbers.entries.len());
        }
        self.widen_range(values);
        match encoding {
            Encoding::PLAIN => page.extend(values.iter().flat_map(|value| value.to_le_bytes())),
            _ => vector::widest(
                #[inline(always)]
                || encoding::deltas(page, values),
            ),
        }
    }

    fn choose(&self, values: &[i64]) -> Encoding {
        let repeats = || {
            let mut trial = Numbers::default();
            trial.places(values);
            trial.entries.len() <= values.len() / 4
        };
        let has_small_deltas = || {
            let mut trial = Vec::new();
            encoding::deltas(&mut trial, values);
            8 * trial.len() <= GOOD_DELTA_BITS * values.len() && values.iter().any(|&value| value != values[0])
        };
        match self.column.physical_type() {
            Type::INT64 if has_small_deltas() || !repeats() => Encoding::DELTA_BINARY_PACKED,
            Type::DOUBLE if !repeats() => Encoding::PLAIN,
            _ => Encoding::RLE_DICTIONARY,
        }
    }

    fn widen_range(&mut self, values: &[i64]) {
        let Some(&first) = values.first() else { return };
        let widen = |(low, high): (i64, i64), &value: &i64| (low.min(value), high.max(value));
        self.range = Some(vector::widest(
            #[inline(always)]
            || values.iter().fold(self.range.unwrap_or((first, first)), widen),
        ));
    }

    fn dictionary_page(&self) -> Page {
        let mut bytes = Vec::new();
        for text in &self.texts.entries {
            bytes.extend((text.len() as u32).to_le_bytes());
            bytes.extend(text.as_bytes());
        }
        let width = if self.column.physical_type() == Type::INT32 { 4 } else { 8 };
        self.numbers.entries.iter().for_each(|number| bytes.extend(&number.to_le_bytes()[..width]));
        let num_values = (self.texts.entries.len() + self.numbers.entries.len()) as u32;
        Page::DictionaryPage { buf: bytes.into(), num_values, encoding: Encoding::PLAIN, is_sorted: false }
    }

    fn statistics(&mut self) -> Option<Statistics> {
        let entries = std::mem::take(&mut self.numbers.entries);
        self.widen_range(&entries);
        let (nulls, (low, high)) = (Some(self.nulls as u64), self.range.unzip());
        match self.column.physical_type() {
            Type::INT32 => Some(Statistics::int32(low.map(|v| v as i32), high.map(|v| v as i32), None, nulls, false)),
            Type::INT64 => Some(Statistics::int64(low, high, None, nulls, false)),
            // Long texts would swell the footer, and nobody selects rows by a range of sites.
            Type::BYTE_ARRAY if self.texts.entries.iter().all(|text| text.len() <= 64) => {
                let [low, high] = [self.texts.entries.iter().min(), self.texts.entries.iter().max()]
                    .map(|t| Some(t?.as_str().into()));
                Some(Statistics::byte_array(low, high, None, nulls, false))
            }
            _ => None,
        }
    }

    pub fn finish(mut self) -> Result<(Bytes, ColumnCloseResult)> {
        let encoding = self.encoding.unwrap_or(Encoding::PLAIN);
        let dictionary = (encoding == Encoding::RLE_DICTIONARY).then(|| self.dictionary_page());
        let mut sink = TrackedWrite::new(Vec::with_capacity(self.pages.iter().map(|(page, _)| page.len() + 32).sum()));
        let mut writer = SerializedPageWriter::new(&mut sink);
        let mut write = |page: Page| {
            let bytes = page.buffer().len();
            writer.write_page(CompressedPage::new(page, bytes)).map(|written| written.bytes_written as i64)
        };
        let dictionary_bytes = dictionary.map(&mut write).transpose()?;
        for (page, rows) in std::mem::take(&mut self.pages) {
            let (def_level_encoding, rep_level_encoding) = (Encoding::RLE, Encoding::RLE);
            write(Page::DataPage {
                buf: page.into(),
                num_values: rows as u32,
                encoding,
                def_level_encoding,
                rep_level_encoding,
                statistics: None,
            })?;
        }
        let bytes = Bytes::from(sink.into_inner()?);
        let mut metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_encodings(
                [Encoding::RLE, encoding].into_iter().chain(dictionary_bytes.map(|_| Encoding::PLAIN)).collect(),
            )
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(bytes.len() as i64)
            .set_num_values(self.rows as i64)
            .set_dictionary_page_offset(dictionary_bytes.map(|_| 0))
            .set_data_page_offset(dictionary_bytes.unwrap_or(0));
        if let Some(statistics) = self.statistics() {
            metadata = metadata.set_statistics(statistics);
        }
        let (bytes_written, rows_written, metadata) = (bytes.len() as u64, self.rows as u64, metadata.build()?);
        Ok((
            bytes,
            ColumnCloseResult {
                bytes_written,
                rows_written,
                metadata,
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            },
        ))
    }
}

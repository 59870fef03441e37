//! Encodes one column of one row group.
//!
//! The `parquet` crate's own encoder hashes each text of each row, even of a dictionary array. This one keeps Arrow's
//! dictionaries, and chooses between deltas and a dictionary for numbers by trying both on the first page. The crate
//! still writes the page headers and the footer.

use std::borrow::Cow;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int32Type};
use datafusion::parquet::basic::{Encoding, Type};
use datafusion::parquet::column::page::{CompressedPage, Page, PageWriter};
use datafusion::parquet::column::writer::ColumnCloseResult;
use datafusion::parquet::data_type::ByteArray;
use datafusion::parquet::errors::{ParquetError, Result};
use datafusion::parquet::file::metadata::ColumnChunkMetaData;
use datafusion::parquet::file::statistics::Statistics;
use datafusion::parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use datafusion::parquet::schema::types::ColumnDescPtr;

use super::dictionary::{Numbers, Texts};
use super::encoding;
use crate::columnar::{as_floats, as_integers};
use crate::runtime::vector;

/// Deltas up to this wide are kept without trying a dictionary, which would be slower and hardly smaller.
const GOOD_DELTA_BITS: usize = 12;
/// A dictionary pays if each of its entries is used so often, on average.
const MIN_USES_PER_ENTRY: usize = 4;
/// Longer texts would swell the footer, and nobody selects rows by a range of sites.
const MAX_STATISTIC_BYTES: usize = 64;
/// The room that is reserved for a page's header.
const PAGE_HEADER_BYTES: usize = 32;

pub(super) struct Chunk {
    column: ColumnDescPtr,
    /// Chosen on the first page.
    encoding: Option<Encoding>,
    pages: Vec<EncodedPage>,
    rows: usize,
    nulls: usize,
    numbers: Numbers,
    texts: Texts,
    /// The lowest and the highest number.
    range: Option<(i64, i64)>,
}

struct EncodedPage {
    bytes: Vec<u8>,
    rows: usize,
}

/// The pages of a chunk, each after its header.
struct Written {
    bytes: Bytes,
    /// The size of the dictionary page, which comes first, if there is one.
    dictionary_bytes: Option<i64>,
}

fn has_repeats(values: &[i64]) -> bool {
    let mut trial = Numbers::default();
    trial.places(values);
    trial.entries.len() <= values.len() / MIN_USES_PER_ENTRY
}

fn has_small_deltas(values: &[i64]) -> bool {
    let mut trial = Vec::new();
    encoding::deltas(&mut trial, values);
    8 * trial.len() <= GOOD_DELTA_BITS * values.len() && values.iter().any(|&value| value != values[0])
}

/// Gives the number of bytes written, with the header.
fn write_page(writer: &mut impl PageWriter, page: Page) -> Result<i64> {
    let bytes = page.buffer().len();
    let written = writer.write_page(CompressedPage::new(page, bytes))?;
    Ok(written.bytes_written as i64)
}

/// The values that are not NULL.
fn present<'a, T: Copy>(values: &'a [T], nulls: Option<&NullBuffer>) -> Cow<'a, [T]> {
    match nulls {
        None => values.into(),
        Some(nulls) => {
            let mut present = Vec::with_capacity(values.len() - nulls.null_count());
            present.extend(nulls.valid_indices().map(|row| values[row]));
            present.into()
        }
    }
}

impl Chunk {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self {
            column,
            encoding: None,
            pages: Vec::new(),
            rows: 0,
            nulls: 0,
            numbers: Numbers::default(),
            texts: Texts::default(),
            range: None,
        }
    }

    pub fn add_page(&mut self, array: &ArrayRef) -> Result<()> {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let mut page = Vec::new();
        if self.column.max_def_level() > 0 {
            let validity = nulls.map(|nulls| nulls.inner().sliced());
            encoding::levels(&mut page, array.len(), validity.as_deref());
        } else if nulls.is_some() {
            return Err(ParquetError::General(format!("the column {} cannot hold NULL", self.column.name())));
        }
        match self.column.physical_type() {
            Type::BYTE_ARRAY => {
                let array = cast(array, &DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))?;
                let dictionary = array.as_dictionary::<Int32Type>();
                let keys = present(dictionary.keys().values(), nulls);
                let places = self.texts.places(dictionary.values(), &keys);
                encoding::indices(&mut page, &places, self.texts.entries.len());
                self.encoding = Some(Encoding::RLE_DICTIONARY);
            }
            Type::BOOLEAN => {
                let flags: BooleanBuffer = array.as_boolean().iter().flatten().collect();
                page.extend(&flags.values()[..flags.len().div_ceil(8)]);
                self.encoding = Some(Encoding::PLAIN);
            }
            Type::DOUBLE => {
                let floats = as_floats(array)?;
                let bits: &[i64] = floats.values().inner().typed_data();
                self.add_numbers(&mut page, &present(bits, nulls));
            }
            _ => {
                let integers = as_integers(array)?;
                self.add_numbers(&mut page, &present(integers.values(), nulls));
            }
        }
        self.pages.push(EncodedPage { bytes: page, rows: array.len() });
        self.rows += array.len();
        self.nulls += array.null_count();
        Ok(())
    }

    fn add_numbers(&mut self, page: &mut Vec<u8>, values: &[i64]) {
        let encoding = self.encoding.unwrap_or_else(|| self.choose(values));
        self.encoding = Some(encoding);
        if encoding == Encoding::RLE_DICTIONARY {
            let places = self.numbers.places(values);
            encoding::indices(page, &places, self.numbers.entries.len());
            return;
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
        match self.column.physical_type() {
            Type::INT64 if has_small_deltas(values) || !has_repeats(values) => Encoding::DELTA_BINARY_PACKED,
            Type::DOUBLE if !has_repeats(values) => Encoding::PLAIN,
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
        for number in &self.numbers.entries {
            bytes.extend(&number.to_le_bytes()[..width]);
        }
        let num_values = (self.texts.entries.len() + self.numbers.entries.len()) as u32;
        Page::DictionaryPage { buf: bytes.into(), num_values, encoding: Encoding::PLAIN, is_sorted: false }
    }

    fn statistics(&mut self) -> Option<Statistics> {
        let entries = std::mem::take(&mut self.numbers.entries);
        self.widen_range(&entries);
        let nulls = Some(self.nulls as u64);
        let (low, high) = self.range.unzip();
        match self.column.physical_type() {
            Type::INT32 => Some(Statistics::int32(low.map(|v| v as i32), high.map(|v| v as i32), None, nulls, false)),
            Type::INT64 => Some(Statistics::int64(low, high, None, nulls, false)),
            Type::BYTE_ARRAY if self.texts.entries.iter().all(|text| text.len() <= MAX_STATISTIC_BYTES) => {
                let low = self.texts.entries.iter().min().map(|text| ByteArray::from(text.as_str()));
                let high = self.texts.entries.iter().max().map(|text| ByteArray::from(text.as_str()));
                Some(Statistics::byte_array(low, high, None, nulls, false))
            }
            _ => None,
        }
    }

    fn write_pages(&mut self, encoding: Encoding) -> Result<Written> {
        let pages = std::mem::take(&mut self.pages);
        let capacity: usize = pages.iter().map(|page| page.bytes.len() + PAGE_HEADER_BYTES).sum();
        let mut sink = TrackedWrite::new(Vec::<u8>::with_capacity(capacity));
        let mut writer = SerializedPageWriter::new(&mut sink);
        let dictionary_bytes = match encoding {
            Encoding::RLE_DICTIONARY => Some(write_page(&mut writer, self.dictionary_page())?),
            _ => None,
        };
        for page in pages {
            let page = Page::DataPage {
                buf: page.bytes.into(),
                num_values: page.rows as u32,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            };
            write_page(&mut writer, page)?;
        }
        Ok(Written { bytes: Bytes::from(sink.into_inner()?), dictionary_bytes })
    }

    pub fn finish(mut self) -> Result<(Bytes, ColumnCloseResult)> {
        let encoding = self.encoding.unwrap_or(Encoding::PLAIN);
        let Written { bytes, dictionary_bytes } = self.write_pages(encoding)?;
        let mut encodings = vec![Encoding::RLE, encoding];
        if dictionary_bytes.is_some() {
            encodings.push(Encoding::PLAIN);
        }
        let mut metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_encodings(encodings)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(bytes.len() as i64)
            .set_num_values(self.rows as i64)
            .set_dictionary_page_offset(dictionary_bytes.map(|_| 0))
            .set_data_page_offset(dictionary_bytes.unwrap_or(0));
        if let Some(statistics) = self.statistics() {
            metadata = metadata.set_statistics(statistics);
        }
        let result = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((bytes, result))
    }
}

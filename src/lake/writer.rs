//! Writes one Parquet file of a table.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::parquet::arrow::ArrowSchemaConverter;
use datafusion::parquet::file::metadata::KeyValue;
use datafusion::parquet::file::writer::SerializedFileWriter;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3;

use super::DataFile;
use super::blocks::Blocks;
use super::chunk::Chunk;
use super::manifest::Tail;
use crate::model::hash;
use crate::store::{Location, Upload};
use crate::{Error, Result};

pub(crate) const ROW_GROUP_ROWS: usize = 1 << 16;
/// A row group is written and read whole, so one of many columns has fewer rows.
const ROW_GROUP_VALUES: usize = 1 << 22;
/// A page of every column fits the processor's cache.
pub(crate) const PAGE_ROWS: usize = 1 << 12;
/// What every Parquet file begins with.
const MAGIC: &[u8] = b"PAR1";

/// The rows of a row group, and of any piece that is read at once.
pub(crate) fn row_group_rows(columns: usize) -> usize {
    let fitting = (ROW_GROUP_VALUES / columns.max(1)).clamp(PAGE_ROWS, ROW_GROUP_ROWS);
    1 << fitting.ilog2()
}

pub(crate) struct TableWriter {
    path: String,
    location: Location,
    schema: SchemaRef,
    file: SerializedFileWriter<Checked>,
    /// Empty between row groups.
    chunks: Vec<Chunk>,
    rows: usize,
    blocks: Blocks,
}

struct Checked {
    upload: Upload,
    checksum: Xxh3,
    /// Of what has been written since the last block.
    tail_checksum: Option<Xxh3>,
    bytes: u64,
}

impl Write for Checked {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let length = self.upload.write(bytes)?;
        self.checksum.update(&bytes[..length]);
        if let Some(tail_checksum) = &mut self.tail_checksum {
            tail_checksum.update(&bytes[..length]);
        }
        self.bytes += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl TableWriter {
    pub(super) fn new(root: &Location, path: String, schema: SchemaRef) -> Result<Self> {
        let sink = Checked { upload: root.child(&path).upload(), checksum: Xxh3::new(), tail_checksum: None, bytes: 0 };
        let file = SerializedFileWriter::new(
            sink,
            ArrowSchemaConverter::new().convert(&schema)?.root_schema_ptr(),
            Arc::default(),
        )?;
        let mut blocks = Blocks::default();
        blocks.push(MAGIC);
        Ok(Self { location: root.child(&path), path, schema, file, chunks: Vec::new(), rows: 0, blocks })
    }

    /// Puts named columns in the table's order. Each of the table's must be there, with its type, and no other.
    fn in_order<'a>(&self, named: &'a [(&str, ArrayRef)]) -> Result<Vec<&'a ArrayRef>> {
        let misfit = |name: &str, what: &str| Error::Data(format!("cannot write a table: its column {name} {what}"));
        let by_name: FxHashMap<&str, &ArrayRef> = named.iter().map(|(name, column)| (*name, column)).collect();
        let mut columns = Vec::new();
        for field in self.schema.fields() {
            let column = *by_name.get(field.name().as_str()).ok_or_else(|| misfit(field.name(), "is not given"))?;
            let data_type = match column.data_type() {
                DataType::Dictionary(_, values) => values,
                plain => plain,
            };
            if data_type != field.data_type() || column.len() != named[0].1.len() {
                return Err(misfit(field.name(), "has another type or length"));
            }
            columns.push(column);
        }
        if named.len() > columns.len() {
            let unknown = named.iter().find(|(name, _)| self.schema.index_of(name).is_err());
            return Err(misfit(unknown.map_or("", |(name, _)| name), "is not declared, or is given twice"));
        }
        Ok(columns)
    }

    /// Adds rows, given as columns with their names, in any order. Text is fastest as a dictionary.
    pub fn write(&mut self, named: &[(&str, ArrayRef)]) -> Result<()> {
        let columns = self.in_order(named)?;
        let rows = columns.first().map_or(0, |column| column.len());
        let group_rows = row_group_rows(columns.len());
        let mut done = 0;
        while done < rows {
            if self.chunks.is_empty() {
                self.chunks = self.file.schema_descr().columns().iter().cloned().map(Chunk::new).collect();
            }
            let length = (rows - done).min(PAGE_ROWS).min(group_rows - self.rows % group_rows);
            for (chunk, column) in self.chunks.iter_mut().zip(&columns) {
                chunk.add_page(&column.slice(done, length))?;
            }
            done += length;
            self.rows += length;
            if self.rows.is_multiple_of(group_rows) {
                self.end_row_group()?;
            }
        }
        Ok(())
    }

    pub(super) fn add_metadata(&mut self, key: &str, value: String) {
        self.file.append_key_value_metadata(KeyValue::new(key.to_owned(), value));
    }

    fn end_row_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for chunk in self.chunks.drain(..) {
            let (bytes, summary) = chunk.finish()?;
            self.blocks.push(&bytes);
            group.append_column(&bytes, summary)?;
        }
        group.close()?;
        Ok(())
    }

    /// For a table that most runs have no rows of, and so no file.
    pub fn finish_unless_empty(self) -> Result<Option<DataFile>> {
        if self.rows == 0 { Ok(None) } else { self.finish().map(Some) }
    }

    pub fn finish(mut self) -> Result<DataFile> {
        if !self.chunks.is_empty() {
            self.end_row_group()?;
        }
        debug_assert_eq!(self.blocks.end(), self.file.bytes_written() as u64, "the blocks leave a gap");
        self.file.flush()?;
        self.file.inner_mut().tail_checksum = Some(Xxh3::new());
        self.file.write_all(&self.blocks.to_bytes())?;
        let Checked { upload, checksum, tail_checksum, bytes } = self.file.into_inner()?;
        upload.finish()?;
        self.location.start_sync();
        Ok(DataFile {
            path: self.path,
            bytes,
            rows: self.rows as u64,
            checksum: hash::checksum(checksum.digest()),
            tail: tail_checksum.map(|sum| Tail::new(bytes - self.blocks.end(), hash::checksum(sum.digest()))),
            unknown: Default::default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{BooleanArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
    use datafusion::arrow::compute::concat_batches;
    use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
    use proptest::prelude::*;

    use super::*;
    use crate::columnar::{BatchExt, constant, ints, longs};
    use crate::lake::Table;

    #[test]
    fn columns_go_by_their_names_and_a_misfit_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let root = Location::parse(folder.path().to_str().unwrap(), &Default::default()).unwrap();
        let mut writer = TableWriter::new(&root, "t.parquet".to_owned(), Table::Communicators.schema([])).unwrap();
        let int = |value| ints(&[value], |value| Some(*value));
        let id = longs(&[1], |id| Some(*id));
        let run = constant("a", 1);
        let row = [("position", int(3)), ("rank", int(2)), ("communicator", id), ("run", run), ("side", int(0))];
        let mut refusal = |columns: &[_]| writer.write(columns).unwrap_err().to_string();
        assert!(refusal(&row[1..]).contains("position is not given"));
        assert!(refusal(&[&row[..], &[("size", int(4))]].concat()).contains("size is not declared"));
        assert!(
            refusal(&[&row[1..], &[("position", row[2].1.clone())]].concat()).contains("position has another type")
        );
        writer.write(&row).unwrap();
        writer.finish().unwrap();
        let file = std::fs::File::open(folder.path().join("t.parquet")).unwrap();
        let read = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap().next().unwrap().unwrap();
        assert_eq!((&**read.get("rank").unwrap(), &**read.get("position").unwrap()), (&*int(2), &*int(3)));
    }

    proptest! {
        #![proptest_config(crate::seeded(24))]
        #[test]
        fn the_parquet_crate_reads_back_what_our_encoders_wrote(
            rows in prop_oneof![0..600usize, Just(ROW_GROUP_ROWS + 77)],
            bits in 0..=64u32,
            null_every in 1..40u64,
            batch in 1..9000usize,
        ) {
            let noise = |row: usize| hash::add(7, row as u64);
            let value = |row: usize| (noise(row) % null_every != 0).then(|| noise(row).checked_shr(64 - bits).unwrap_or(0) as i64);
            let all = || (0..rows).map(value);
            let table = RecordBatch::try_from_iter_with_nullable([
                ("longs", Arc::new(all().collect::<Int64Array>()) as ArrayRef, true),
                ("rising", Arc::new(Int64Array::from_iter_values((0..rows as i64).map(|row| row * 3 - 9))) as ArrayRef, false),
                ("ints", Arc::new(all().map(|v| Some(v? as i32)).collect::<Int32Array>()) as ArrayRef, true),
                ("floats", Arc::new(all().map(|v| Some(v? as f64 / 3.0)).collect::<Float64Array>()) as ArrayRef, true),
                ("flags", Arc::new(all().map(|v| Some(v? % 3 == 0)).collect::<BooleanArray>()) as ArrayRef, true),
                ("texts", Arc::new(all().map(|v| Some(format!("é{}", v? % 300))).collect::<StringArray>()) as ArrayRef, true),
            ]).unwrap();
            let folder = tempfile::tempdir().unwrap();
            let root = Location::parse(folder.path().to_str().unwrap(), &Default::default()).unwrap();
            let mut writer = TableWriter::new(&root, "t.parquet".to_owned(), table.schema()).unwrap();
            let batch = batch.max(rows / 50);
            (0..rows).step_by(batch).for_each(|at| writer.write(&table.slice(at, batch.min(rows - at)).named_columns()).unwrap());
            writer.finish().unwrap();
            let file = std::fs::File::open(folder.path().join("t.parquet")).unwrap();
            let read: Vec<_> = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap().map(Result::unwrap).collect();
            prop_assert_eq!(concat_batches(&table.schema(), &read).unwrap(), table);
        }
    }
}

//! The columns of one table, with every value as an integer. Those of a long table wait in a temporary file, so that only
//! the few that a step works on take memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;

use tempfile::SpooledTempFile;

use crate::runtime::check_interrupt;
use crate::runtime::spill::scratch_error;
use crate::{Error, Result};

/// A table up to this size needs no file.
const HELD_BYTES: usize = 4 << 20;
const VALUE_BYTES: usize = size_of::<i64>();
/// The values that are turned to or from bytes at once.
const BLOCK_VALUES: usize = 1 << 15;

pub(crate) struct Values {
    /// Where each column lies in the file.
    places: BTreeMap<String, Range<usize>>,
    file: RefCell<SpooledTempFile>,
    /// In values.
    length: usize,
}

impl Default for Values {
    fn default() -> Self {
        Self { places: BTreeMap::new(), file: RefCell::new(SpooledTempFile::new(HELD_BYTES)), length: 0 }
    }
}

impl Values {
    pub fn has(&self, name: &str) -> bool {
        self.places.contains_key(name)
    }

    pub fn names(&self) -> Vec<String> {
        self.places.keys().cloned().collect()
    }

    fn place(&self, name: &str) -> Result<Range<usize>> {
        self.places.get(name).cloned().ok_or_else(|| Error::Data(format!("a pack lacks the column {name}")))
    }

    pub fn get(&self, name: &str) -> Result<Vec<i64>> {
        self.part(name, 0..self.place(name)?.len())
    }

    pub fn get_all<const N: usize>(&self, names: [&str; N]) -> Result<[Vec<i64>; N]> {
        let mut columns = names.map(|_| Vec::new());
        for (column, name) in columns.iter_mut().zip(names) {
            *column = self.get(name)?;
        }
        Ok(columns)
    }

    /// Some rows of a column.
    pub fn part(&self, name: &str, rows: Range<usize>) -> Result<Vec<i64>> {
        check_interrupt()?;
        let start = self.place(name)?.start + rows.start;
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start((start * VALUE_BYTES) as u64)).map_err(scratch_error)?;
        let mut values = vec![0; rows.len()];
        let mut buffer = vec![[0; VALUE_BYTES]; BLOCK_VALUES.min(rows.len())];
        for block in values.chunks_mut(BLOCK_VALUES) {
            let bytes = &mut buffer[..block.len()];
            file.read_exact(bytes.as_flattened_mut()).map_err(scratch_error)?;
            block.iter_mut().zip(bytes).for_each(|(value, bytes)| *value = i64::from_le_bytes(*bytes));
        }
        Ok(values)
    }

    /// Adds a column, or replaces one of the same length.
    pub fn set(&mut self, name: &str, values: &[i64]) -> Result<()> {
        let place = self.places.entry(name.to_owned()).or_insert(self.length..self.length + values.len());
        self.length = self.length.max(place.end);
        let file = self.file.get_mut();
        file.seek(SeekFrom::Start((place.start * VALUE_BYTES) as u64)).map_err(scratch_error)?;
        for block in values.chunks(BLOCK_VALUES) {
            let bytes: Vec<_> = block.iter().map(|value| value.to_le_bytes()).collect();
            file.write_all(bytes.as_flattened()).map_err(scratch_error)?;
        }
        Ok(())
    }

    /// Replaces each value of a column, in order. `changed` gets its row too.
    pub fn change(&mut self, name: &str, mut changed: impl FnMut(usize, i64) -> i64) -> Result<()> {
        let mut values = self.get(name)?;
        for (row, value) in values.iter_mut().enumerate() {
            *value = changed(row, *value);
        }
        self.set(name, &values)
    }
}

//! Keeps the leading run's logs of outcomes in the lake, so that a later command can still replay it.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use crate::columnar::{BatchExt, constant, longs};
use crate::lake::{DataFile, Lake, PAGE_ROWS, Staging, TableFiles};
use crate::{Error, Result};

const ENDING: &str = ".outcomes";
/// A step of `probe/replay/steps.h` is a check and a value.
const STEP_BYTES: usize = 16;

fn schema() -> SchemaRef {
    let columns = [("log", DataType::Utf8), ("check", DataType::Int64), ("value", DataType::Int64)];
    Arc::new(Schema::new(columns.map(|(name, data_type)| Field::new(name, data_type, false)).to_vec()))
}

/// Writes all logs in the folder as one file, with a row for each step.
pub(super) fn save(folder: &Path, staging: &Staging) -> Result<DataFile> {
    let failed = |cause| Error::file(folder.display(), cause);
    let mut writer = staging.writer(schema())?;
    for entry in folder.read_dir().map_err(failed)? {
        let name = entry.map_err(failed)?.file_name().to_string_lossy().into_owned();
        let Some(log) = name.strip_suffix(ENDING) else { continue };
        let file = File::open(folder.join(&name)).map_err(failed)?;
        loop {
            let steps = next_steps(&file).map_err(failed)?;
            if steps.is_empty() {
                break;
            }
            writer.write(&[
                ("log", constant(log, steps.len())),
                ("check", longs(&steps, |&[check, _]| Some(check))),
                ("value", longs(&steps, |&[_, value]| Some(value))),
            ])?;
        }
    }
    writer.finish()
}

/// The end of a log was claimed and never written.
fn next_steps(file: &File) -> std::io::Result<Vec<[i64; 2]>> {
    let mut block = Vec::new();
    file.take((PAGE_ROWS * STEP_BYTES) as u64).read_to_end(&mut block)?;
    let steps = block.as_chunks().0.as_chunks().0.iter().map(|step: &[_; 2]| step.map(i64::from_ne_bytes));
    Ok(steps.take_while(|&[check, _]| check != 0).collect())
}

/// Writes the logs into the folder, as they were.
pub(super) fn restore(folder: &Path, lake: &Lake, files: &[DataFile]) -> Result<()> {
    let table = TableFiles { schema: schema(), files: files.to_vec() };
    for piece in table.pieces() {
        let rows = lake.read_rows(&table, std::slice::from_ref(&piece), &["log", "check", "value"])?;
        let checks = rows.integers("check")?;
        let values = rows.integers("value")?;
        let mut steps = checks.values().iter().zip(values.values());
        for alike in rows.texts("log")?.chunk_by(|a, b| a == b) {
            let own = steps.by_ref().take(alike.len());
            let bytes: Vec<u8> = own.flat_map(|(check, value)| [check, value]).flat_map(|n| n.to_ne_bytes()).collect();
            // A name from a lake must not lead out of the folder.
            let path = folder.join(alike[0].as_deref().unwrap_or_default().replace('/', "_") + ENDING);
            let file = File::options().create(true).append(true).open(&path);
            file.and_then(|mut file| file.write_all(&bytes)).map_err(|cause| Error::file(path.display(), cause))?;
        }
    }
    Ok(())
}

//! How the terminal and the page speak of sampled code.

use datafusion::arrow::array::RecordBatch;

use super::Basis;
use crate::Result;
use crate::binary::by_offset;
use crate::columnar::BatchExt;
use crate::model::timeline::frames;

/// With less of the useful time in samples than this, the rest is worth a sentence.
pub(crate) const GOOD_COVERAGE: f64 = 0.85;

/// Each row's `file:line`, with the line that it was inlined at. A loop without one has its module and its offset.
pub(crate) fn places(rows: &RecordBatch) -> Result<Vec<Option<String>>> {
    let texts = |name: &str| rows.column_by_name(name).map_or(Ok(vec![None; rows.num_rows()]), |_| rows.texts(name));
    let [files, lines, paths, modules, addresses] = ["file", "line", "inlined", "module", "address"].map(texts);
    let (files, lines, paths, modules, addresses) = (files?, lines?, paths?, modules?, addresses?);
    let place = |row: usize| {
        let Some((file, line)) = files[row].as_ref().zip(lines[row].as_ref()) else {
            return Some(by_offset(modules[row].as_ref()?, addresses[row].as_ref()?.parse().ok()?));
        };
        let outermost = paths[row].as_deref().and_then(|path| frames(path).last()?.place);
        Some(outermost.map_or(format!("{file}:{line}"), |outer| format!("{file}:{line}, inlined at {outer}")))
    };
    Ok((0..rows.num_rows()).map(place).collect())
}

impl Basis {
    /// Says what the samples miss, if that is much.
    pub fn gap(&self) -> Option<String> {
        let percent = 100.0 * self.coverage.filter(|&coverage| coverage < GOOD_COVERAGE)?;
        Some(format!(
            "The samples stand for {percent:.0}% of the useful time. In the rest a thread ran the kernel, slept, waited for a \
             core or was not sampled, as before MPI_Init."
        ))
    }

    /// Says which counters have no samples.
    pub fn lack(&self) -> Option<String> {
        let columns = self.unsampled.join(", ");
        (!columns.is_empty()).then(|| {
            format!(
                "There are no samples of {columns}, so only code that clearly runs alone in its bursts gets a value."
            )
        })
    }
}

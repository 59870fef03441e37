//! Follows OpenMP's tasks from a run to its replay, by the keys that the probe has given their bursts.

use datafusion::arrow::array::{Float64Array, Int64Array, RecordBatch};
use datafusion::arrow::compute::concat_batches;

use super::moved::{Move, Moves, SLICE_BURSTS, count_slices, rows_of_slice, unpaired};
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Workspace, module};
use crate::lake::{Lake, Table};
use crate::matching::bursts::epochs::{Side, Sides};
use crate::matching::bursts::tolerance::Tolerance;

const KEYS: [&str; 4] = ["rank", "prev_call", "next_call", "prev_peers"];
/// A burst whose twin lies in a later slice waits for it, unless more than this many do.
const MAX_WAITING: usize = 4 * SLICE_BURSTS as usize;

struct Search<'a> {
    lake: &'a Lake,
    workspace: Workspace,
    anchor: Option<(&'a str, Tolerance)>,
    slices: u64,
}

impl Search<'_> {
    fn pieces(&self, side: Side, is_base: bool, slice: u64) -> Result<RecordBatch> {
        let anchor = self.anchor.map(|(column, _)| column);
        let columns: Vec<&str> = KEYS.into_iter().chain(anchor).collect();
        let ranges = rows_of_slice(side, slice, self.slices);
        let stored = self.lake.read_rows(&side.run.table(Table::Bursts), &ranges, &columns)?;
        let rows = Int64Array::from_iter_values(ranges.into_iter().flatten().map(|row| row as i64));
        let anchors = anchor.map_or_else(|| Ok(Float64Array::new_null(rows.len())), |column| stored.floats(column))?;
        self.workspace.set("loaded", &stored.with("anchor", anchors)?.with("row", rows)?);
        self.workspace.collect(&module!("survey/pieces_of_tasks").bind("is_base", is_base))
    }

    fn pairs(&self, pieces: &RecordBatch) -> Result<RecordBatch> {
        let tolerance = self.anchor.map_or(Tolerance::EXACT, |(_, tolerance)| tolerance);
        self.workspace.set("pieces", pieces);
        self.workspace.collect(&tolerance.bind(module!("match/02_tasks")))
    }
}

fn moves_in(pairs: &RecordBatch) -> Result<impl Iterator<Item = Move>> {
    let rows = pairs.integers("row")?;
    let twin_rows = pairs.integers("twin_row")?;
    let is_confirmed = pairs.flags("is_confirmed")?;
    let confidence = pairs.floats("confidence")?;
    Ok((0..pairs.num_rows()).map(move |pair| Move {
        row: rows.value(pair) as u64,
        twin_row: twin_rows.value(pair) as u64,
        confidence: confidence.value(pair) as f32,
        is_confirmed: is_confirmed[pair],
        is_keyed: true,
    }))
}

/// The keys mean the same only in runs that follow one log. `anchor` is a counter of work that both have, with its tolerance.
pub(super) fn follow(lake: &Lake, sides: Sides, anchor: Option<(&str, Tolerance)>) -> Result<Moves> {
    let search = Search { lake, workspace: Workspace::new(), anchor, slices: count_slices(sides, SLICE_BURSTS) };
    let mut moves = Vec::new();
    let mut waiting = None;
    for slice in 0..search.slices {
        let own = search.pieces(sides.base, true, slice)?;
        let theirs = search.pieces(sides.other, false, slice)?;
        let pieces = concat_batches(&own.schema(), [&own, &theirs].into_iter().chain(&waiting))?;
        if pieces.num_rows() == 0 {
            continue;
        }
        let pairs = search.pairs(&pieces)?;
        moves.extend(moves_in(&pairs)?);
        waiting = Some(unpaired(&pieces, &pairs)?).filter(|rest| rest.num_rows() <= MAX_WAITING);
    }
    Ok(Moves::new(moves))
}

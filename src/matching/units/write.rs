//! Writes a unit's rows of `merged`, `matches` and `substitutes`.

use datafusion::arrow::array::{Array, ArrayRef, Int64Array, new_null_array};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::DataType;

use super::combine::{Combined, Exception, rounded};
use super::matches::IDENTITY;
use super::unit::Unit;
use crate::Result;
use crate::columnar::{BatchExt, constant, floats, ints, labels, names};
use crate::lake::{DataFile, Staging, Table};
use crate::matching::estimate::candidate::Origin;
use crate::matching::pair::pairing::Method;
use crate::matching::survey::layout::Layout;

/// The columns that hold a twin's [`IDENTITY`].
const TWIN_IDENTITY: [&str; 3] = ["twin_rank", "twin_thread", "twin_seq"];

pub(crate) fn write(
    layout: &Layout,
    staging: &Staging,
    unit: &Unit,
    combined: &Combined,
) -> Result<[(Table, DataFile); 3]> {
    let write = |table: Table, batches: &[Columns]| -> Result<_> {
        let mut writer = staging.writer(table.schema(layout.counters()))?;
        for columns in batches {
            writer.write(columns)?;
        }
        Ok((table, writer.finish()?))
    };
    let run_seqs = unit.matches.iter().map(|found| found.run_seq(&unit.base)).collect::<Result<Vec<_>>>()?;
    Ok([
        write(Table::Merged, &[merged(layout, unit, combined)?])?,
        write(Table::Matches, &matches(layout, unit, &run_seqs)?)?,
        write(Table::Substitutes, &[substitutes(layout, unit, &run_seqs, &combined.exceptions)?])?,
    ])
}

/// Rows of a table, as its columns with their names.
type Columns<'a> = Vec<(&'a str, ArrayRef)>;

fn of_base<'a>(unit: &Unit, columns: impl IntoIterator<Item = &'a str>) -> Result<Columns<'a>> {
    columns.into_iter().map(|name| Ok((name, unit.base.stored.get(name)?.clone()))).collect()
}

fn merged<'a>(layout: &'a Layout, unit: &Unit, combined: &Combined) -> Result<Columns<'a>> {
    let mut columns = of_base(unit, Table::Bursts.declaration().fixed_columns().map(|column| column.name))?;
    let counters = layout.counters().map(|counter| counter.column.as_str());
    columns.extend(counters.zip(combined.counters.iter().cloned()));
    columns.push(("origin", labels(&combined.origins, &names(&Origin::NAMES), |&origin| Some(origin as i32))?));
    columns.push(("confidence", floats(&combined.confidence, |&chance| Some(rounded(chance)))));
    Ok(columns)
}

fn matches(layout: &Layout, unit: &Unit, run_seqs: &[ArrayRef]) -> Result<Vec<Columns<'static>>> {
    let mut batches = Vec::new();
    for ((run, found), run_seq) in layout.names[1..].iter().zip(&unit.matches).zip(run_seqs) {
        let mut columns = of_base(unit, IDENTITY)?;
        columns.extend([
            ("run", constant(run, unit.base.len())),
            ("run_seq", run_seq.clone()),
            ("method", labels(&found.methods, &names(&Method::NAMES), |&method| Some(method as i32))?),
            ("confidence", floats(&found.confidence, |&chance| Some(rounded(chance)))),
        ]);
        columns.extend(TWIN_IDENTITY.into_iter().zip(found.twins.columns().map(ArrayRef::clone)));
        batches.push(columns);
    }
    Ok(batches)
}

fn substitutes(layout: &Layout, unit: &Unit, run_seqs: &[ArrayRef], rows: &[Exception]) -> Result<Columns<'static>> {
    // The base lends nothing, so its place holds the one NULL that is picked where there is no twin.
    let twin = |row: &Exception| if row.origin == Origin::Matched { (row.run, row.id) } else { (0, 0) };
    let twins: Vec<(usize, usize)> = rows.iter().map(twin).collect();
    let of_twins = |data_type: &DataType, columns: Vec<&ArrayRef>| -> Result<ArrayRef> {
        let null = new_null_array(data_type, 1);
        let arrays: Vec<&dyn Array> = std::iter::once(&null).chain(columns).map(AsRef::as_ref).collect();
        Ok(interleave(&arrays, &twins)?)
    };
    let giver = |row: &Exception| (row.origin != Origin::Missing).then_some(row.run as i32);
    let mut columns = vec![
        ("family", ints(rows, |row| Some(row.family as i32))),
        ("run", labels(rows, &names(&layout.names), giver)?),
        ("run_seq", of_twins(&DataType::Int64, run_seqs.iter().collect())?),
        ("origin", labels(rows, &names(&Origin::NAMES), |row| Some(row.origin as i32))?),
        ("confidence", floats(rows, |row| Some(rounded(row.confidence)))),
    ];
    let ids: Int64Array = rows.iter().map(|row| row.id as i64).collect();
    for (place, (name, twin_name)) in IDENTITY.into_iter().zip(TWIN_IDENTITY).enumerate() {
        let own = unit.base.stored.pick(name, &ids)?;
        let of_runs = unit.matches.iter().map(|found| found.twins.columns()[place]).collect();
        columns.push((twin_name, of_twins(own.data_type(), of_runs)?));
        columns.push((name, own));
    }
    Ok(columns)
}

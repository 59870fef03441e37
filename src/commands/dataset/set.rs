//! Puts a training set together from what each lake contributes, and writes its splits.

use super::contribution::{Amount, Candidates, Contribution, FILTERS};
use super::features::{self, Selection};
use super::split::{self, Block, SPLITS};
use super::{DatasetOptions, Split};
use crate::engine::{Query, listed, module, quoted};
use crate::lake::{RunCounter, Snapshot};
use crate::model::counters::{CYCLES, INSTRUCTIONS};
use crate::output::{Format, RowWriter};
use crate::store::{Location, Upload};
use crate::{Error, Result};

/// A training set that is ready to be written.
pub(super) struct Set<'a> {
    pub options: &'a DatasetOptions,
    pub target: String,
    pub selection: Selection,
    /// One for each lake.
    pub contributions: Vec<Contribution>,
    pub split: Split,
    /// By lake, and then by time.
    blocks: Vec<Block>,
}

impl<'a> Set<'a> {
    pub fn new(snapshots: Vec<Snapshot>, options: &'a DatasetOptions) -> Result<Self> {
        let mut counters_by_lake: Vec<Vec<RunCounter>> = Vec::new();
        for snapshot in &snapshots {
            counters_by_lake.push(snapshot.manifest.merged()?.counters().cloned().collect());
        }
        let is_shared = |counter: &RunCounter| {
            counters_by_lake.iter().all(|counters| counters.iter().any(|other| other.column == counter.column))
        };
        let shared: Vec<RunCounter> =
            counters_by_lake[0].iter().filter(|counter| is_shared(counter)).cloned().collect();
        let target = target_sql(&options.target, &shared)?;

        let mut candidates = Vec::new();
        for (snapshot, counters) in snapshots.into_iter().zip(&counters_by_lake) {
            candidates.push(Candidates::new(snapshot, counters, &target, options)?);
        }
        let mut selection = features::select(&shared, &candidates[0].target_inputs, options.per.as_deref())?;
        for counter in counters_by_lake.iter().flatten().filter(|counter| !is_shared(counter)) {
            if selection.left_out.iter().all(|(column, _)| *column != counter.column) {
                selection.left_out.push((counter.column.clone(), "not every lake has it".to_owned()));
            }
        }

        let contributions =
            candidates.into_iter().map(|lake| lake.judge(&selection, options)).collect::<Result<Vec<_>>>()?;
        let split = choose_split(&contributions, options.split)?;
        let blocks = deal(&contributions, split, options.seed)?;
        Ok(Self { options, target, selection, contributions, split, blocks })
    }

    /// What one of [`FILTERS`] dropped in all lakes.
    pub fn dropped_by(&self, filter: usize) -> Amount {
        Amount::total(self.contributions.iter().map(|contribution| contribution.dropped[filter]))
    }

    pub fn kept(&self) -> Amount {
        Amount::total(self.contributions.iter().map(|contribution| contribution.kept))
    }

    /// The useful time of all rows, dropped or kept.
    pub fn total_ns(&self) -> f64 {
        let dropped = Amount::total((0..FILTERS.len()).map(|filter| self.dropped_by(filter)));
        dropped.useful_ns + self.kept().useful_ns
    }

    /// The blocks of one of [`SPLITS`], each with where it ends, unless it is its lake's last.
    pub fn blocks_in(&self, split: usize) -> impl Iterator<Item = (&Block, Option<i64>)> {
        let own = self.blocks.iter().enumerate().filter(move |(_, block)| block.split == split);
        own.map(|(index, block)| {
            let next = self.blocks.get(index + 1).filter(|next| next.lake == block.lake);
            (block, next.map(|next| next.first_ns))
        })
    }

    pub fn rows_in(&self, split: usize) -> u64 {
        self.blocks_in(split).map(|(block, _)| block.rows).sum()
    }

    pub fn write_split(&self, split: usize, file: &Location) -> Result<Upload> {
        let schema = self.contributions[0].engine.stream(&self.rows_query(0, split))?.schema();
        let mut writer = RowWriter::new(Format::Parquet, schema, file.upload())?;
        for (lake, contribution) in self.contributions.iter().enumerate() {
            for batch in contribution.engine.stream(&self.rows_query(lake, split))? {
                writer.write(&batch?)?;
            }
        }
        writer.finish()
    }

    fn rows_query(&self, lake: usize, split: usize) -> Query {
        let mut in_split = "FALSE".to_owned();
        for (block, end_ns) in self.blocks_in(split).filter(|(block, _)| block.lake == lake) {
            let end_ns = end_ns.unwrap_or(i64::MAX);
            in_split += &format!(" OR (begin_ns >= {} AND begin_ns < {end_ns})", block.first_ns);
        }
        let features =
            listed(&self.selection.features, |feature| format!("{} AS {}", feature.sql, quoted(&feature.name)));
        let Contribution { snapshot, kept, .. } = &self.contributions[lake];
        let mean_ns = kept.useful_ns / kept.rows.max(1) as f64;
        module!("dataset/rows")
            .fill("features", features)
            .fill("in_split", in_split)
            .bind("lake", snapshot.lake.root.to_string())
            .bind("mean_ns", mean_ns.max(f64::MIN_POSITIVE))
    }
}

/// The target as it was given, or the expression that `ipc` stands for.
fn target_sql(target: &str, shared: &[RunCounter]) -> Result<String> {
    if !target.trim().eq_ignore_ascii_case("ipc") {
        return Ok(target.to_owned());
    }
    match (RunCounter::first_of(shared, &INSTRUCTIONS), RunCounter::first_of(shared, &CYCLES)) {
        (Some(instructions), Some(cycles)) => Ok(format!("{instructions} / {cycles}")),
        _ => Err(Error::Refused(
            "ipc needs PAPI_TOT_INS and PAPI_TOT_CYC in every lake; give --target an expression".to_owned(),
        )),
    }
}

fn choose_split(contributions: &[Contribution], wanted: Option<Split>) -> Result<Split> {
    let lakes_with_rows = contributions.iter().filter(|contribution| contribution.kept.rows > 0).count();
    if lakes_with_rows == 0 {
        let counts = listed(FILTERS.iter().enumerate(), |(filter, name)| {
            let rows: u64 = contributions.iter().map(|contribution| contribution.dropped[filter].rows).sum();
            format!("{name} {rows}")
        });
        return Err(Error::Refused(format!("the filters leave no rows; they dropped: {counts}")));
    }
    let has_lake_for_each_split = lakes_with_rows >= SPLITS.len();
    match wanted {
        Some(Split::Lake) if !has_lake_for_each_split => {
            Err(Error::Refused("a split by lake needs three lakes with rows; use --split time".to_owned()))
        }
        Some(split) => Ok(split),
        None if has_lake_for_each_split => Ok(Split::Lake),
        None => Ok(Split::Time),
    }
}

/// Cuts the rows that stay into blocks, and gives each block to a split.
fn deal(contributions: &[Contribution], split: Split, seed: u64) -> Result<Vec<Block>> {
    let with_rows = contributions.iter().enumerate().filter(|(_, contribution)| contribution.kept.rows > 0);
    let mut blocks = Vec::new();
    match split {
        Split::Lake => {
            for (lake, Contribution { first_ns, kept, .. }) in with_rows {
                blocks.push(Block { lake, first_ns: *first_ns as i64, rows: kept.rows, split: 0 });
            }
            split::deal(&mut blocks, seed);
        }
        Split::Time => {
            for (lake, contribution) in with_rows {
                let mut own = split::blocks(lake, &contribution.slices()?);
                split::deal(&mut own, seed);
                blocks.extend(own);
            }
        }
    }
    Ok(blocks)
}

//! Writes a training set from one or more merged lakes. `docs/training.md` describes it.

mod card;
mod contribution;
mod features;
mod split;
mod summary;

use fundu::{CustomDurationParser, CustomTimeUnit, TimeUnit};

use self::contribution::{Contribution, FILTERS, candidates, judge};
use self::features::Selection;
use self::split::{Block, SPLITS};
pub use self::summary::TrainingSet;
use crate::columnar::BatchExt;
use crate::engine::{Query, listed, module, quoted};
use crate::lake::{Lake, RunCounter, Snapshot, Table};
use crate::model::counters::{CYCLES, INSTRUCTIONS};
use crate::output::{Format, RowWriter};
use crate::runtime::progress;
use crate::store::Location;
use crate::{Error, Result};

/// What to learn, and from which bursts.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct DatasetOptions {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    pub output: String,
    /// What to predict: a SQL expression over `merged`, or ipc
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub target: String,
    /// Divide the other counters by this one, or by none [default: instructions, if they were recorded]
    #[arg(long, value_name = "COUNTER")]
    pub per: Option<String>,
    /// Drop shorter bursts; a number of ns, or one with us, ms or s [default: 10us]
    #[arg(long = "min-duration", value_name = "TIME", value_parser = parse_duration)]
    pub min_duration_ns: Option<u64>,
    /// Drop rows that are less sure than this, from 0 to 1
    #[arg(long, value_name = "CHANCE", default_value_t)]
    pub min_confidence: f64,
    /// Drop rows with estimated values
    #[arg(long)]
    pub no_estimated: bool,
    /// Keep only rows for which this SQL condition holds
    #[arg(long = "where", value_name = "EXPR")]
    pub condition: Option<String>,
    /// What goes whole into a split [default: lake if there are three or more, or else time]
    #[arg(long, value_enum)]
    pub split: Option<Split>,
    /// The seed of the split
    #[arg(long, default_value_t)]
    pub seed: u64,
    /// Overwrite the files if they exist
    #[arg(long)]
    pub force: bool,
}

/// What goes whole into a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Split {
    /// A block of time, on all ranks
    Time,
    /// A lake
    Lake,
}

fn parse_duration(text: &str) -> Result<u64, &'static str> {
    let units = [
        CustomTimeUnit::with_default(TimeUnit::NanoSecond, &["ns"]),
        CustomTimeUnit::with_default(TimeUnit::MicroSecond, &["us", "µs"]),
        CustomTimeUnit::with_default(TimeUnit::MilliSecond, &["ms"]),
        CustomTimeUnit::with_default(TimeUnit::Second, &["s"]),
    ];
    let parser = CustomDurationParser::builder().time_units(&units).default_unit(TimeUnit::NanoSecond);
    let time = parser.allow_time_unit_delimiter().disable_infinity().build().parse(text.trim()).ok();
    let time_ns = time.and_then(|time| u64::try_from(time.as_nanos()).ok());
    time_ns.ok_or("expected a time such as 500, 10us or 1ms")
}

/// A training set that is ready to be written.
struct Set<'a> {
    options: &'a DatasetOptions,
    target: String,
    selection: Selection,
    sources: Vec<Contribution>,
    split: Split,
    blocks: Vec<Block>,
}

pub(super) fn run(lakes: &[Lake], options: &DatasetOptions) -> Result<TrainingSet> {
    if lakes.is_empty() || !(0.0..=1.0).contains(&options.min_confidence) {
        return Err(Error::Usage("a training set needs a lake, and a --min-confidence from 0 to 1".to_owned()));
    }
    if let Some(twice) =
        lakes.iter().enumerate().find(|(i, lake)| lakes[..*i].iter().any(|other| other.root.is_same_file(&lake.root)))
    {
        return Err(Error::Usage(format!(
            "the lake {} is given twice, which would put its rows in two splits",
            twice.1.root
        )));
    }
    read_all(lakes, Vec::new(), &|snapshots| write(snapshots, options))
}

/// [`Lake::read`] for several lakes at once.
fn read_all(
    lakes: &[Lake],
    earlier: Vec<Snapshot>,
    work: &dyn Fn(Vec<Snapshot>) -> Result<TrainingSet>,
) -> Result<TrainingSet> {
    let Some((lake, rest)) = lakes.split_first() else { return work(earlier) };
    lake.read(|snapshot| {
        snapshot.manifest.merged().map_err(|cause| Error::file(&lake.root, cause))?;
        read_all(rest, [earlier.as_slice(), std::slice::from_ref(snapshot)].concat(), work)
    })
}

fn write(snapshots: Vec<Snapshot>, options: &DatasetOptions) -> Result<TrainingSet> {
    let folder = Location::parse(&options.output, &snapshots[0].lake.settings)?;
    let (tables, card_file) =
        (SPLITS.map(|split| folder.child(&format!("{split}.parquet"))), folder.child("card.json"));
    for file in tables.iter().chain([&card_file]) {
        snapshots.iter().try_for_each(|snapshot| snapshot.check_output(file, options.force))?;
    }
    for Snapshot { lake, manifest, .. } in &snapshots {
        lake.check(&manifest.table(Table::Merged).files)?;
    }
    let _bar = progress::bar("writing the training set", None);
    let set = Set::new(snapshots, options)?;
    let uploads =
        tables.iter().enumerate().map(|(split, file)| set.write_split(split, file)).collect::<Result<Vec<_>>>()?;
    // The card goes first and comes last, so it never describes files that are not all there.
    card_file.delete()?;
    uploads.into_iter().try_for_each(crate::store::Upload::finish)?;
    card_file.write(format!("{:#}\n", card::json(&set)))?;
    TrainingSet::of(&set, &folder)
}

impl<'a> Set<'a> {
    fn new(snapshots: Vec<Snapshot>, options: &'a DatasetOptions) -> Result<Self> {
        let all = snapshots
            .iter()
            .map(|s| Ok(s.manifest.merged()?.counters().cloned().collect()))
            .collect::<Result<Vec<Vec<RunCounter>>>>()?;
        let is_shared =
            |counter: &&RunCounter| all.iter().all(|own| own.iter().any(|other| other.column == counter.column));
        let shared: Vec<RunCounter> = all[0].iter().filter(is_shared).cloned().collect();
        let target = match (RunCounter::first_of(&shared, &INSTRUCTIONS), RunCounter::first_of(&shared, &CYCLES)) {
            _ if !options.target.trim().eq_ignore_ascii_case("ipc") => options.target.clone(),
            (Some(instructions), Some(cycles)) => format!("{instructions} / {cycles}"),
            _ => {
                return Err(Error::Refused(
                    "ipc needs PAPI_TOT_INS and PAPI_TOT_CYC in every lake; give --target an expression".to_owned(),
                ));
            }
        };
        let engines = snapshots
            .iter()
            .zip(&all)
            .map(|(s, counters)| candidates(s, counters, &target, options))
            .collect::<Result<Vec<_>>>()?;
        let mut selection = features::select(&shared, &engines[0].1, options.per.as_deref())?;
        for counter in all.iter().flatten().filter(|counter| !is_shared(counter)) {
            if selection.left_out.iter().all(|(column, _)| *column != counter.column) {
                selection.left_out.push((counter.column.clone(), "not every lake has it".to_owned()));
            }
        }
        let sources = snapshots
            .into_iter()
            .zip(engines)
            .map(|(snapshot, (engine, _))| judge(snapshot, engine, &selection, options));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let filled = sources.iter().filter(|source| source.kept().0 > 0).count();
        let split = options.split.unwrap_or(if filled >= SPLITS.len() { Split::Lake } else { Split::Time });
        let mut set = Self { options, target, selection, sources, split, blocks: Vec::new() };
        if filled == 0 {
            let counts = listed(FILTERS.iter().zip(0..), |(filter, index)| format!("{filter} {}", set.tally(index).0));
            return Err(Error::Refused(format!("the filters leave no rows; they dropped: {counts}")));
        }
        if split == Split::Lake && filled < SPLITS.len() {
            return Err(Error::Refused("a split by lake needs three lakes with rows; use --split time".to_owned()));
        }
        set.deal()?;
        Ok(set)
    }

    /// The rows and the time of one filter in all lakes.
    fn tally(&self, filter: usize) -> (u64, f64) {
        self.sources
            .iter()
            .fold((0, 0.0), |sum, source| (sum.0 + source.tally[filter].0, sum.1 + source.tally[filter].1))
    }

    fn deal(&mut self) -> Result<()> {
        for (lake, source) in self.sources.iter().enumerate().filter(|(_, source)| source.kept().0 > 0) {
            let (first_ns, last_ns) = source.span_ns;
            if self.split == Split::Lake {
                self.blocks.push(Block { lake, first_ns: first_ns as i64, rows: source.kept().0, split: 0 });
                continue;
            }
            let query = module!("dataset/histogram")
                .bind("first_ns", first_ns)
                .bind("slice_ns", (last_ns - first_ns) / 65536.0 + 1.0);
            let slices = source.engine.collect(&query)?;
            let (times, rows) = (slices.integers("first_ns")?, slices.integers("bursts")?);
            let slices: Vec<_> =
                times.values().iter().zip(rows.values()).map(|(&time, &rows)| (time, rows as u64)).collect();
            let mut blocks = split::blocks(lake, &slices);
            split::deal(&mut blocks, self.options.seed);
            self.blocks.extend(blocks);
        }
        if self.split == Split::Lake {
            split::deal(&mut self.blocks, self.options.seed);
        }
        Ok(())
    }

    /// Where a block ends, unless it is its lake's last.
    fn end_of(&self, block: usize) -> Option<i64> {
        self.blocks.get(block + 1).filter(|next| next.lake == self.blocks[block].lake).map(|next| next.first_ns)
    }

    fn write_split(&self, split: usize, file: &Location) -> Result<crate::store::Upload> {
        let rows = |lake: usize| -> Query {
            let own = self.blocks.iter().enumerate().filter(|(_, block)| (block.lake, block.split) == (lake, split));
            let stretches = own.map(|(index, block)| {
                format!(
                    " OR (begin_ns >= {} AND begin_ns < {})",
                    block.first_ns,
                    self.end_of(index).unwrap_or(i64::MAX)
                )
            });
            let (source, features) = (&self.sources[lake], &self.selection.features);
            module!("dataset/rows")
                .fill("features", listed(features, |feature| format!("{} AS {}", feature.sql, quoted(&feature.name))))
                .fill("in_split", format!("FALSE{}", stretches.collect::<String>()))
                .bind("lake", source.snapshot.lake.root.to_string())
                .bind("mean_ns", (source.kept().1 / source.kept().0.max(1) as f64).max(f64::MIN_POSITIVE))
        };
        let mut writer =
            RowWriter::new(Format::Parquet, self.sources[0].engine.stream(&rows(0))?.schema(), file.upload())?;
        for (lake, source) in self.sources.iter().enumerate() {
            source.engine.stream(&rows(lake))?.try_for_each(|batch| writer.write(&batch?))?;
        }
        writer.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_takes_fractions_and_units() {
        let times = ["500", "10us", "1.5 µs", ".5ms", "2s", "7ns"].map(parse_duration);
        assert_eq!(times, [500, 10_000, 1500, 500_000, 2_000_000_000, 7].map(Ok));
        assert!(["", "-1us", "5 parsecs", "inf", "us"].iter().all(|text| parse_duration(text).is_err()));
    }
}

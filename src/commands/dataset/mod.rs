//! Writes a training set from one or more merged lakes. `docs/training.md` describes it.

mod card;
mod contribution;
mod features;
mod set;
mod split;
mod summary;

use self::set::Set;
use self::split::SPLITS;
pub use self::summary::TrainingSet;
use crate::analysis::window::{WindowOptions, parse_duration};
use crate::lake::{Lake, Snapshot, Table};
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
    /// The part of each lake's base.
    #[command(flatten)]
    pub window: WindowOptions,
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

pub(super) fn run(lakes: &[Lake], options: &DatasetOptions) -> Result<TrainingSet> {
    if lakes.is_empty() || !(0.0..=1.0).contains(&options.min_confidence) {
        return Err(Error::Usage("a training set needs a lake, and a --min-confidence from 0 to 1".to_owned()));
    }
    for (place, lake) in lakes.iter().enumerate() {
        if lakes[..place].iter().any(|earlier| earlier.root.is_same_file(&lake.root)) {
            let root = &lake.root;
            return Err(Error::Usage(format!(
                "the lake {root} is given twice, which would put its rows in two splits"
            )));
        }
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
        let mut snapshots = earlier.clone();
        snapshots.push(snapshot.clone());
        read_all(rest, snapshots, work)
    })
}

fn write(snapshots: Vec<Snapshot>, options: &DatasetOptions) -> Result<TrainingSet> {
    let folder = Location::parse(&options.output, &snapshots[0].lake.settings)?;
    let tables = SPLITS.map(|split| folder.child(&format!("{split}.parquet")));
    let card_file = folder.child("card.json");
    for file in tables.iter().chain([&card_file]) {
        for snapshot in &snapshots {
            snapshot.check_output(file, options.force)?;
        }
    }
    for Snapshot { lake, manifest, .. } in &snapshots {
        lake.check(&manifest.table(Table::Merged).files)?;
    }
    let _bar = progress::bar("writing the training set", None);
    let set = Set::new(snapshots, options)?;
    let mut uploads = Vec::new();
    for (split, file) in tables.iter().enumerate() {
        uploads.push(set.write_split(split, file)?);
    }
    // The card goes first and comes last, so it never describes files that are not all there.
    card_file.delete()?;
    for upload in uploads {
        upload.finish()?;
    }
    card_file.write(format!("{:#}\n", card::json(&set)))?;
    TrainingSet::of(&set, &folder)
}

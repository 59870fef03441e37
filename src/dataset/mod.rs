//! Writes a training set from one or more merged lakes. `docs/training.md` describes it.

mod candidates;
mod card;
mod contribution;
mod expression;
mod features;
mod groups;
mod like;
mod limits;
mod recipe;
mod set;
mod sites;
mod split;
mod summary;
mod values;

use self::groups::Groups;
pub(crate) use self::recipe::Recipe;
use self::set::Set;
use self::split::Part;
pub use self::summary::TrainingSet;
use crate::Result;
use crate::analysis::window::{WindowOptions, parse_duration};
use crate::lake::{Snapshot, Table};
use crate::runtime::progress;
use crate::store::Location;

const CARD: &str = "card.json";

/// What to learn, and from which bursts.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct DatasetOptions {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    pub output: String,
    /// What to predict: a SQL expression over the columns of `merged`, which may also use `ipc`
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, required_unless_present = "like")]
    #[arg(default_value = "", hide_default_value = true)]
    pub target: String,
    /// Take the target, the features and the filters from this card.json, or from the one in this folder
    #[arg(long, value_name = "CARD")]
    pub like: Option<String>,
    /// Take each burst's values from `consensus`, the median of its repeated readings
    #[arg(long)]
    pub consensus: bool,
    /// The features: counters, duration_ns or size [default: all, except counters on which the runs disagree and those that leak the target]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub features: Vec<String>,
    /// Keep counters that only some lakes have, and bursts that lack a feature. The gaps are NULL
    #[arg(long)]
    pub keep_missing: bool,
    /// What a row is [default: burst]
    #[arg(long, value_enum)]
    pub rows: Option<Row>,
    /// Divide the other counters by this one; `none` keeps the raw counts [default: instructions, if they were recorded and are not disputed]
    #[arg(long, value_name = "COUNTER")]
    pub per: Option<String>,
    /// Drop shorter bursts; a number of ns, or one with us, ms or s [default: 10us]
    #[arg(long = "min-duration", value_name = "TIME", value_parser = parse_duration)]
    pub min_duration_ns: Option<u64>,
    /// Drop rows whose confidence is below this, from 0 to 1
    #[arg(long, value_name = "CHANCE", default_value_t)]
    pub min_confidence: f64,
    /// Drop rows with estimated values
    #[arg(long)]
    pub no_estimated: bool,
    /// Keep only rows for which this SQL condition holds; a subquery in it may read any table or view
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// How to split the rows into train, validation and test [default: lake if there are at least three lakes or two programs, otherwise time; none with --like]
    #[arg(long, value_enum)]
    pub split: Option<Split>,
    /// Lakes with the same value of this label stay in one split and one fold; `lake` makes each lake its own group [default: program]
    #[arg(long, value_name = "LABEL")]
    pub group_by: Option<String>,
    /// Make the test set from exactly these lakes
    #[arg(long = "test-lake", value_name = "LAKE", num_args = 1..)]
    pub test_lakes: Vec<String>,
    /// Give every lake the same total weight [default: every program weighs the same; without labels, a lake's weight follows its row count]
    #[arg(long)]
    pub equal_lakes: bool,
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
    /// By blocks of time, each with all ranks
    Time,
    /// By whole lakes; those of one program stay together
    Lake,
    /// No split: all rows go into all.parquet
    None,
}

/// What a row of a training set is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Row {
    /// One burst
    #[default]
    Burst,
    /// The sums of a lake's bursts between the same two calls
    Site,
}

/// There must be a lake to learn from.
pub(crate) fn write(learnt: Vec<Snapshot>, tested: Vec<Snapshot>, recipe: &Recipe) -> Result<TrainingSet> {
    let options = &recipe.options;
    let (snapshots, groups) = Groups::of(learnt, tested, options.group_by.as_deref())?;
    let folder = Location::parse(&options.output, &snapshots[0].lake.settings)?;
    let file_of = |part: &Part| folder.child(&format!("{}.parquet", part.name()));
    let card_file = folder.child(CARD);
    if recipe.like.as_ref().is_some_and(|like| like.file.is_same_file(&card_file)) {
        return Err(card_file.is_an_input());
    }
    let parts = Part::of(options.split);
    let outputs: Vec<Location> = parts.iter().map(file_of).chain([card_file.clone()]).collect();
    for snapshot in &snapshots {
        snapshot.check_outputs(&outputs, options.force)?;
        snapshot.lake.check(&snapshot.manifest.table(Table::Merged).files)?;
    }

    let _bar = progress::bar("writing the training set", None);
    let set = Set::new(snapshots, groups, recipe)?;
    let mut uploads = Vec::new();
    for part in parts {
        uploads.push(set.write(*part, &file_of(part))?);
    }
    // The card goes first and comes last, so it never describes files that are not all there.
    if card_file.head()?.is_some() {
        card_file.delete()?;
        for earlier in Part::ALL.iter().filter(|part| !parts.contains(part)) {
            file_of(earlier).delete()?;
        }
    }
    for upload in uploads {
        upload.finish()?;
    }
    card_file.write(format!("{:#}\n", card::json(&set)?))?;
    Ok(TrainingSet::of(&set, &folder))
}

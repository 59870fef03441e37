//! Puts a training set together from what each lake contributes, and writes its files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType, Field, Float64Type, Schema};

use super::Split;
use super::candidates::{Candidates, no_ipc};
use super::contribution::{Contribution, Filter, Tally};
use super::expression::Expression;
use super::features::{self, Selection, Stock};
use super::groups::Groups;
use super::recipe::Recipe;
use super::split::{self, Block, Part};
use crate::analysis::rates::IPC;
use crate::columnar::BatchExt;
use crate::engine::listed;
use crate::lake::labels::METADATA_KEY;
use crate::lake::{RunCounter, Snapshot};
use crate::model::counters::{CYCLES, INSTRUCTIONS};
use crate::output::{Format, RowWriter};
use crate::store::{Location, Upload};
use crate::{Error, Result, Warning, WarningKind};

/// The last column: what its lake was kept together with.
pub(super) const GROUP: &str = "group";
/// Large, so that rounding to whole rows does not blur the parts' shares.
const GROUP_SIZE: u64 = 1000;

/// A training set that is ready to be written.
pub(super) struct Set<'a> {
    pub recipe: &'a Recipe,
    pub target: String,
    pub selection: Selection,
    /// One for each lake.
    pub contributions: Vec<Contribution>,
    pub groups: Groups,
    pub split: Split,
    /// Those that are not of one lake.
    pub warnings: Vec<Warning>,
    /// By lake, and then by time.
    blocks: Vec<Block>,
}

impl<'a> Set<'a> {
    pub fn new(snapshots: Vec<Snapshot>, groups: Groups, recipe: &'a Recipe) -> Result<Self> {
        let lakes: Vec<String> = snapshots.iter().map(|snapshot| snapshot.lake.root.to_string()).collect();
        let of_lake = |lake: usize, error: Error| if lakes.len() > 1 { error.in_lake(&lakes[lake]) } else { error };
        let of_card =
            recipe.like.as_ref().map(|like| like.selection(&snapshots, recipe.options.keep_missing)).transpose()?;
        let target = target_sql(&recipe.options.target, &snapshots)?;
        let expression = Expression::parse(&target)?;

        let mut warnings = [recipe.warnings.clone(), groups.warnings.clone()].concat();
        let mut candidates = Vec::new();
        for (lake, snapshot) in snapshots.into_iter().enumerate() {
            let lack = recipe.like.as_ref().map_or(Ok(None), |like| like.lack_of_target(&snapshot))?;
            let target = lack.is_none().then_some(&expression);
            warnings.extend(WarningKind::TrainingSet.each(lack));
            candidates.push(Candidates::new(snapshot, target, recipe).map_err(|error| of_lake(lake, error))?);
        }
        let selection = match of_card {
            Some(selection) => selection,
            None => select(&candidates, recipe, &mut warnings)?,
        };
        let mut contributions = Vec::new();
        for (lake, candidates) in candidates.into_iter().enumerate() {
            contributions
                .push(Contribution::new(candidates, &selection, recipe).map_err(|error| of_lake(lake, error))?);
        }

        require_rows(&contributions, groups.first_tested)?;
        let split = choose_split(&contributions, &groups, recipe.options.split)?;
        let blocks = deal(&contributions, &groups, split, recipe.options.seed);
        Ok(Self { recipe, target, selection, contributions, groups, split, warnings, blocks })
    }

    /// In all files together.
    pub fn rows(&self) -> u64 {
        self.contributions.iter().map(Contribution::row_count).sum()
    }

    /// Whether the files have the column [`GROUP`]. A feature can have its name.
    pub fn names_groups(&self) -> bool {
        self.contributions[0].schema.index_of(GROUP).is_err()
    }

    pub fn parts(&self) -> &'static [Part] {
        Part::of(Some(self.split))
    }

    /// A part's blocks, each with where it ends, unless it is its lake's last.
    pub fn blocks_in(&self, part: Part) -> impl Iterator<Item = (&Block, Option<i64>)> {
        let own = self.blocks.iter().enumerate().filter(move |(_, block)| block.part == part);
        own.map(|(index, block)| {
            let next = self.blocks.get(index + 1).filter(|next| next.lake == block.lake);
            (block, next.map(|next| next.first_ns))
        })
    }

    pub fn rows_in(&self, part: Part) -> u64 {
        self.blocks_in(part).map(|(block, _)| block.rows).sum()
    }

    /// The part that has all of a lake's rows, if one does.
    pub fn part_of(&self, lake: usize) -> Option<Part> {
        let mut parts = self.blocks.iter().filter(|block| block.lake == lake).map(|block| block.part);
        let first = parts.next()?;
        parts.all(|part| part == first).then_some(first)
    }

    /// The useful time that has a weight of 1 in a lake.
    fn unit_ns(&self, lake: usize) -> f64 {
        let contribution = &self.contributions[lake];
        let filled = (0..self.contributions.len()).filter(|&lake| self.contributions[lake].row_count() > 0);
        let names: Vec<&String> = filled.map(|lake| &self.groups.names[lake]).collect();
        let total_weight = if self.recipe.options.equal_lakes {
            self.rows() as f64 / names.len() as f64
        } else if self.groups.label.is_some() {
            // By rows, one program with many short bursts would decide every model and every score.
            let siblings = names.iter().filter(|name| ***name == self.groups.names[lake]).count();
            self.rows() as f64 / (BTreeSet::from_iter(&names).len() * siblings) as f64
        } else {
            contribution.row_count() as f64
        };
        (contribution.tally.kept.useful_ns / total_weight.max(1.0)).max(f64::MIN_POSITIVE)
    }

    pub fn write(&self, part: Part, file: &Location) -> Result<Upload> {
        let mut fields = vec![Arc::new(Field::new("lake", DataType::Utf8, false))];
        fields.extend_from_slice(self.contributions[0].schema.fields());
        fields.extend(self.names_groups().then(|| Arc::new(Field::new(GROUP, DataType::Utf8, false))));
        let schema = Arc::new(Schema::new(fields));
        let mut writer = RowWriter::new(Format::Parquet, schema.clone(), file.upload())?;
        let mut labels = BTreeMap::new();
        for (lake, contribution) in self.contributions.iter().enumerate() {
            let blocks: Vec<&Block> = self.blocks.iter().filter(|block| block.lake == lake).collect();
            if blocks.iter().all(|block| block.part != part) {
                continue;
            }
            let name = contribution.snapshot.lake.root.to_string();
            for rows in contribution.rows.read()? {
                let rows = in_part(&rows?, &blocks, part)?;
                let mut columns = finished(&rows, &name, self.unit_ns(lake))?;
                if self.names_groups() {
                    columns.push(Arc::new(StringArray::new_repeated(&self.groups.names[lake], rows.num_rows())));
                }
                writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?;
            }
            labels.insert(name, &contribution.snapshot.manifest.labels);
        }
        writer.add_metadata(METADATA_KEY, serde_json::json!(labels).to_string());
        writer.finish()
    }
}

/// Those of a lake's rows whose block went to this part.
fn in_part(rows: &RecordBatch, blocks: &[&Block], part: Part) -> Result<RecordBatch> {
    let is_in_part = |begin_ns: &i64| {
        let begun = blocks.partition_point(|block| block.first_ns <= *begin_ns);
        Some(blocks[begun.saturating_sub(1)].part == part)
    };
    let stays: BooleanArray = rows.integers("begin_ns")?.values().iter().map(is_in_part).collect();
    Ok(filter_record_batch(rows, &stays)?)
}

/// The columns of a file: the lake's name, and then those of the rows, with `weight` in units of `unit_ns`.
fn finished(rows: &RecordBatch, lake: &str, unit_ns: f64) -> Result<Vec<ArrayRef>> {
    let mut columns = rows.columns().to_vec();
    let weights = rows.floats("weight")?.unary::<_, Float64Type>(|useful_ns| useful_ns / unit_ns);
    columns[rows.schema_ref().index_of("weight")?] = Arc::new(weights);
    columns.insert(0, Arc::new(StringArray::new_repeated(lake, rows.num_rows())));
    Ok(columns)
}

/// The target as it was given, or the expression that `ipc` stands for if that is all of it.
fn target_sql(target: &str, snapshots: &[Snapshot]) -> Result<String> {
    if !target.trim().eq_ignore_ascii_case(IPC) {
        return Ok(target.to_owned());
    }
    let Snapshot { lake, manifest, .. } = &snapshots[0];
    let counters = manifest.merged()?.all_counters();
    match (RunCounter::first_of(&counters, &INSTRUCTIONS), RunCounter::first_of(&counters, &CYCLES)) {
        (Some(instructions), Some(cycles)) => Ok(format!("{instructions} / {cycles}")),
        _ => Err(Error::file(&lake.root, no_ipc())),
    }
}

fn select(candidates: &[Candidates], recipe: &Recipe, warnings: &mut Vec<Warning>) -> Result<Selection> {
    let lakes: Vec<Stock> = candidates
        .iter()
        .map(|each| Stock {
            lake: each.snapshot.lake.root.to_string(),
            counters: &each.counters,
            disputes: each.snapshot.manifest.disputes(),
        })
        .collect();
    let mut inputs: Vec<String> = candidates.iter().filter_map(|each| each.target_inputs.clone()).flatten().collect();
    inputs.sort();
    inputs.dedup();
    let selection = features::select(&lakes, &inputs, &recipe.options)?;
    warnings.extend(
        WarningKind::TrainingSet.each(
            features::spoilers(&lakes, &inputs)
                .filter(|_| !recipe.options.keep_missing)
                .map(|cause| format!("no counter is a feature: {cause}")),
        ),
    );
    Ok(selection)
}

fn require_rows(contributions: &[Contribution], first_tested: usize) -> Result<()> {
    let tally = Tally::of_all(&contributions[..first_tested]);
    if tally.kept.rows > 0 {
        return Ok(());
    }
    let counts = listed(Filter::ALL, |filter| format!("{} {}", filter.name(), tally.dropped_by(filter).rows));
    let purpose = if first_tested < contributions.len() { " to train on" } else { "" };
    let within = if contributions.iter().any(|each| each.window.is_some()) { " in the window" } else { "" };
    Err(Error::Refused(format!("the filters leave no rows{purpose}{within}; they dropped: {counts}")))
}

/// The groups to learn from that have rows, in order. Each is a block whose `lake` is its first.
fn whole_groups(contributions: &[Contribution], groups: &Groups) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for (lake, own) in contributions[..groups.first_tested].iter().enumerate().filter(|(_, own)| own.row_count() > 0) {
        match blocks.iter_mut().find(|block| groups.names[block.lake] == groups.names[lake]) {
            Some(block) => block.rows += own.row_count(),
            None => blocks.push(Block::whole(lake, &own.begins_ns, Part::All)),
        }
    }
    blocks
}

fn choose_split(contributions: &[Contribution], groups: &Groups, wanted: Option<Split>) -> Result<Split> {
    let parts = Part::to_deal(groups.first_tested < contributions.len());
    // Labelled groups stay whole even if that leaves a part empty.
    let can_stay_whole = groups.label.is_some() || whole_groups(contributions, groups).len() >= parts.len();
    match wanted {
        Some(Split::Lake) if !can_stay_whole => {
            Err(Error::Refused("a split by lake needs three lakes with rows; use --split time".to_owned()))
        }
        Some(split) => Ok(split),
        None if can_stay_whole => Ok(Split::Lake),
        None => Ok(Split::Time),
    }
}

/// Cuts the rows that stay into blocks, and gives each block to a part.
fn deal(contributions: &[Contribution], groups: &Groups, split: Split, seed: u64) -> Vec<Block> {
    let parts = Part::to_deal(groups.first_tested < contributions.len());
    let mut whole = whole_groups(contributions, groups);
    if split == Split::Lake {
        if groups.label.is_some() {
            // Labelled groups weigh the same, so they are dealt by their number.
            whole.iter_mut().for_each(|group| group.rows = GROUP_SIZE);
        }
        let filled = &parts[..parts.len().min(whole.len())];
        split::balance(&mut whole, filled, seed);
    }
    let mut blocks = Vec::new();
    for (lake, Contribution { begins_ns, .. }) in
        contributions.iter().enumerate().filter(|(_, own)| own.row_count() > 0)
    {
        match whole.iter().find(|group| groups.names[group.lake] == groups.names[lake]) {
            None => blocks.push(Block::whole(lake, begins_ns, Part::Test)),
            Some(group) if split != Split::Time => blocks.push(Block::whole(lake, begins_ns, group.part)),
            Some(_) => {
                let mut own = split::blocks(lake, begins_ns);
                split::deal(&mut own, parts, seed);
                blocks.extend(own);
            }
        }
    }
    blocks
}

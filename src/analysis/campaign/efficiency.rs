//! POP's factors for all runs of a campaign, and their scaling within each program.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::arrow::compute::concat_batches;

use super::LAKE;
use crate::analysis::disputed_columns::DISPUTED;
use crate::analysis::efficiency::{self, Measured, Scaling, Unscaled};
use crate::columnar::{BatchExt, texts};
use crate::lake::labels::{PROCESSOR, PROGRAM};
use crate::lake::{Lake, Snapshot};
use crate::{Error, Result, Warning, WarningKind};

/// One lake's runs. Each is named `LAKE/RUN` here.
pub(crate) struct OfLake<'a> {
    name: &'a str,
    snapshot: &'a Snapshot,
    unscaled: Unscaled,
    disputed: Option<String>,
}

impl<'a> OfLake<'a> {
    pub fn new(name: &'a str, snapshot: &'a Snapshot, runs: &[Measured], warnings: &mut Vec<Warning>) -> Result<Self> {
        let Unscaled { factors, mut contenders } = efficiency::unscaled(snapshot, runs, true, warnings)?;
        let in_campaign = |run: &str| format!("{name}/{run}");
        for contender in &mut contenders {
            contender.name = in_campaign(&contender.name);
            contender.labelled_lake = snapshot.manifest.label(PROGRAM).map(|_| name.to_owned());
        }
        let names: StringArray = factors.texts("run")?.iter().map(|run| run.as_deref().map(in_campaign)).collect();
        let disputes = efficiency::disputes(snapshot, runs);
        warnings.extend(disputes.warning());
        let unscaled = Unscaled { factors: factors.with("run", names)?, contenders };
        Ok(Self { name, snapshot, unscaled, disputed: disputes.listed() })
    }

    /// Lakes are compared only if they agree in these. A run on another processor says nothing of scaling.
    fn kind(&self) -> [Option<&'a str>; 2] {
        [PROGRAM, PROCESSOR].map(|key| self.snapshot.manifest.label(key))
    }
}

/// The columns of the view `efficiency`, after `lake` and before `program`. There must be a lake.
pub(crate) fn rows(
    root: &Lake,
    lakes: Vec<OfLake>,
    scaling: Scaling,
    warnings: &mut Vec<Warning>,
) -> Result<RecordBatch> {
    let mut kinds = BTreeMap::<_, Vec<OfLake>>::new();
    lakes.into_iter().for_each(|lake| kinds.entry(lake.kind()).or_default().push(lake));
    let mut parts = Vec::new();
    for ([program, _], lakes) in kinds {
        warnings.extend(other_differences(&lakes));
        parts.push(of_one_kind(root, program, lakes, scaling, warnings)?);
    }
    united(&parts)
}

fn united(parts: &[RecordBatch]) -> Result<RecordBatch> {
    let first = parts.first().ok_or_else(|| Error::Data("a campaign has no lakes".to_owned()))?;
    let as_nullable = first.named_columns().into_iter().map(|(name, column)| (name, column, true));
    Ok(concat_batches(&RecordBatch::try_from_iter_with_nullable(as_nullable)?.schema(), parts)?)
}

fn of_one_kind(
    root: &Lake,
    program: Option<&str>,
    lakes: Vec<OfLake>,
    scaling: Scaling,
    warnings: &mut Vec<Warning>,
) -> Result<RecordBatch> {
    let (mut factors, mut contenders, mut owners) = (Vec::new(), Vec::new(), HashMap::new());
    for OfLake { name, unscaled, disputed, .. } in lakes {
        owners.extend(unscaled.factors.texts("run")?.into_iter().flatten().map(|run| (run, (name, disputed.clone()))));
        factors.push(unscaled.factors);
        contenders.extend(unscaled.contenders);
    }
    let rows = Unscaled { factors: united(&factors)?, contenders }.scaled(root, scaling, warnings)?;
    let runs: Vec<String> = rows.texts("run")?.into_iter().flatten().collect();
    let mut columns = vec![(LAKE, texts(&runs, |run| Some(owners[run].0)))];
    columns.push(("run", texts(&runs, |run| Some(&run[owners[run].0.len() + 1..]))));
    columns.extend(rows.named_columns().into_iter().skip(1));
    columns.push((DISPUTED, texts(&runs, |run| owners[run].1.as_deref())));
    columns.push((PROGRAM, texts(&runs, |_| program)));
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// Another input would pass for better or worse scaling.
fn other_differences(lakes: &[OfLake]) -> Option<Warning> {
    let program = lakes.first()?.snapshot.manifest.label(PROGRAM)?;
    let manifests = || lakes.iter().map(|lake| &lake.snapshot.manifest);
    let keys: BTreeSet<&str> = manifests().flat_map(|own| own.labels.keys()).map(String::as_str).collect();
    let differs = |key: &&str| manifests().map(|own| own.label(key)).collect::<BTreeSet<_>>().len() > 1;
    let keys: Vec<&str> = keys.into_iter().filter(differs).collect();
    let text = format!("the lakes of {program} also differ in {}, which their scaling then includes", keys.join(", "));
    (!keys.is_empty()).then(|| WarningKind::Analysis.says(text))
}

//! Which counters are divided by which, so that code of any size can be compared.

use datafusion::prelude::DataFrame;

use super::subject::Subject;
use crate::engine::{module, quoted};
use crate::lake::{RunCounter, Snapshot};
use crate::model::counters::{CYCLES, INSTRUCTIONS};
use crate::{Result, Warning, WarningKind};

pub(crate) const IPC: &str = "ipc";
pub(crate) const USEFUL_NS: &str = "useful_ns";
const THOUSAND: f64 = 1000.0;

/// The ratio of two columns' sums, times a factor.
pub(crate) struct Rate {
    /// Its column in a result.
    pub name: String,
    pub above: String,
    pub below: String,
    pub factor: f64,
}

/// The counters of a subject that have a role.
pub(crate) struct Roles {
    pub instructions: Option<&'static str>,
    pub cycles: Option<&'static str>,
    /// The instructions, or else the counter by which the runs were matched.
    pub work: Option<String>,
}

impl Roles {
    pub fn of(snapshot: &Snapshot, counters: &[RunCounter]) -> Self {
        let instructions = RunCounter::first_of(counters, &INSTRUCTIONS);
        let mut anchors = snapshot.manifest.merge.iter().flat_map(|merge| merge.anchors.values());
        let anchor = anchors.find(|anchor| counters.iter().any(|counter| counter.column == **anchor));
        Self {
            instructions,
            cycles: RunCounter::first_of(counters, &CYCLES),
            work: instructions.map(str::to_owned).or(anchor.cloned()),
        }
    }

    /// What the counters are divided by.
    pub fn divisor(&self) -> &str {
        self.work.as_deref().unwrap_or(USEFUL_NS)
    }

    /// The IPC if it is known, and each counter for every 1,000 of the divisor.
    pub fn rates(&self, counters: &[RunCounter]) -> Vec<Rate> {
        let rate = |name: String, above: &str, below: &str, factor| Rate {
            name,
            above: above.to_owned(),
            below: below.to_owned(),
            factor,
        };
        let mut rates = Vec::new();
        if let (Some(instructions), Some(cycles)) = (self.instructions, self.cycles) {
            rates.push(rate(IPC.to_owned(), instructions, cycles, 1.0));
        }
        let ending = if self.instructions.is_some() { "pki" } else { "per_1000" };
        for RunCounter { column, .. } in counters.iter().filter(|counter| counter.column != self.divisor()) {
            rates.push(rate(format!("{column}_{ending}"), column, self.divisor(), THOUSAND));
        }
        rates
    }
}

/// The view `metrics`.
pub(super) fn metrics(snapshot: &Snapshot, warnings: &mut Vec<Warning>) -> Result<DataFrame> {
    let subject = Subject::current(snapshot, None, warnings)?;
    let roles = Roles::of(snapshot, &subject.counters);
    if roles.instructions.is_none() {
        warnings.push(WarningKind::Analysis.says("no counter counts instructions, so the rates in `metrics` are NULL"));
    }
    let or_null = |column: Option<&str>| column.map_or("NULL".to_owned(), quoted);
    let instructions = or_null(roles.instructions);
    let mut rates = String::new();
    for RunCounter { column, .. } in
        subject.counters.iter().filter(|counter| Some(&*counter.column) != roles.instructions)
    {
        let name = quoted(&format!("{column}_pki"));
        rates += &format!(", 1000.0 * {} / nullif({instructions}::DOUBLE, 0) AS {name}", quoted(column));
    }
    let query = module!("analysis/metrics").fill("instructions", instructions).fill("cycles", or_null(roles.cycles));
    subject.session(snapshot)?.plan(&query.fill("rates", rates))
}

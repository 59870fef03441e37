//! Decides whether two runs are of one program, and how much of their signatures can be compared.

use std::ops::Range;

use datafusion::arrow::array::Int64Array;
use datafusion::arrow::compute::concat_batches;

use super::epochs::{Sides, threads};
use super::rows::STRUCTURE;
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, module};
use crate::lake::{Lake, Table};
use crate::{Error, Result};

const SAMPLED_THREADS: usize = 4;
const SAMPLED_BURSTS: u64 = 8192;
// Shares of the sampled bursts that must also occur in the other run.
const FEW: f64 = 0.3;
const HALF: f64 = 0.5;
const MOST: f64 = 0.75;

/// The parts of a signature, beyond the calls' names, that two runs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(super) struct Detail {
    pub sites: bool,
    pub peers: bool,
    pub sizes: bool,
}

impl Detail {
    pub const ALL: Self = Self { sites: true, peers: true, sizes: true };

    pub fn bind(self, query: Query) -> Query {
        query
            .bind("sites", i64::from(self.sites))
            .bind("peers", i64::from(self.peers))
            .bind("sizes", i64::from(self.sizes))
    }
}

pub(super) struct Overlap {
    pub detail: Detail,
    /// Why the runs seem to be of different programs, if they do.
    pub mismatch_reason: Option<String>,
    /// Why they seem to have had different inputs, if they do.
    pub other_input: Option<String>,
    pub sites_differ: bool,
}

pub(super) fn measure(lake: &Lake, sides: Sides) -> Result<Overlap> {
    let [own, theirs] = sides.map(|(_, epochs)| threads(epochs));
    let shared: Vec<[&Range<u64>; 2]> = own
        .iter()
        .filter_map(|(thread, rows)| {
            Some([rows, &theirs[theirs.binary_search_by_key(thread, |other| other.0).ok()?].1])
        })
        .collect();
    let mut samples = Vec::new();
    for (side, (run, _)) in sides.iter().enumerate() {
        let first_rows = |rows: &[&Range<u64>; 2]| {
            rows[side].start
                ..rows[side].start + rows.iter().map(|rows| rows.end - rows.start).fold(SAMPLED_BURSTS, u64::min)
        };
        let ranges: Vec<_> =
            shared.iter().step_by(shared.len().div_ceil(SAMPLED_THREADS).max(1)).map(first_rows).collect();
        let sample = lake.read_rows(&run.table(Table::Bursts), &ranges, STRUCTURE)?;
        samples.push(sample.with("side", Int64Array::from_value(side as i64, sample.num_rows()))?);
    }
    let engine = Engine::workspace();
    engine.register_batch("both", &concat_batches(&samples[0].schema(), &samples)?)?;
    let shares = engine.collect(&module!("survey/overlap"))?;
    let share = |name| Ok::<_, Error>(shares.float(name)?.unwrap_or(0.0));
    let (calls, sites, peers, sizes) = (share("calls")?, share("sites")?, share("peers")?, share("sizes")?);
    let (have_sites, same_tracer) = (share("has_sites")? > 0.0, sides[0].0.format == sides[1].0.format);
    // A detail helps as long as most of what matches without it also matches with it.
    let detail = Detail {
        sites: sites >= MOST * calls,
        peers: peers >= HALF * calls,
        sizes: same_tracer && sizes >= HALF * peers,
    };
    // Runs of one program share nearly all their sites or, if it was built again, their peers. Two programs always
    // share some calls that have no peers, so without sites the bar is lower but not low.
    let is_one_program = match (same_tracer, have_sites) {
        (true, true) => sites >= FEW || peers >= MOST,
        (true, false) => peers >= HALF,
        (false, _) => calls >= FEW,
    };
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    let mismatch_reason = (!is_one_program).then(|| {
        let sites = if have_sites { format!(", {} the same sites", percent(sites)) } else { String::new() };
        format!(
            "{} of their first bursts have the same calls{sites} and {} the same peers and tags",
            percent(calls),
            percent(peers)
        )
    });
    let other_input = (same_tracer && sizes < HALF * calls)
        .then(|| format!("only {} of their first bursts have the same peers and message sizes", percent(sizes)));
    Ok(Overlap { detail, mismatch_reason, other_input, sites_differ: have_sites && same_tracer && !detail.sites })
}

//! Decides whether two runs are of one program, and how much of their signatures can be compared.

use std::ops::Range;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::arrow::compute::concat_batches;

use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Workspace, module};
use crate::lake::{Lake, Run, Table};
use crate::matching::bursts::detail::Detail;
use crate::matching::bursts::epochs::Sides;
use crate::matching::bursts::rows::STRUCTURE;

/// The first bursts of a few threads are enough to tell programs apart.
const SAMPLED_THREADS: usize = 4;
const SAMPLED_BURSTS: u64 = 8192;

// A detail helps as long as this share of what matches without it also matches with it.
const SITES_HELP: f64 = 0.75;
const PEERS_HELP: f64 = 0.5;
const SIZES_HELP: f64 = 0.5;

// The shares of the sampled bursts that must also occur in the other run, for both to be of one program.
/// Runs of one build share nearly all their sites.
const MIN_SITES: f64 = 0.3;
/// If the program was built again, they still share their peers.
const MIN_PEERS_OF_OTHER_BUILD: f64 = 0.75;
/// Two programs always share some calls that have no peers, so without sites the bar is lower but not low.
const MIN_PEERS_WITHOUT_SITES: f64 = 0.5;
/// Different tracers agree on nothing but the calls.
const MIN_CALLS_OF_OTHER_TRACER: f64 = 0.3;

/// With the same input, at least this share of the bursts with the same calls have the same messages too.
const MIN_SIZES_OF_SAME_INPUT: f64 = 0.5;

pub(crate) struct Overlap {
    pub detail: Detail,
    /// Why the runs seem to be of different programs, if they do.
    pub mismatch_reason: Option<String>,
    /// Why they seem to have had different inputs, if they do.
    pub other_input: Option<String>,
    pub sites_differ: bool,
}

pub(crate) fn measure(lake: &Lake, sides: Sides) -> Result<Overlap> {
    let workspace = Workspace::new();
    workspace.set("both", &sample(lake, sides)?);
    let row = workspace.collect(&module!("survey/overlap"))?;
    let share = |name| row.float(name).map(|share| share.unwrap_or(0.0));
    let common = InCommon {
        calls: share("calls")?,
        sites: share("sites")?,
        peers: share("peers")?,
        sizes: share("sizes")?,
        have_sites: share("has_sites")? > 0.0,
        same_tracer: sides.base.run.format == sides.other.run.format,
    };
    let detail = common.detail();
    Ok(Overlap {
        detail,
        mismatch_reason: common.mismatch_reason(),
        other_input: common.other_input(),
        sites_differ: common.have_sites && common.same_tracer && !detail.sites,
    })
}

/// The input of `overlap.sql`: equally many first bursts of some threads that both runs have.
fn sample(lake: &Lake, sides: Sides) -> Result<RecordBatch> {
    let their_threads = sides.other.threads();
    let mut own_ranges = Vec::new();
    let mut their_ranges = Vec::new();
    for (thread, own) in sides.base.threads() {
        let Ok(place) = their_threads.binary_search_by_key(&thread, |(thread, _)| *thread) else { continue };
        let (_, theirs) = &their_threads[place];
        let length = SAMPLED_BURSTS.min(own.end - own.start).min(theirs.end - theirs.start);
        own_ranges.push(own.start..own.start + length);
        their_ranges.push(theirs.start..theirs.start + length);
    }
    let stride = own_ranges.len().div_ceil(SAMPLED_THREADS).max(1);
    let read = |run: &Run, ranges: Vec<Range<u64>>, side: i64| {
        let ranges: Vec<_> = ranges.into_iter().step_by(stride).collect();
        let rows = lake.read_rows(&run.table(Table::Bursts), &ranges, STRUCTURE)?;
        rows.with("side", Int64Array::from_value(side, rows.num_rows()))
    };
    let own = read(sides.base.run, own_ranges, 0)?;
    let theirs = read(sides.other.run, their_ranges, 1)?;
    Ok(concat_batches(&own.schema(), [&own, &theirs])?)
}

/// What two runs have in common. The shares are those of `overlap.sql`.
struct InCommon {
    calls: f64,
    sites: f64,
    peers: f64,
    sizes: f64,
    have_sites: bool,
    same_tracer: bool,
}

impl InCommon {
    fn detail(&self) -> Detail {
        Detail {
            sites: self.sites >= SITES_HELP * self.calls,
            peers: self.peers >= PEERS_HELP * self.calls,
            sizes: self.same_tracer && self.sizes >= SIZES_HELP * self.peers,
        }
    }

    fn is_one_program(&self) -> bool {
        if !self.same_tracer {
            self.calls >= MIN_CALLS_OF_OTHER_TRACER
        } else if self.have_sites {
            self.sites >= MIN_SITES || self.peers >= MIN_PEERS_OF_OTHER_BUILD
        } else {
            self.peers >= MIN_PEERS_WITHOUT_SITES
        }
    }

    fn mismatch_reason(&self) -> Option<String> {
        if self.is_one_program() {
            return None;
        }
        let calls = percent(self.calls);
        let sites = if self.have_sites { format!(", {} the same sites", percent(self.sites)) } else { String::new() };
        let peers = percent(self.peers);
        Some(format!("{calls} of their first bursts have the same calls{sites} and {peers} the same peers and tags"))
    }

    fn other_input(&self) -> Option<String> {
        let sizes = percent(self.sizes);
        let do_sizes_differ = self.same_tracer && self.sizes < MIN_SIZES_OF_SAME_INPUT * self.calls;
        do_sizes_differ.then(|| format!("only {sizes} of their first bursts have the same peers and message sizes"))
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

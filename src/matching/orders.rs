//! Cuts a merge into orders that other processes can execute. An order is whole units, so the rows do not change.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bursts::epochs::{Epoch, rows_of};
use super::survey::layout::Layout;
use super::survey::member::Member;
use super::survey::outvoted::Votes;
use super::survey::placement;
use super::survey::strategy::{Partner, Relation, Strategy};
use super::work::{Done, do_unit};
use crate::lake::{Cluster, Lake, Run, Staging};
use crate::runtime::Settings;
use crate::store::Location;
use crate::{Error, Result};

/// Enough for a large cluster, and few enough that writing the orders costs nothing.
const MAX_ORDERS: usize = 512;
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// All that an executor needs to know, with only its own epochs.
#[derive(Serialize, Deserialize)]
struct Order {
    version: String,
    lake: String,
    transaction: String,
    estimate: bool,
    base: Run,
    epochs: Vec<Epoch>,
    units: Vec<Range<usize>>,
    partners: Vec<(Run, Relation)>,
    votes: Votes,
}

impl Order {
    /// For some consecutive units.
    fn new(strategy: &Strategy, staging: &Staging, units: &[Range<usize>], estimate: bool) -> Self {
        let epochs = units[0].start..units[units.len() - 1].end;
        let rows = rows_of(&strategy.epochs[epochs.clone()]);
        let partner = |Partner { member, relation }: &Partner| {
            let links = relation.links[epochs.clone()].to_vec();
            let part = Relation {
                detail: relation.detail,
                moves: relation.moves.part(&rows, links.iter().flatten().flat_map(|link| link.other.rows())),
                links,
                unplaced: placement::within(&relation.unplaced, &rows).to_vec(),
                is_exact_replay: relation.is_exact_replay,
                anchor: relation.anchor.clone(),
                shared: relation.shared.clone(),
                other_work: relation.other_work.clone(),
            };
            (member.run.clone(), part)
        };
        Self {
            version: VERSION.to_owned(),
            lake: strategy.lake.root.absolute(),
            transaction: staging.id.clone(),
            estimate,
            base: strategy.base.run.clone(),
            epochs: strategy.epochs[epochs.clone()].to_vec(),
            units: units.iter().map(|unit| unit.start - epochs.start..unit.end - epochs.start).collect(),
            partners: strategy.partners.iter().map(partner).collect(),
            votes: strategy.votes.clone(),
        }
    }
}

fn garbled(cause: serde_json::Error) -> Error {
    Error::Cluster(format!(
        "the client and the executors do not understand each other ({cause}); run one version on all"
    ))
}

pub(super) fn hand_out(
    cluster: Cluster,
    strategy: &Strategy,
    staging: &Staging,
    units: &[Range<usize>],
    estimate: bool,
) -> Result<Vec<Done>> {
    let mut files = Vec::new();
    for own in units.chunks(units.len().div_ceil(MAX_ORDERS)) {
        let order = Order::new(strategy, staging, own, estimate);
        let file = staging.folder().child(&format!("order-{}.json", files.len()));
        file.write(serde_json::to_vec(&order).map_err(garbled)?)?;
        files.push(file.absolute());
    }
    let receipts = (cluster.execute)(strategy.lake, &files)?;
    let done = receipts.iter().map(|receipt| serde_json::from_str::<Vec<Done>>(receipt).map_err(garbled));
    Ok(done.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Matches the units that the file describes, and returns the receipt.
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub(crate) fn execute(file: &str, settings: &Settings) -> Result<String> {
    let unseen =
        || Error::file(file, "an executor cannot see this file; the lake must be on S3 or on a shared file system");
    let bytes = Location::parse(file, settings)?.read(u64::MAX)?.ok_or_else(unseen)?;
    let order: Order = serde_json::from_slice(&bytes).map_err(garbled)?;
    if order.version != VERSION {
        return Err(Error::Cluster(format!(
            "the client is burstlake {} and an executor is {VERSION}; run one version on all",
            order.version
        )));
    }
    let lake = Lake::at(&order.lake, settings, None)?;
    let partners = order.partners.iter();
    let partners = partners.map(|(run, relation)| Partner { member: Member::new(run), relation: relation.clone() });
    let strategy = Strategy {
        lake: &lake,
        base: Member::new(&order.base),
        epochs: Arc::new(order.epochs),
        partners: partners.collect(),
        votes: order.votes,
        warnings: Vec::new(),
    };
    let layout = Layout::new(&strategy);
    let staging = Staging { lake: lake.clone(), id: order.transaction };
    let done = order
        .units
        .iter()
        .map(|unit| do_unit(&strategy, &layout, &staging, unit, order.estimate))
        .collect::<Result<Vec<_>>>()?;
    serde_json::to_string(&done).map_err(garbled)
}

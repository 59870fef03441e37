//! Cuts a merge into shares that other processes can carry out. A share is whole units, so the rows do not change.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::epochs::Epoch;
use super::layout::Layout;
use super::plan::{Member, Partner, Plan, Relation};
use super::votes::Votes;
use super::{Done, do_unit};
use crate::lake::{Run, Staging};
use crate::store::Location;
use crate::{Error, Lake, Result, Settings, cluster};

/// Enough for a large cluster, and few enough that writing the orders costs nothing.
const MAX_SHARES: usize = 512;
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

fn garbled(cause: serde_json::Error) -> Error {
    Error::Refused(format!(
        "the client and the executors do not understand each other ({cause}); run one version on all"
    ))
}

pub(super) fn hand_out(plan: &Plan, staging: &Staging, units: &[Range<usize>], estimate: bool) -> Result<Vec<Done>> {
    let mut files = Vec::new();
    for share in units.chunks(units.len().div_ceil(MAX_SHARES)) {
        let epochs = share[0].start..share[share.len() - 1].end;
        let rows = plan.epochs[epochs.start].first_row..plan.epochs[epochs.end - 1].rows().end;
        let partner = |Partner { member, relation }: &Partner| {
            let links = relation.links[epochs.clone()].to_vec();
            let part = Relation {
                detail: relation.detail,
                moves: relation.moves.part(&rows, links.iter().flatten().flat_map(|link| link.other.rows())),
                links,
                anchor: relation.anchor.clone(),
                shared: relation.shared.clone(),
                other_work: relation.other_work.clone(),
            };
            (member.run.clone(), part)
        };
        let order = Order {
            version: VERSION.to_owned(),
            lake: plan.lake.root.absolute(),
            transaction: staging.id.clone(),
            estimate,
            base: plan.base.run.clone(),
            epochs: plan.epochs[epochs.clone()].to_vec(),
            units: share.iter().map(|unit| unit.start - epochs.start..unit.end - epochs.start).collect(),
            partners: plan.partners.iter().map(partner).collect(),
            votes: plan.votes.clone(),
        };
        let file = staging.folder().child(&format!("order-{}.json", files.len()));
        file.write(serde_json::to_vec(&order).map_err(garbled)?)?;
        files.push(file.absolute());
    }
    let receipts = cluster::match_shares(&plan.lake.settings, &files)?;
    let done = receipts.iter().map(|receipt| serde_json::from_str::<Vec<Done>>(receipt).map_err(garbled));
    Ok(done.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Matches the share that the file describes, and returns the receipt.
pub(crate) fn carry_out(file: &str, settings: &Settings) -> Result<String> {
    let unseen =
        || Error::file(file, "an executor cannot see this file; the lake must be on S3 or on a shared file system");
    let order: Order = serde_json::from_slice(&Location::parse(file, settings)?.read(u64::MAX)?.ok_or_else(unseen)?)
        .map_err(garbled)?;
    if order.version != VERSION {
        return Err(Error::Refused(format!(
            "the client is burstlake {} and an executor is {VERSION}; run one version on all",
            order.version
        )));
    }
    let lake = Lake::open(&order.lake, settings)?;
    let partners = order.partners.iter();
    let partners = partners.map(|(run, relation)| Partner { member: Member::new(run), relation: relation.clone() });
    let plan = Plan {
        lake: &lake,
        base: Member::new(&order.base),
        epochs: Arc::new(order.epochs),
        partners: partners.collect(),
        votes: order.votes,
        warnings: Vec::new(),
    };
    let (layout, staging) = (Layout::new(&plan), Staging { lake: lake.clone(), id: order.transaction });
    let done = order
        .units
        .iter()
        .map(|unit| do_unit(&plan, &layout, &staging, unit, order.estimate))
        .collect::<Result<Vec<_>>>()?;
    serde_json::to_string(&done).map_err(garbled)
}

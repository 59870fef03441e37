//! A campaign: all lakes below a folder or a prefix. A lake's manifest is read only once something needs it.

use std::sync::{Arc, OnceLock};

use super::discovery::REQUESTS_IN_FLIGHT;
use super::{Lake, MAX_STARTS, Snapshot};
use crate::runtime::parallel_map;
use crate::store::Location;
use crate::{Error, Result, Warning};

/// A thread that reads a manifest from a disk mostly waits for the store's own threads.
const READS_IN_FLIGHT: usize = 8;

pub(crate) struct Member {
    /// Its path within the campaign.
    pub name: String,
    pub lake: Lake,
    /// Or why it cannot be read.
    state: OnceLock<Result<Snapshot, String>>,
}

pub(crate) struct Campaign {
    /// The place that holds the lakes, with the settings.
    pub root: Lake,
    /// By their names.
    pub members: Vec<Member>,
}

/// What a location holds, in one state.
#[derive(Clone)]
pub(crate) enum Holding {
    Lake(Arc<Snapshot>),
    Campaign(Arc<Campaign>),
}

impl Member {
    fn open(&self) -> Result<()> {
        let state = match self.lake.snapshot().and_then(|snapshot| snapshot.require_lake().map(|()| snapshot)) {
            Err(failure @ (Error::Unreachable { .. } | Error::Interrupted)) => return Err(failure),
            Err(_) if self.lake.root.disk_path().is_some_and(|path| path.is_symlink() && !path.exists()) => {
                Err(format!("{}: this link leads nowhere; restore what it led to, or remove it", self.lake.root))
            }
            state => state.map_err(|failure| failure.to_string()),
        };
        self.state.get_or_init(|| state);
        Ok(())
    }

    /// `None` unless it has been opened, and could be read.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.state.get()?.as_ref().ok()
    }

    /// Why it could not be read.
    pub fn fault(&self) -> Option<&str> {
        self.state.get()?.as_ref().err().map(String::as_str)
    }
}

impl Campaign {
    /// Reads the manifests of these lakes. One that cannot be read then has a fault.
    pub fn open(&self, members: &[&Member]) -> Result<()> {
        let unopened: Vec<&Member> = members.iter().copied().filter(|member| member.state.get().is_none()).collect();
        if unopened.is_empty() {
            return Ok(());
        }
        let is_on_disk = self.root.root.disk_path().is_some();
        let workers = if is_on_disk { READS_IN_FLIGHT } else { REQUESTS_IN_FLIGHT };
        parallel_map(workers, &unopened, |member| member.open()).map(drop)
    }

    /// These lakes with their states. It fails unless all can be read, and with `needs_merge` are merged.
    pub fn snapshots<'a>(&self, members: &[&'a Member], needs_merge: bool) -> Result<Vec<(&'a str, &'a Snapshot)>> {
        self.open(members)?;
        let faults: Vec<&str> = members.iter().filter_map(|member| member.fault()).collect();
        if !faults.is_empty() {
            return Err(Error::file(
                &self.root.root,
                format!("not all of its lakes can be read:\n{}", faults.join("\n")),
            ));
        }
        let all: Vec<_> = members.iter().filter_map(|own| Some((own.name.as_str(), own.snapshot()?))).collect();
        let unmerged = all.iter().filter(|(_, snapshot)| needs_merge && snapshot.manifest.merge.is_none());
        let unmerged: Vec<String> = unmerged.map(|(_, snapshot)| snapshot.lake.root.to_string()).collect();
        if unmerged.is_empty() { Ok(all) } else { Err(Error::NotMerged.in_lake(unmerged.join(", "))) }
    }

    pub fn all(&self) -> Vec<&Member> {
        self.members.iter().collect()
    }
}

impl Holding {
    /// Those that have been read so far.
    pub fn snapshots(&self) -> Vec<&Snapshot> {
        match self {
            Self::Lake(snapshot) => vec![snapshot],
            Self::Campaign(campaign) => campaign.members.iter().filter_map(Member::snapshot).collect(),
        }
    }

    /// As [`Snapshot::check_output`], for every lake.
    pub fn check_output(&self, output: &Location, force: bool) -> Result<()> {
        if let Self::Campaign(campaign) = self {
            campaign.open(&campaign.all())?;
        }
        output.check_output(force, &[])?;
        self.snapshots().iter().try_for_each(|snapshot| snapshot.check_output(output, force))
    }

    /// As [`Snapshot::cause_of`], for the lake that the failure is of.
    pub fn cause_of(holdings: &[Self], failure: Error) -> Option<Error> {
        let snapshots: Vec<&Snapshot> = holdings.iter().flat_map(Self::snapshots).collect();
        let text = failure.to_string();
        let is_named = |snapshot: &&&Snapshot| {
            let in_its_folder = |path: &str| text.contains(snapshot.lake.root.child(path).path.as_ref());
            let as_shown = |path: &str| text.contains(&snapshot.lake.root.child(path).to_string());
            snapshot.manifest.all_files().any(|file| in_its_folder(&file.path) || as_shown(&file.path))
        };
        match snapshots[..] {
            [only] => only.cause_of(failure),
            _ => match snapshots.iter().find(is_named) {
                Some(snapshot) => snapshot.cause_of(failure),
                None => Some(failure),
            },
        }
    }
}

impl Lake {
    fn holding(&self) -> Result<Holding> {
        let snapshot = self.snapshot()?;
        let names = if snapshot.version == 0 { self.lakes_below(usize::MAX)? } else { Vec::new() };
        if names.is_empty() {
            snapshot.require_lake()?;
            return Ok(Holding::Lake(Arc::new(snapshot)));
        }
        let member = |name: String| Member {
            lake: Self { root: self.root.child(&name), ..self.clone() },
            name,
            state: OnceLock::new(),
        };
        let members = names.into_iter().map(member).collect();
        Ok(Holding::Campaign(Arc::new(Campaign { root: self.clone(), members })))
    }

    /// [`Self::read`], for a campaign too.
    pub(crate) fn read_any<T>(&self, mut read: impl FnMut(&Holding) -> Result<T>) -> Result<T> {
        Self::read_each(std::slice::from_ref(self), |holdings| read(&holdings[0]))
    }

    /// The same for several at once. There must be one.
    pub(crate) fn read_each<T>(lakes: &[Self], mut read: impl FnMut(&[Holding]) -> Result<T>) -> Result<T> {
        for _ in 0..MAX_STARTS {
            let holdings = lakes.iter().map(Self::holding).collect::<Result<Vec<_>>>()?;
            let failure = match read(&holdings) {
                Ok(result) => return Ok(result),
                Err(failure) => failure,
            };
            if let Some(cause) = Holding::cause_of(&holdings, failure) {
                return Err(cause);
            }
        }
        Err(lakes[0].keeps_changing())
    }
}

/// Each text once, after the names of the lakes that it is of.
pub(crate) fn by_lake<'a>(warnings: impl IntoIterator<Item = (&'a str, Warning)>) -> Vec<Warning> {
    let mut groups: Vec<(Warning, Vec<&str>)> = Vec::new();
    for (lake, warning) in warnings {
        match groups.iter_mut().find(|(known, _)| *known == warning) {
            Some((_, lakes)) => lakes.extend((!lakes.contains(&lake)).then_some(lake)),
            None => groups.push((warning, vec![lake])),
        }
    }
    groups.into_iter().map(|(warning, lakes)| warning.kind.says(format!("{}: {warning}", lakes.join(", ")))).collect()
}

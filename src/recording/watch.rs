//! Follows a replay by the notes that its ranks leave. `probe/replay/watchdog.c` writes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// The ranks end themselves when this file is gone.
const PERMIT: &str = "go";
const INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Watch {
    folder: PathBuf,
    ranks: usize,
    looked_at: Instant,
    verdict: Option<String>,
}

impl Watch {
    pub fn new(folder: &Path, ranks: usize) -> Result<Self> {
        std::fs::write(folder.join(PERMIT), "").map_err(|cause| Error::file(folder.display(), cause))?;
        Ok(Self { folder: folder.to_owned(), ranks, looked_at: Instant::now(), verdict: None })
    }

    /// Tells the ranks to end, if the replay has failed.
    pub fn is_given_up(&mut self) -> bool {
        if self.verdict.is_none() && self.looked_at.elapsed() > INTERVAL {
            self.looked_at = Instant::now();
            self.verdict = self.departure().or_else(|| self.stall());
            if self.verdict.is_some() {
                // A rank that has left the log has removed it already.
                let _ = std::fs::remove_file(self.folder.join(PERMIT));
            }
        }
        self.verdict.is_some()
    }

    /// What went wrong, once the command has ended.
    pub fn verdict(self) -> Option<String> {
        self.verdict.clone().or_else(|| self.departure())
    }

    /// The files `RANK.ending`, by their ranks.
    fn notes(&self, ending: &str) -> BTreeMap<usize, PathBuf> {
        let paths = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let ours = paths.filter(|path| path.extension().is_some_and(|own| own == ending));
        ours.filter_map(|path| Some((path.file_stem()?.to_str()?.parse().ok()?, path))).collect()
    }

    /// Of the rank that left the log first. The others may only have followed it.
    fn departure(&self) -> Option<String> {
        let written = |path: &Path| path.metadata().and_then(|status| status.modified()).ok();
        let (rank, path) = self.notes("left").into_iter().min_by_key(|(_, path)| written(path))?;
        let (call, count) = two_words(&path)?;
        Some(format!("rank {rank} left the log at {call}, after {count} calls"))
    }

    /// It names a rank that is at work, if there is one, because the others wait for that.
    fn stall(&self) -> Option<String> {
        let still = self.notes("still");
        let finished = self.notes("finished");
        if !(0..self.ranks).all(|rank| still.contains_key(&rank) || finished.contains_key(&rank)) {
            return None;
        }
        let unfinished = still.iter().filter(|(rank, _)| !finished.contains_key(rank));
        let places = unfinished.filter_map(|(rank, path)| Some((rank, two_words(path)?)));
        let (rank, (call, place)) = places.min_by_key(|(_, (_, place))| place == "in")?;
        let doubt = if place == "in" { "" } else { ", or a calls: counter slowed its work over tenfold" };
        Some(format!("rank {rank} stalled {place} {call}{doubt}"))
    }
}

/// `None` while the note is still being written.
fn two_words(note: &Path) -> Option<(String, String)> {
    let text = std::fs::read_to_string(note).ok()?;
    let (first, second) = text.strip_suffix('\n')?.split_once(' ')?;
    Some((first.to_owned(), second.to_owned()))
}

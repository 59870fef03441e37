//! Follows a run of a series by the notes that its ranks leave, and says when it must be ended.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::functions::Functions;
use crate::formats::probe::settings::Candidate;
use crate::formats::probe::{ALONE, Findings};
use crate::store::Location;
use crate::{Error, Result};

/// Ranks that have left a note and still live end themselves when this file is gone.
const PERMIT: &str = "go";
/// A run is looked at often while it is young, and then once in this time.
const MAX_INTERVAL: Duration = Duration::from_secs(1);
const LOOKS_PER_AGE: u32 = 10;
/// Once one rank has asked where the functions lie, it is not kept waiting longer for ranks that may never come.
const PATIENCE_WITH_RANKS: Duration = Duration::from_secs(60);

/// Why a run was ended.
pub(crate) enum Stop {
    /// A counter cannot be counted.
    Refused(Error),
    /// What went wrong in a replay.
    Astray(String),
}

pub(super) struct Watch<'a> {
    pub folder: &'a Path,
    pub marker: &'a Location,
    pub counters: &'a [Candidate],
    pub functions: &'a mut Functions,
    /// How many the run has that this one replays.
    pub replayed_ranks: Option<usize>,
}

/// A [`Watch`] that is under way.
pub(super) struct Watching<'a> {
    watch: Watch<'a>,
    began_at: Instant,
    looked_at: Instant,
    is_answered: bool,
    /// When the first rank asked, and how many there are.
    question: Option<(Instant, usize)>,
    stop: Option<Stop>,
}

/// The files `RANK.ending` by their endings, and then by their ranks.
#[derive(Default)]
struct Notes(BTreeMap<String, BTreeMap<usize, PathBuf>>);

impl<'a> Watch<'a> {
    pub fn start(self) -> Result<Watching<'a>> {
        std::fs::write(self.folder.join(PERMIT), "").map_err(|cause| Error::file(self.folder.display(), cause))?;
        let is_answered = self.functions.knows_all(self.counters);
        if is_answered {
            self.functions.answer(self.counters, self.folder)?;
        }
        let now = Instant::now();
        Ok(Watching { watch: self, began_at: now, looked_at: now, is_answered, question: None, stop: None })
    }
}

impl Watching<'_> {
    pub fn must_end(&mut self) -> bool {
        if self.looked_at.elapsed() > MAX_INTERVAL.min(self.began_at.elapsed() / LOOKS_PER_AGE) {
            self.look();
            self.looked_at = Instant::now();
        }
        self.stop.is_some()
    }

    /// What went wrong, once the command has ended.
    pub fn finish(mut self) -> Option<Stop> {
        // A rank that is still there is on another host.
        let _ = std::fs::remove_file(self.watch.folder.join(PERMIT));
        self.is_answered = true;
        if self.stop.is_none() {
            self.look();
        }
        self.stop
    }

    fn look(&mut self) {
        let notes = Notes::read(self.watch.folder);
        let refusal = self.answer(notes.of("asks").len()).and_then(|()| self.check_counters(&notes)).err();
        let departure = || notes.departure().or_else(|| notes.stall(self.watch.replayed_ranks?));
        self.stop = refusal.map(Stop::Refused).or_else(|| departure().map(Stop::Astray));
    }

    fn answer(&mut self, askers: usize) -> Result<()> {
        if self.is_answered || askers == 0 {
            return Ok(());
        }
        let Watch { folder, marker, counters, functions, .. } = &mut self.watch;
        let (asked_at, ranks) = match self.question {
            Some(known) => known,
            None => *self.question.insert((Instant::now(), Findings::read(marker)?.ranks)),
        };
        if askers < ranks && asked_at.elapsed() < PATIENCE_WITH_RANKS {
            return Ok(());
        }
        self.is_answered = true;
        functions.look_up(counters, &Findings::read(marker)?.loaded, true)?;
        functions.answer(counters, folder)
    }

    fn check_counters(&self, notes: &Notes) -> Result<()> {
        if notes.of("refuses").is_empty() {
            return Ok(());
        }
        Err(Error::Recording(Findings::read(self.watch.marker)?.refusals.join("\n")))
    }
}

impl Notes {
    fn read(folder: &Path) -> Self {
        let mut notes = Self::default();
        for path in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            let parts = path.file_name().and_then(|name| name.to_str()?.split_once('.'));
            let rank_of = |stem: &str| if stem == ALONE { Ok(0) } else { stem.parse() };
            if let Some((Ok(rank), ending)) = parts.map(|(stem, ending)| (rank_of(stem), ending.to_owned())) {
                notes.0.entry(ending).or_default().insert(rank, path);
            }
        }
        notes
    }

    fn of(&self, ending: &str) -> &BTreeMap<usize, PathBuf> {
        static NONE: BTreeMap<usize, PathBuf> = BTreeMap::new();
        self.0.get(ending).unwrap_or(&NONE)
    }

    /// Of the rank that left the log first. The others may only have followed it.
    fn departure(&self) -> Option<String> {
        let written = |path: &Path| path.metadata().and_then(|status| status.modified()).ok();
        let (rank, path) = self.of("left").iter().min_by_key(|(_, path)| written(path))?;
        let (call, count) = place_and_word(path)?;
        Some(format!("rank {rank} diverged from the first run at {call}, after {count} calls"))
    }

    /// It names a rank that is at work, if there is one, because the others wait for that. `probe/replay/watchdog.c` writes these.
    fn stall(&self, ranks: usize) -> Option<String> {
        let still = self.of("still");
        let finished = self.of("finished");
        if !(0..ranks).all(|rank| still.contains_key(&rank) || finished.contains_key(&rank)) {
            return None;
        }
        let unfinished = still.iter().filter(|(rank, _)| !finished.contains_key(rank));
        let places = unfinished.filter_map(|(rank, path)| Some((rank, place_and_word(path)?)));
        let (rank, (call, place)) = places.min_by_key(|(_, (_, place))| place == "in")?;
        Some(format!("rank {rank} stalled {place} {call}"))
    }
}

/// A call or a construct, and one word after it. `None` while the note is still being written.
fn place_and_word(note: &Path) -> Option<(String, String)> {
    let text = std::fs::read_to_string(note).ok()?;
    let (first, second) = text.strip_suffix('\n')?.rsplit_once(' ')?;
    Some((first.to_owned(), second.to_owned()))
}

//! Answers the ranks of a running program: picks its hottest loops, and has children run their variants. See
//! `docs/bottlenecks.md`.

mod catalog;
mod coverage;
mod evidence;
mod lengths;
mod phase;
mod pinning;
mod reference;
mod saturation;
mod summary;
pub(crate) mod tables;
mod trial;
mod verdict;

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use self::catalog::{Catalog, LoopId};
use self::evidence::Evidence;
use self::pinning::Pinned;
use self::reference::OwnTime;
pub(crate) use self::summary::HotLoop;
use self::trial::Trial;
use crate::formats::probe::dialogue::{Answer, Question};
use crate::formats::probe::limit;
use crate::formats::probe::settings::Part;
use crate::formats::probe::sums::Samples;
use crate::recording::{Capture, Job};
use crate::{Error, Result, Warning, WarningKind};

const BURSTS_BEFORE_VISIT: u64 = limit::BURSTS_BEFORE_VISIT as u64;
/// In a shorter burst a child is still cold.
const MIN_BURST_NS: u64 = 50_000;
/// Unless the user chooses, so many loops count, and none with less of the time than this.
const DEFAULT_TOP: usize = 10;
const MIN_SHARE: f64 = 0.001;
/// A loop is tried while it has at least this part of the time of the last among the top, which it may yet overtake.
const NEAR_THE_TOP: f64 = 0.5;
/// A loop can do quite other work after another site. So a site must have this part of what the loop has after any that
/// recurs, and this part of all its time.
const NEAR_THE_MAIN_SITE: f64 = 0.5;
const MIN_PART_OF_LOOP: f64 = 0.1;

pub(crate) struct Study<'a> {
    /// If there are any, only their loops count.
    functions: &'a [String],
    top: usize,
    min_share: f64,
    catalog: Catalog,
    evidence: HashMap<LoopId, Evidence>,
    /// Each rank's latest, by the name of its question.
    visits: HashMap<PathBuf, Visit>,
}

#[derive(Default)]
struct Visit {
    /// The loops that the rank has yet to try before its burst, the next last.
    trials: Vec<(LoopId, Trial)>,
    comes_again: bool,
    own_time: OwnTime,
}

impl<'a> Study<'a> {
    pub fn new(functions: &'a [String], top: Option<usize>) -> Self {
        Self {
            functions,
            top: top.unwrap_or(DEFAULT_TOP),
            min_share: if functions.is_empty() && top.is_none() { MIN_SHARE } else { 0.0 },
            catalog: Catalog::default(),
            evidence: HashMap::new(),
            visits: HashMap::new(),
        }
    }

    /// What the probe is to do.
    pub fn part(&self) -> Part {
        Part::Vary { min_burst_ns: MIN_BURST_NS, min_site_share: self.min_share }
    }

    /// Runs the command while this answers its ranks, and gives its exit status.
    pub fn run(&mut self, capture: &Capture, job: &mut Job, warnings: &mut Vec<Warning>) -> Result<u8> {
        let mut failure = None;
        // A rank that gets no answer goes on by itself, so nothing here ends the program.
        let status = capture.run_beside(job, || failure = self.serve(capture.folder()).err().or(failure.take()))?;
        let unanswered = failure.map(|failure| format!("a rank's question was not answered: {failure}"));
        warnings.extend(WarningKind::Loops.each(unanswered));
        Ok(status)
    }

    /// Answers each question that waits in the folder.
    fn serve(&mut self, folder: &Path) -> Result<()> {
        let questions = files_in(folder, "question")?;
        // A rank writes these before its next question.
        self.take_own_times(folder)?;
        for path in questions {
            let question = Question::parse(&take(&path)?);
            let _pinned = question.processor.and_then(Pinned::to);
            if question.children.is_empty() {
                let visit = self.plan_visit(&question, &path.with_extension("samples"))?;
                self.visits.insert(path.clone(), visit);
            }
            let answer = self.answer(&path, &question).to_bytes();
            let target = path.with_extension("answer");
            let written =
                std::fs::File::options().write(true).open(&target).and_then(|mut file| file.write_all(&answer));
            written.map_err(|cause| Error::file(target.display(), cause))?;
        }
        Ok(())
    }

    fn take_own_times(&self, folder: &Path) -> Result<()> {
        for path in files_in(folder, "own")? {
            if let (Ok(ns), Some(visit)) = (take(&path)?.parse(), self.visits.get(&path.with_extension("question"))) {
                visit.own_time.get_or_init(|| ns);
            }
        }
        Ok(())
    }

    fn plan_visit(&mut self, question: &Question, samples_file: &Path) -> Result<Visit> {
        let samples = &Samples::parse(&read(samples_file)?);
        let tally = self.catalog.tally(samples);
        let ranked = self.ranked(tally.loops.iter().map(|(&id, heat)| (id, heat.ns)), samples.compute_ns());
        let last_top_ns = ranked.get(self.top - 1).map_or(0, |&(_, ns)| ns);
        let recurs = |site: &u64| samples.sites.get(site).is_some_and(|bursts| bursts.count >= BURSTS_BEFORE_VISIT);
        let mut visit = Visit::default();
        for (id, ns) in ranked.into_iter().rev() {
            let heat = &tally.loops[&id];
            let Some(here) = heat.by_site.get(&question.site) else { continue };
            let recurring = heat.by_site.iter().filter(|(site, _)| recurs(site));
            let most_ns = recurring.map(|(_, lengths)| lengths.loop_ns()).max().unwrap_or(0);
            let needed_ns = (NEAR_THE_MAIN_SITE * most_ns as f64).max(MIN_PART_OF_LOOP * ns as f64);
            let is_hot = ns as f64 >= NEAR_THE_TOP * last_top_ns as f64;
            if is_hot && here.loop_ns() as f64 >= needed_ns {
                let known = &self.catalog.loops[id];
                let usual = here.usual();
                let evidence = self.evidence.entry(id).or_default();
                let tried = evidence.sites_tried_by(samples_file);
                let tried_ns: u64 = tried.map(|site| heat.progress(site, samples).loop_ns).sum();
                if tried_ns > 0 && (tried_ns as f64) < NEAR_THE_MAIN_SITE * here.loop_ns() as f64 {
                    *evidence = Evidence::default();
                }
                let place = (samples_file.to_owned(), question.site);
                evidence.follow_phase(&place, heat.progress(question.site, samples));
                evidence.keep_up_with(usual.ns(&question.earlier_ns()), known.best_control());
                let trial = Trial::new(known, place, heat.bias, usual, samples, visit.own_time.clone());
                visit.trials.push((id, trial));
            }
        }
        Ok(visit)
    }

    fn answer(&mut self, path: &Path, question: &Question) -> Answer {
        let visit = self.visits.entry(path.to_owned()).or_default();
        while let Some((id, trial)) = visit.trials.last_mut() {
            let known = &self.catalog.loops[*id];
            let evidence = self.evidence.entry(*id).or_default();
            let errands = trial.advance(known, evidence, question);
            if !errands.is_empty() {
                return Answer::Run(errands);
            }
            visit.comes_again |= trial.wants_next_burst(known, evidence, question.node);
            visit.trials.pop();
        }
        Answer::GoOn { comes_again: visit.comes_again }
    }

    /// Those of the loops that count, with their time, the hottest first.
    fn ranked(&self, loops: impl Iterator<Item = (LoopId, u64)>, compute_ns: u64) -> Vec<(LoopId, u64)> {
        let counts = |&(id, ns): &(LoopId, u64)| {
            let is_chosen = self.functions.iter().any(|name| self.catalog.loops[id].described.source.is_in(name));
            (is_chosen || self.functions.is_empty()) && ns as f64 >= self.min_share * compute_ns as f64
        };
        let mut ranked: Vec<(LoopId, u64)> = loops.filter(counts).collect();
        ranked.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        ranked
    }
}

fn files_in(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().map_err(|cause| Error::file(folder.display(), cause))?;
    let paths = entries.flatten().map(|entry| entry.path());
    Ok(paths.filter(|path| path.extension().is_some_and(|own| own == ending)).collect())
}

fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| Error::file(path.display(), cause))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Reads the file, and deletes it.
fn take(path: &Path) -> Result<String> {
    let text = read(path)?;
    std::fs::remove_file(path).map_err(|cause| Error::file(path.display(), cause))?;
    Ok(text)
}

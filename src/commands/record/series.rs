//! Records a run for each set of counters, and merges them.
//!
//! Each run is committed as soon as it has ended well, and marked with the command's fingerprint. So the same command
//! can go on later from where this one stopped.

use super::schedule::Wish;
use super::store::{self, NewRun};
use super::{RecordOptions, RecordedRun, Recording};
use crate::commands::{MergeOptions, RunInfo, merge};
use crate::formats::probe;
use crate::formats::probe::settings::{Candidate, Part, Settings};
use crate::formats::probe::trial::Trial;
use crate::ingest::source;
use crate::lake::{Lake, Manifest, OUTCOMES, Run};
use crate::recording::{Build, Capture, Input, Job, program};
use crate::runtime::{self, progress};
use crate::{Error, Result, Warning, WarningKind};

/// As a shell gives it for Ctrl-C.
const STATUS_OF_INTERRUPTION: u8 = 130;

struct Series<'a> {
    lake: &'a Lake,
    options: &'a RecordOptions,
    job: Job<'a>,
    /// The command's fingerprint, with which the mark of each of its runs begins.
    key: String,
    /// The same, and then that of the files which the ranks load. The trial finds those.
    mark: String,
    /// As of the last commit.
    manifest: Manifest,
    /// With `--replace`, the command's earlier runs, until the first new one takes their place.
    outdated: Vec<String>,
    /// It ends with the first replay that fails, because the next would fail too.
    is_replaying: bool,
    /// Of the last run.
    status: u8,
    warnings: Vec<Warning>,
}

pub(super) fn run(lake: &Lake, options: &RecordOptions) -> Result<Recording> {
    let wish = Wish::new(options)?;
    let mut series = Series::new(lake, options)?;
    // What would keep the result out of the lake must show before a long run, not after it.
    source::check_name(&series.next_name())?;
    drop(lake.begin()?);
    let runs = series.plan(&wish)?;
    let outcome = series.record_all(&runs).and_then(|()| series.merge());
    let status = if matches!(outcome, Err(Error::Interrupted)) { STATUS_OF_INTERRUPTION } else { series.status };
    Ok(Recording { status, outcome: outcome.map_err(|failure| failure.with_advice(series.advice())) })
}

fn counted(count: usize, thing: &str) -> String {
    if count == 1 { format!("1 {thing}") } else { format!("{count} {thing}s") }
}

fn cannot_go_on(cause: &str) -> Error {
    Error::Refused(format!("{cause}; pass --replace to record all anew, or --run with another name to keep both"))
}

fn listed(counters: &[Candidate]) -> String {
    counters.iter().map(|counter| counter.name.as_str()).collect::<Vec<_>>().join(", ")
}

impl<'a> Series<'a> {
    fn new(lake: &'a Lake, options: &'a RecordOptions) -> Result<Self> {
        let job = options.job(Input::repeatable().map_err(|cause| Error::file("standard input", cause))?);
        let name = options.run.as_deref().unwrap_or_default();
        let manner = format!("{} {} {name}", options.no_replay, job.build == Build::ReplayingClocks);
        let mut series = Self {
            lake,
            options,
            job,
            key: program::fingerprint(&options.command, &manner),
            mark: String::new(),
            manifest: lake.snapshot()?.manifest,
            outdated: Vec::new(),
            is_replaying: !options.no_replay,
            status: 0,
            warnings: Vec::new(),
        };
        if options.replace {
            series.outdated = series.recorded().into_iter().map(|run| run.name).collect();
        }
        Ok(series)
    }

    /// The runs of the series that are in the lake.
    fn recorded(&self) -> Vec<Run> {
        let is_marked = |run: &Run| run.series.as_ref().is_some_and(|mark| mark.starts_with(&self.key));
        let is_own = |run: &&Run| is_marked(run) && !self.outdated.contains(&run.name);
        self.manifest.runs.iter().filter(is_own).cloned().collect()
    }

    fn leader(&self) -> Option<Run> {
        self.recorded().into_iter().find(|run| run.files.0.contains_key(OUTCOMES))
    }

    /// A new first run would go another way than the replays of the old one.
    fn lost_leader(&self) -> Option<String> {
        let replayed = self.recorded().into_iter().find_map(|run| run.replay_of)?;
        self.leader().is_none().then(|| format!("the lake no longer has {replayed}, which the other runs replay"))
    }

    fn next_name(&self) -> String {
        let stem = self.options.run.clone().unwrap_or_else(|| program::name(&self.options.command));
        let is_free = |name: &String| self.outdated.contains(name) || self.manifest.run(name).is_err();
        (1..).map(|number| format!("{stem}-{number}")).find(is_free).unwrap_or_default()
    }

    /// The counters of each run that is still needed.
    fn plan(&mut self, wish: &Wish) -> Result<Vec<Vec<Candidate>>> {
        let recorded = self.recorded();
        if !recorded.is_empty() {
            let runs = counted(recorded.len(), "run");
            progress::say(&format!("The lake has {runs} of this command already. --replace records all anew."));
        }
        if let Some(objection) = wish.objection(&recorded).or_else(|| self.lost_leader()) {
            return Err(cannot_go_on(&objection));
        }
        let Some(counters) = wish.to_try(&recorded) else { return Ok(Vec::new()) };
        let bar = progress::bar("trying which counters fit together", None);
        let Trial { sets, programs } = Capture::try_counters(&mut self.job, self.lake, counters, wish.slots)?;
        drop(bar);
        self.mark = format!("{} {}", self.key, program::contents(&programs));
        if let Some(run) = recorded.iter().find(|run| run.series.as_ref() != Some(&self.mark)) {
            return Err(cannot_go_on(&format!("the program or one of its libraries has changed since {}", run.name)));
        }
        let runs = wish.runs(&sets, &recorded);
        if sets.anchors.is_empty() && self.options.anchor.is_empty() && runs.len() + recorded.len() > 1 {
            let warning = "the runs have no anchor, because instructions cannot be counted or have no slot; name a \
                           counter of work with --anchor, by which the merge can check itself, and add --replace";
            self.warnings.push(WarningKind::Recording.says(warning.to_owned()));
        }
        let kind = if recorded.is_empty() { "run" } else { "more run" };
        progress::say(&format!("The counters take {}.", counted(runs.len(), kind)));
        Ok(runs)
    }

    fn record_all(&mut self, runs: &[Vec<Candidate>]) -> Result<()> {
        for (counters, number) in runs.iter().zip(1..) {
            let name = self.next_name();
            progress::say(&format!("Run {number} of {}, {name}: {}", runs.len(), listed(counters)));
            self.record(&name, counters)?;
        }
        Ok(())
    }

    fn record(&mut self, name: &str, counters: &[Candidate]) -> Result<()> {
        let settings = |part| Settings { counters: counters.to_vec(), part };
        let leader = self.leader();
        if let Some(leader) = leader.as_ref().filter(|_| self.is_replaying) {
            let capture = Capture::new(self.lake, &settings(Part::Follow(leader.name.clone())))?;
            let (status, verdict) = capture.follow(&mut self.job, self.lake, leader)?;
            runtime::check_interrupt()?;
            // A job that was killed from outside can be replayed another time.
            let Some(failure) = verdict else { return self.store(capture, name, status, false) };
            self.give_up_replay(name, &leader.name, &failure);
        }
        let leads = self.is_replaying && leader.is_none();
        let capture = Capture::new(self.lake, &settings(if leads { Part::Lead } else { Part::Free }))?;
        let status = capture.run(&mut self.job)?;
        runtime::check_interrupt()?;
        self.store(capture, name, status, leads)
    }

    fn give_up_replay(&mut self, name: &str, leader: &str, failure: &str) {
        self.is_replaying = false;
        progress::say(&format!("The replay has failed, so {name} starts again without it."));
        let cure = match self.job.build == Build::ReplayingClocks {
            false => "If the program reads a clock, to seed its random numbers or to end a loop, add --replay-clocks",
            true => {
                "Something that --replay-clocks does not cover differs, such as a file, a seed or a race of threads"
            }
        };
        self.warnings.push(WarningKind::Recording.says(format!(
            "{name} could not replay {leader}: {failure}. It and the later runs were recorded without replay, so their \
             bursts may need estimates. {cure}"
        )));
    }

    fn store(&mut self, capture: Capture, name: &str, status: u8, leads: bool) -> Result<()> {
        self.status = status;
        if status != 0 {
            let is_replay = self.is_replaying && !leads;
            let cure = if is_replay { ". If the program fails only in a replay, add --no-replay" } else { "" };
            return Err(Error::Recording(format!("{name} ended with status {status}, so it is not stored{cure}")));
        }
        let mut warnings = Vec::new();
        if !capture.review(&mut warnings)? {
            return Err(Error::Recording(warnings.join("; ")));
        }
        let losses = probe::losses(&capture.marker)?;
        if !losses.is_empty() {
            return Err(Error::Recording(format!("{name} is not stored, because {}", losses.join("; "))));
        }
        let new = NewRun { name, series: Some(&self.mark), leads, replaces: &self.outdated, ..NewRun::default() };
        // The run has finished, so a first Ctrl-C must not cost it.
        let added = runtime::uninterrupted(|| store::add(self.lake, self.options, &capture, &new));
        let (manifest, of_store) = added.map_err(|failure| store::keep(capture, failure))?;
        self.manifest = manifest;
        self.outdated.clear();
        // The series ends in a merge of its own.
        for warning in warnings.into_iter().chain(of_store) {
            if !self.warnings.contains(&warning) && warning.kind != WarningKind::StaleMerge {
                self.warnings.push(warning);
            }
        }
        runtime::check_interrupt()
    }

    /// Whatever else the lake holds is left out.
    fn merge(&self) -> Result<RecordedRun> {
        let recorded = self.recorded();
        let base = self.leader().or(recorded.first().cloned());
        let others = self.manifest.traced_runs().filter(|run| !recorded.contains(run));
        let options = MergeOptions {
            base: base.as_ref().map(|run| run.name.clone()),
            exclude: others.map(|run| run.name.clone()).collect(),
            // They are of one program, however little they share.
            force: true,
            ..MergeOptions::default()
        };
        let merged = merge::run(self.lake, &options)?;
        let manifest = self.lake.snapshot()?.manifest;
        Ok(RecordedRun {
            run: base.map(|run| RunInfo::of(&run, &manifest)),
            warnings: [self.warnings.clone(), merged.warnings.clone()].concat(),
            merged: Some(merged),
            partition_events: 0,
            lake: self.lake.root.to_string(),
        })
    }

    /// What to say after a failure.
    fn advice(&self) -> String {
        let mut lines: Vec<String> = self.warnings.iter().map(|warning| format!("Before that: {warning}")).collect();
        if let count @ 1.. = self.recorded().len() {
            lines.push(format!(
                "The lake keeps {}. The same command goes on from there.",
                counted(count, "finished run")
            ));
        }
        lines.join("\n")
    }
}

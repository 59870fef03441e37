//! Records a run for each set of counters, and merges them.
//!
//! Each run is committed as soon as it has ended well, with the mark of its series and with what it was made from. So
//! `--resume` can go on later from where this command stopped.

mod keep;
mod others;
mod resume;

pub(in crate::commands) use self::others::of_other_experiments;
use self::resume::{check_identity, key};
use super::schedule::{Planned, Progress, Wish};
use super::{RecordOptions, RecordedRun, Recording, top_functions};
use crate::commands::{MergeOptions, RunInfo, merge};
use crate::formats::probe::settings::{Part, Settings};
use crate::ingest::source;
use crate::lake::{Lake, Manifest, OUTCOMES, Run};
use crate::model::counters::always_rises;
use crate::recording::basis::Basis;
use crate::recording::functions::Functions;
use crate::recording::{Capture, Input, Job, Stop, leftovers, program};
use crate::runtime::{self, counted, progress};
use crate::{Error, Result, Warning, WarningKind};

/// As a shell gives it for Ctrl-C.
const STATUS_OF_INTERRUPTION: u8 = 130;
const ENDED: &str = "The command was ended there. If it is a job script, its later steps and its traps did not run.";

struct Series<'a> {
    lake: &'a Lake,
    options: &'a RecordOptions,
    job: Job<'a>,
    wish: Wish,
    progress: Progress,
    functions: Functions,
    /// The command's [`key`], and then what tells this series from its others.
    mark: String,
    /// That of the first run.
    basis: Option<Basis>,
    /// The optional counters that this processor lacks.
    uncountable: Vec<String>,
    /// As of the last commit.
    manifest: Manifest,
    /// With `--replace`, the command's earlier runs, until the first new one takes their place.
    outdated: Vec<String>,
    /// Of the last run that came to its own end.
    status: u8,
    warnings: Vec<Warning>,
}

/// A run that has come to its own end.
struct Ended {
    capture: Capture,
    leads: bool,
    /// It takes the place of a replay, and this is how that failed.
    failed_replay: Option<String>,
}

pub(super) fn run(lake: &Lake, options: &RecordOptions) -> Result<Recording> {
    let mut series = Series::new(lake, options)?;
    // What would keep the result out of the lake must show before a long run, not after it.
    source::check_name(&series.name_in(&series.manifest))?;
    drop(lake.begin()?);
    if options.resume {
        series.resume()?;
    }
    let outcome = series.record_all().and_then(|()| series.merge());
    let status = if matches!(outcome, Err(Error::Interrupted)) { STATUS_OF_INTERRUPTION } else { series.status };
    Ok(Recording { status, outcome: outcome.map_err(|failure| failure.with_advice(series.advice())) })
}

impl<'a> Series<'a> {
    fn new(lake: &'a Lake, options: &'a RecordOptions) -> Result<Self> {
        check_identity(options)?;
        let wish = Wish::new(options)?;
        let manifest = lake.snapshot()?.manifest;
        let key = key(options);
        let is_of_command = |run: &&Run| run.series.as_ref().is_some_and(|mark| mark.starts_with(&key));
        let earlier: Vec<&Run> = manifest.runs.iter().filter(is_of_command).collect();
        let resumed = earlier.last().filter(|_| options.resume).and_then(|run| run.series.clone());
        Ok(Self {
            lake,
            options,
            job: options.job(Input::repeatable().map_err(|cause| Error::file("standard input", cause))?),
            wish,
            progress: Progress { is_replaying: !options.no_replay, ..Progress::default() },
            functions: Functions::default(),
            mark: resumed.unwrap_or_else(|| format!("{key} {}", uuid::Uuid::new_v4().simple())),
            basis: None,
            uncountable: Vec::new(),
            outdated: earlier.iter().filter(|_| options.replace).map(|run| run.name.clone()).collect(),
            manifest,
            status: 0,
            warnings: leftovers::warnings(),
        })
    }

    fn is_own(&self, run: &Run) -> bool {
        run.series.as_ref() == Some(&self.mark)
    }

    /// The runs of the series that are in the lake.
    fn recorded(&self) -> Vec<Run> {
        self.manifest.runs.iter().filter(|run| self.is_own(run)).cloned().collect()
    }

    fn leader(&self) -> Option<Run> {
        self.recorded().into_iter().find(|run| run.files.0.contains_key(OUTCOMES))
    }

    fn name_in(&self, manifest: &Manifest) -> String {
        let stem = self.options.run.clone().unwrap_or_else(|| program::name(&self.options.command));
        let is_free = |name: &String| self.outdated.contains(name) || manifest.run(name).is_err();
        (1..).map(|number| format!("{stem}-{number}")).find(is_free).unwrap_or_default()
    }

    fn record_all(&mut self) -> Result<()> {
        let is_resumed = !self.progress.contents.is_empty();
        let mut planned = self.wish.runs(&self.progress);
        for number in 1.. {
            let Some(next) = planned.first() else { break };
            let name = self.name_in(&self.manifest);
            progress::say(&match self.progress.sets {
                None => format!("Run 1, {name}, also finds which counters fit together."),
                Some(_) => format!("Run {number} of {}, {name}: {}", number - 1 + planned.len(), next.names.join(", ")),
            });
            let ended = self.run_once(next)?;
            self.store(ended, next, &name)?;
            planned = self.wish.runs(&self.progress);
            if number == 1 {
                self.announce(1 + planned.len(), is_resumed);
            }
            let deleted = self.basis.as_ref().and_then(Basis::deleted_input).filter(|_| !planned.is_empty());
            if let Some(input) = deleted {
                return Err(Error::Recording(format!(
                    "the command has deleted its input {input}, which the next run needs; have it work on a copy"
                )));
            }
        }
        Ok(())
    }

    fn announce(&mut self, runs: usize, is_resumed: bool) {
        let kind = if is_resumed { "more run" } else { "run" };
        progress::say(&format!("The counters take {}.", counted(runs, kind)));
        if self.progress.is_hot && !is_resumed {
            progress::say("Counting calls would slow this program, so the first run has only measured its times.");
        }
        let mut countable = self.progress.sets.iter().flatten().flatten();
        let has_anchor = countable.any(|name| always_rises(name));
        if !has_anchor && !self.uncountable.is_empty() {
            let warning = "no hardware counter can be counted here, so `all` has only the kernel's own events";
            self.warnings.push(WarningKind::Recording.says(warning));
        }
        let sets = self.progress.sets.as_ref().map_or(0, Vec::len);
        let is_repeated = self.options.repeats.is_some_and(|repeats| repeats > 1);
        if !has_anchor && self.options.anchor.is_empty() && (sets > 1 || is_resumed || is_repeated) {
            let warning = "the runs have no anchor, because instructions cannot be counted or have no slot; name a \
                           counter of work with --anchor, by which the merge can check itself";
            self.warnings.push(WarningKind::Recording.says(warning));
        }
    }

    /// A replay that fails is made again as a free run, and so are the later ones, because they would fail too.
    fn run_once(&mut self, planned: &Planned) -> Result<Ended> {
        let mut failed_replay = None;
        loop {
            let leader = self.leader().filter(|_| self.progress.is_replaying);
            let part = match &leader {
                Some(leader) => Part::Follow(leader.name.clone()),
                None if self.progress.is_replaying => Part::Lead,
                None => Part::Free,
            };
            let leads = part == Part::Lead;
            let settings = Settings {
                counters: planned.counters.clone(),
                slots: Some(self.wish.slots),
                spares_time: self.basis.is_none(),
                samples: !self.options.no_sampling,
                part,
                ..Settings::default()
            };
            let capture = Capture::new(self.lake, &self.job, settings)?;
            let (status, stop) = capture.count(&mut self.job, &mut self.functions, self.lake, leader.as_ref())?;
            runtime::check_interrupt()?;
            match (stop, leader) {
                (Some(Stop::Refused(refusal)), _) => return Err(refusal.with_advice(ENDED.to_owned())),
                (Some(Stop::Astray(failure)), Some(leader)) => {
                    progress::say(&format!("The replay has failed, so the run starts again without it. {ENDED}"));
                    self.progress.is_replaying = false;
                    failed_replay = Some(format!("could not replay {}: {failure}", leader.name));
                }
                _ => {
                    self.status = status;
                    return Ok(Ended { capture, leads, failed_replay });
                }
            }
        }
    }

    /// Whatever else the lake holds is left out.
    fn merge(&self) -> Result<RecordedRun> {
        let base = self.leader().or(self.recorded().first().cloned());
        // They are of one program, however little they share.
        let options =
            MergeOptions { base: base.as_ref().map(|run| run.name.clone()), force: true, ..MergeOptions::default() };
        let lake = self.lake;
        let (functions, merged) = runtime::side_by_side(
            || base.as_ref().map_or(Ok(None), |base| top_functions(lake, base)),
            || merge::run_without(lake, &options, |run| !self.is_own(run)),
        )?;
        let merged = merged?;
        let manifest = self.lake.snapshot()?.manifest;
        let mut recorded = RecordedRun {
            run: base.as_ref().map(|run| RunInfo::of(run, &manifest)),
            warnings: [self.warnings.clone(), merged.warnings.clone()].concat(),
            merged: Some(merged),
            partition_events: 0,
            functions: None,
            lake: self.lake.root.to_string(),
        };
        recorded.set_functions(functions);
        Ok(recorded)
    }

    /// What to say after a failure.
    fn advice(&self) -> String {
        let mut lines: Vec<String> = self.warnings.iter().map(|warning| format!("Before that: {warning}")).collect();
        if let count @ 1.. = self.recorded().len() {
            lines.push(format!("The lake keeps {}. Add --resume to go on from there.", counted(count, "finished run")));
        }
        lines.join("\n")
    }
}

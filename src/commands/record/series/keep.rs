//! Adds a run of a series to the lake, if it is whole, and learns from it.

use super::{Ended, Series};
use crate::commands::record::replays;
use crate::commands::record::schedule::{self, Planned};
use crate::commands::record::store::{self, NewRun};
use crate::formats::probe::Findings;
use crate::formats::probe::settings::Role;
use crate::lake::{Manifest, Run};
use crate::recording::Build;
use crate::recording::basis::Basis;
use crate::runtime::{self, progress};
use crate::{Error, Result, Warning, WarningKind};

impl Series<'_> {
    pub(super) fn store(&mut self, ended: Ended, planned: &Planned, name: &str) -> Result<()> {
        let mut warnings = Vec::new();
        if !ended.capture.review(self.status, &mut warnings)? {
            return Err(Error::Recording(warnings.join("; ")));
        }
        // The run has finished, so a first Ctrl-C must not cost it.
        let added = runtime::uninterrupted(|| self.add(&ended, planned, name, &mut warnings));
        let findings = added.map_err(|failure| store::keep(ended.capture, failure))?;
        // The series ends in a merge of its own.
        for warning in warnings {
            if !self.warnings.contains(&warning) && warning.kind != WarningKind::StaleMerge {
                self.warnings.push(warning);
            }
        }
        runtime::check_interrupt()?;
        self.functions.look_up(&self.wish.counters(), &findings.loaded, false)
    }

    /// Why a run is not whole, if it is not.
    fn defect(&self, findings: &Findings, planned: &Planned, ended: &Ended) -> Option<String> {
        if self.status != 0 {
            let is_replay = self.progress.is_replaying && !ended.leads;
            let cure = if is_replay { ". If the program fails only in a replay, add --no-replay" } else { "" };
            return Some(format!("ended with status {}, so it is not stored{cure}", self.status));
        }
        let causes = if findings.refusals.is_empty() { &findings.losses } else { &findings.refusals };
        if !causes.is_empty() {
            return Some(format!("is not stored, because {}", causes.join("; ")));
        }
        // Without any progress, the same run would be made for ever.
        let wanted = planned.counters.iter().filter(|counter| counter.role == Role::Wanted);
        let names: Vec<&str> = wanted.map(|counter| counter.name.as_str()).collect();
        let has_none = findings.complete.iter().all(|name| !names.contains(&name.as_str()));
        let is_lacking = self.progress.sets.is_some() && !names.is_empty() && has_none;
        is_lacking.then(|| format!("is not stored, because some ranks could not count {}", names.join(", ")))
    }

    fn add(&mut self, ended: &Ended, planned: &Planned, name: &str, warnings: &mut Vec<Warning>) -> Result<Findings> {
        let capture = &ended.capture;
        let findings = Findings::read(&capture.marker)?;
        if let Some(defect) = self.defect(&findings, planned, ended) {
            return Err(Error::Recording(format!("{name} {defect}")));
        }
        let mut basis = Basis::of(&mut self.job, &findings, capture.began_ns, &self.lake.settings)?;
        basis.uncountable =
            [self.uncountable.clone(), schedule::uncountable(&planned.counters, &findings.sets)].concat();
        basis.is_hot |= self.progress.is_hot;
        let changed_input = self.basis.as_ref().and_then(|first| basis.change_from(first));
        let new = NewRun {
            series: Some((&self.mark, &basis)),
            changed_input: changed_input.as_deref(),
            leads: ended.leads,
            replaces: &self.outdated,
        };
        let name_in = |manifest: &Manifest| Ok(self.name_in(manifest));
        let stored = store::add(self.lake, self.options, capture, &new, name_in, |_| Vec::new())?;
        // The merge says this of all runs at once.
        let unseen = Run::unseen(stored.manifest.run(&stored.name));
        warnings.extend(stored.warnings.into_iter().filter(|warning| !unseen.contains(warning)));
        if stored.name != name {
            progress::say(&format!("Another command has taken the name {name}, so this run is {}.", stored.name));
        }
        if let Some(input) = &changed_input {
            progress::say(&format!("{} did not find {input} as the first run did.", stored.name));
        }
        if let Some(failure) = &ended.failed_replay {
            let replays_clocks = self.job.build == Build::ReplayingClocks;
            let cause = replays::cause_of_failure(&findings, changed_input.as_deref(), replays_clocks);
            warnings.push(WarningKind::Recording.says(format!(
                "{} {failure}. It and the later runs were recorded without replay, so their bursts may need estimates. {cause}",
                stored.name
            )));
        }
        self.manifest = stored.manifest;
        self.outdated.clear();
        self.wish.give_up(&basis.uncountable);
        self.uncountable.clone_from(&basis.uncountable);
        self.progress.contents.push(findings.complete.clone());
        self.progress.sets.get_or_insert_with(|| findings.sets.clone());
        self.progress.is_hot = basis.is_hot;
        self.basis.get_or_insert(basis);
        Ok(findings)
    }
}

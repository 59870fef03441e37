//! Knows a command again, and goes on with its last series.

use super::Series;
use crate::commands::RecordOptions;
use crate::lake::Run;
use crate::model::hash;
use crate::recording::basis::Basis;
use crate::recording::secrets;
use crate::runtime::{counted, progress};
use crate::{Error, Result};

/// The tasks of a job array can have the same words, and are still other commands.
const ARRAY_INDICES: [&str; 5] =
    ["SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "PBS_ARRAYID", "LSB_JOBINDEX", "SGE_TASK_ID"];

/// The same whenever the command is given in this directory.
pub(super) fn key(options: &RecordOptions) -> String {
    let directory = std::env::current_dir().unwrap_or_default();
    let indices = ARRAY_INDICES.map(std::env::var_os);
    let RecordOptions { command, run, no_replay, replay_clocks, .. } = options;
    let words = secrets::command_line(command);
    hash::checksum(hash::text(&format!("{words} {directory:?} {indices:?} {run:?} {no_replay} {replay_clocks}")))
}

/// Secrets are in no key, because a hash gives a weak one away. So commands that differ only in such a word have the same.
pub(super) fn check_identity(options: &RecordOptions) -> Result<()> {
    let needs_identity = (options.resume || options.replace) && options.run.is_none();
    match secrets::first_masked(&options.command).filter(|_| needs_identity) {
        None => Ok(()),
        Some(word) => Err(Error::Usage(format!(
            "a word of the command looks like a secret and is stored as {word}, so the command's earlier runs cannot be \
             told from those of another; name its runs with --run"
        ))),
    }
}

impl Series<'_> {
    /// Takes over what the earlier runs have found, unless they are of another experiment.
    pub(super) fn resume(&mut self) -> Result<()> {
        let recorded = self.recorded();
        let (Some(first), Some(last)) = (recorded.first(), recorded.last()) else {
            progress::say("The lake has no runs of this command, so it starts anew.");
            return Ok(());
        };
        let latest = Basis::load(self.lake, last)?;
        let change = latest.change_since(&mut self.job.input)?.map(|change| format!("{change} since {}", last.name));
        if let Some(cause) =
            change.or_else(|| self.wish.objection(&recorded, latest.is_hot)).or_else(|| self.lost_leader())
        {
            return Err(Error::Refused(format!("{cause}; leave out --resume to record all anew")));
        }
        progress::say(&format!("The lake has {} of this command already.", counted(recorded.len(), "run")));
        let names = |run: &Run| run.counters.iter().filter(|own| own.values > 0).map(|own| own.name.clone()).collect();
        self.progress.contents = recorded.iter().map(names).collect();
        self.progress.is_hot = latest.is_hot;
        self.wish.give_up(&latest.uncountable);
        self.functions.look_up(&self.wish.counters(), &latest.loaded(), false)?;
        self.uncountable = latest.uncountable;
        self.basis = Some(Basis::load(self.lake, first)?);
        Ok(())
    }

    /// A new first run would go another way than the replays of the old one.
    fn lost_leader(&self) -> Option<String> {
        let replayed = self.recorded().into_iter().find_map(|run| run.replay_of)?;
        self.leader().is_none().then(|| format!("the lake no longer has {replayed}, which the other runs replay"))
    }
}

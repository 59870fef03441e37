//! Exports an OTF2 archive.

use super::Job;
use super::walk::next_of;
use crate::analysis::subject::Subject;
use crate::formats::borders::Borders;
use crate::formats::otf2::write::{self, Synthesis};
use crate::formats::otf2::{Archive, Trace};
use crate::lake::Table;
use crate::runtime::parallel_map;
use crate::store::Location;
use crate::{Error, Result};

/// The archive's other files are named after its anchor, and must be as harmless.
fn check_place(job: &Job, target: &Archive) -> Result<()> {
    let folder = target.folder();
    job.check_outputs(&[target.definitions()], job.options.force)?;
    if folder.is_same_file(&job.snapshot.lake.root) {
        return Err(Error::file(folder, "the archive's folder would be the lake's; choose another name"));
    }
    let mut files = folder.files()?;
    let holds_files = !files.is_empty();
    files.retain(|file| matches!(file.extension().as_str(), "evt" | "def"));
    files.push(target.file(0, "evt"));
    job.check_outputs(&files, true)?;
    if holds_files && !job.options.force {
        return Err(Error::file(folder, "the archive's folder holds files; pass --force to overwrite them"));
    }
    Ok(())
}

/// Reads all of an archive, after which its checksum is known.
fn read_whole(job: &Job, source: &Location) -> Result<Trace> {
    let trace = Trace::open(source)?;
    let threads: Vec<usize> = (0..trace.definitions.threads.len()).collect();
    parallel_map(job.snapshot.lake.settings.thread_count(), &threads, |&thread| trace.replay(thread, &mut |_| {}))?;
    Ok(trace)
}

/// The run's own archive, unless it is no longer whole, or a copy of it would be no valid one.
fn copyable(job: &mut Job, source: &Location) -> Result<Option<Trace>> {
    let trace = match read_whole(job, source) {
        Err(damage @ Error::File { .. }) if job.options.source.is_none() => {
            job.warn_of_tables(&format!("{source} can no longer be read ({damage})"));
            return Ok(None);
        }
        other => other?,
    };
    if trace.checksum() != job.subject.run.checksum {
        return Err(job.changed(source));
    }
    if !trace.can_be_copied() {
        job.warn_of_tables(&format!("{source} breaks OTF2's rules on definitions"));
        return Ok(None);
    }
    Ok(Some(trace))
}

pub(super) fn write(job: &mut Job) -> Result<()> {
    let target = Archive(job.output.clone());
    check_place(job, &target)?;
    let trace = job.source("otf2")?.map(|source| copyable(job, &source)).transpose()?.flatten();
    // The anchor goes first and comes last, so old and new files never pass for one archive.
    job.output.delete()?;
    if let Some(trace) = trace {
        match copy(&job.subject, &trace, &target) {
            Err(Error::FormatLimit(cause)) => job.warn_of_tables(&format!("the archive cannot be copied ({cause})")),
            outcome => return outcome,
        }
    }
    build_from_tables(&job.subject, &target)
}

fn build_from_tables(subject: &Subject, target: &Archive) -> Result<()> {
    let definitions = subject.definitions()?;
    let mut synthesis = Synthesis::new(&definitions, target, Borders::new(subject.regions()?));
    subject.walk(&definitions.threads, |step| synthesis.step(&step))?;
    synthesis.finish()
}

fn copy(subject: &Subject, trace: &Trace, target: &Archive) -> Result<()> {
    let definitions = subject.definitions()?;
    let has_gaps = |place: usize| {
        subject
            .run
            .counter(&subject.counters[place].column)
            .is_none_or(|own| own.values < subject.run.rows(Table::Bursts))
    };
    let added = subject
        .is_merged
        .then(|| definitions.counters.iter().enumerate().filter(|(place, _)| has_gaps(*place)).collect());
    let mut bursts = subject.bursts(true);
    write::copy(trace, target, added, |thread| Ok(next_of(&mut bursts, thread, |_, _| true)?.map(|(_, burst)| burst)))
}

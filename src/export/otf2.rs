//! Exports an OTF2 archive.

use super::Job;
use super::walk::next_of;
use crate::formats::otf2::write::{self, Synthesis};
use crate::formats::otf2::{Archive, Trace};
use crate::lake::Table;
use crate::{Error, Result, formats};

pub(super) fn write(job: &mut Job) -> Result<()> {
    let target = Archive(job.output.clone());
    job.check_output(&target.definitions())?;
    if !job.options.force && !target.folder().files()?.is_empty() {
        return Err(Error::file(target.folder(), "the archive's folder holds files; pass --force to overwrite them"));
    }
    let mut trace = None;
    if let Some(source) = job.source("otf2")? {
        let checksum = formats::Trace::Otf2(Box::new(Trace::open(&source)?))
            .read_checksum(job.snapshot.lake.settings.thread_count())?;
        if checksum != job.subject.run.checksum {
            return Err(job.changed(&source));
        }
        let opened = Trace::open(&source)?;
        if !opened.can_be_copied() {
            job.warn_of_tables(&format!("{source} breaks OTF2's rules on definitions"));
        }
        trace = Some(opened).filter(Trace::can_be_copied);
    }
    // The anchor goes first and comes last, so old and new files never pass for one archive.
    job.output.delete()?;
    let (subject, definitions) = (&job.subject, job.subject.definitions()?);
    let Some(trace) = trace else {
        let mut synthesis = Synthesis::new(&definitions, &target);
        subject.walk(&definitions.threads, |step| synthesis.step(&step))?;
        return synthesis.finish();
    };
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
    write::copy(&trace, &target, added, |thread| Ok(next_of(&mut bursts, thread, |_, _| true)?.map(|(_, burst)| burst)))
}

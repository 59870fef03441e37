//! Exports a `.prv` with its `.pcf` and `.row`.

use std::io::Write;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::Job;
use crate::analysis::subject::Subject;
use crate::columnar::BatchExt;
use crate::formats::borders::Borders;
use crate::formats::paraver::write::{self, Labels, Lines, OwnCounter, SideFiles, Synthesis};
use crate::ingest::source;
use crate::lake::{RunCounter, Table};
use crate::model::timeline::Values;
use crate::model::{ThreadId, ThreadKind};
use crate::runtime::{lock, parallel_map};
use crate::store::Location;
use crate::{Result, WarningKind};

/// A `.prv` is large, so speed counts for more than size.
const GZIP_LEVEL: u32 = 2;
/// One burst in this many is sampled. It is a prime, so that the sample does not keep step with a loop.
const SAMPLE_EVERY: usize = 1021;
/// Several samples to a stretch even out the stretches' sizes.
const SAMPLES_PER_STRETCH: usize = 16;
/// What a worker can need for one piece of the bursts and its lines.
const PIECE_BYTES: u64 = 64 << 20;

pub(super) fn write(job: &mut Job) -> Result<()> {
    let side_files = ["pcf", "row"].map(|extension| job.output.beside(extension));
    job.check_outputs(&side_files, job.options.force)?;
    let [pcf_file, row_file] = side_files;
    if let Some(float) = job.subject.counters.iter().find(|counter| counter.is_float) {
        job.warnings.push(
            WarningKind::Export
                .says(format!("Paraver holds only integers, so {} and any other float is rounded", float.column)),
        );
    }
    let mut upload = job.output.upload();
    let SideFiles { pcf, row } = if job.output.name().to_lowercase().ends_with(".gz") {
        let mut encoder = flate2::write::GzEncoder::new(&mut upload, flate2::Compression::new(GZIP_LEVEL));
        let side_files = write_prv(job, &mut encoder)?;
        encoder.finish()?;
        side_files
    } else {
        write_prv(job, &mut upload)?
    };
    pcf_file.write(pcf)?;
    row_file.write(row)?;
    upload.finish()
}

fn write_prv(job: &mut Job, out: &mut impl Write) -> Result<SideFiles> {
    let definitions = job.subject.definitions()?;
    let lines = Lines::new(sample_of_times(&job.subject)?);
    let Some(trace) = job.source("paraver")? else {
        let mut synthesis = Synthesis::new(&definitions, lines, Borders::new(job.subject.regions()?));
        job.subject.walk(&definitions.threads, |step| synthesis.step(&step))?;
        return synthesis.finish(out);
    };
    let pcf = copy_with_additions(job, &trace, lines, out)?;
    let row = match source::side_file(&trace, "row")? {
        Some((_, row)) => write::clean_text(&row),
        // The readers of metrics are not threads of the trace's first application.
        None => write::row_file(definitions.threads.iter().filter(|thread| thread.kind != ThreadKind::Other), &[]),
    };
    Ok(SideFiles { pcf, row })
}

/// Times that cut the run into stretches of about equal numbers of bursts.
fn sample_of_times(subject: &Subject) -> Result<Vec<i64>> {
    let bursts = subject.run.table(Table::Bursts);
    let mut times = Vec::new();
    for rows in subject.pieces() {
        let end_ns = subject.lake.read_rows(&bursts, &[rows], &["end_ns"])?.integers("end_ns")?;
        times.extend(end_ns.values().iter().step_by(SAMPLE_EVERY));
    }
    times.sort_unstable();
    Ok(times.into_iter().step_by(SAMPLES_PER_STRETCH).collect())
}

/// Gives the content of the `.pcf`.
fn copy_with_additions(job: &Job, trace: &Location, lines: Lines, out: &mut impl Write) -> Result<Vec<u8>> {
    let subject = &job.subject;
    let input = source::paraver_input(trace)?;
    let own_counter = |counter: &RunCounter| {
        let own = subject.run.counter(&counter.column)?;
        Some(OwnCounter { event_type: own.paraver_type?, is_whole: own.values == subject.run.rows(Table::Bursts) })
    };
    let own_counters: Vec<Option<OwnCounter>> = subject.counters.iter().map(own_counter).collect();
    let counters: Vec<_> = subject.counters.iter().map(RunCounter::definition).collect();
    let labels = Labels::new(input.pcf.as_ref().map(|(_, pcf)| pcf.as_ref()), &counters, &own_counters);
    let lines = Mutex::new(lines);
    let pieces = if subject.is_merged { subject.pieces() } else { Vec::new() };
    let workers = subject.lake.settings.workers(PIECE_BYTES);
    parallel_map(workers, &pieces, |rows| add_lines(subject, rows, &labels, &lines))?;
    let lines = lines.into_inner().unwrap_or_else(PoisonError::into_inner);
    let zeros = if subject.is_merged { labels.zeros() } else { Vec::new() };
    if write::copy(input, &lines, &zeros, subject.run.is_truncated, out)? != subject.run.checksum {
        return Err(job.changed(trace));
    }
    Ok(labels.pcf(subject.is_merged))
}

/// Adds a line for each of these bursts, with the values that the merge gave it.
fn add_lines(subject: &Subject, rows: &Range<u64>, labels: &Labels, lines: &Mutex<Lines>) -> Result<()> {
    let batch = subject.read(rows, &["rank", "thread", "end_ns"])?;
    let rank = batch.integers("rank")?;
    let thread = batch.integers("thread")?;
    let end_ns = batch.integers("end_ns")?;
    let fill_values = subject.values(rows, &batch, true)?;

    // The text is made before the lock is taken, so that the workers hardly wait for each other.
    let mut values = Values { counters: Vec::new(), origin: 0, confidence: 0.0 };
    let mut text = Vec::new();
    let mut offsets = vec![0];
    for row in 0..batch.num_rows() {
        fill_values(row, &mut values);
        labels.totals(&values, &mut text);
        offsets.push(text.len());
    }

    let mut lines = lock(lines);
    for row in 0..batch.num_rows() {
        let id = ThreadId { rank: rank.value(row) as i32, thread: thread.value(row) as i32 };
        // Bursts of one thread that end at one instant must keep their order.
        let order = rows.start + row as u64;
        lines.add(end_ns.value(row), order, Some(id), &text[offsets[row]..offsets[row + 1]])?;
    }
    Ok(())
}

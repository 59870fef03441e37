//! Exports a `.prv` with its `.pcf` and `.row`.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use super::Job;
use super::walk::numbers;
use crate::Result;
use crate::columnar::BatchExt;
use crate::formats::paraver::write::{self, Labels, Lines, Synthesis};
use crate::ingest::source;
use crate::lake::{RunCounter, Table};
use crate::model::ThreadId;
use crate::model::timeline::Values;
use crate::runtime::{lock, parallel_map};
use crate::store::Location;

pub(super) fn write(job: &mut Job) -> Result<()> {
    let side_files = ["pcf", "row"].map(|extension| job.output.beside(extension));
    job.check_outputs(&side_files, job.options.force)?;
    let [pcf_file, row_file] = side_files;
    if let Some(float) = job.subject.counters.iter().find(|counter| counter.is_float) {
        job.warnings.push(format!("Paraver holds only integers, so {} and any other float is rounded", float.column));
    }
    let mut upload = job.output.upload();
    let [pcf, row] = if job.output.name().to_lowercase().ends_with(".gz") {
        let mut encoder = flate2::write::GzEncoder::new(&mut upload, flate2::Compression::new(2));
        let side_files = records(job, &mut encoder)?;
        encoder.finish()?;
        side_files
    } else {
        records(job, &mut upload)?
    };
    pcf_file.write(pcf).and_then(|()| row_file.write(row)).and_then(|()| upload.finish())
}

/// Writes the `.prv`, and gives the content of the other two files.
fn records(job: &mut Job, out: &mut impl Write) -> Result<[Vec<u8>; 2]> {
    let (definitions, lines) = (job.subject.definitions()?, Lines::new(sample_of_times(job)?));
    let Some(trace) = job.source("paraver")? else {
        let mut synthesis = Synthesis::new(&definitions, lines);
        job.subject.walk(&definitions.threads, |step| synthesis.step(&step))?;
        return Ok([synthesis.finish(out)?, write::row_file(&definitions)]);
    };
    let pcf = copy_with_additions(job, &trace, lines, out)?;
    Ok([
        pcf,
        source::side_file(&trace, "row")?
            .map_or_else(|| write::row_file(&definitions), |(_, row)| write::clean_text(&row)),
    ])
}

/// Times that cut the run into stretches of about equal numbers of bursts.
fn sample_of_times(job: &Job) -> Result<Vec<i64>> {
    let mut times = Vec::new();
    for rows in job.subject.pieces() {
        let ends = job
            .subject
            .lake
            .read_rows(&job.subject.run.table(Table::Bursts), &[rows], &["end_ns"])?
            .integers("end_ns")?;
        times.extend(ends.values().iter().step_by(1021));
    }
    times.sort_unstable();
    Ok(times.into_iter().step_by(16).collect())
}

fn copy_with_additions(job: &Job, trace: &Location, lines: Lines, out: &mut impl Write) -> Result<Vec<u8>> {
    let (subject, input) = (&job.subject, source::paraver_input(trace)?);
    let own: Vec<Option<u64>> =
        subject.counters.iter().map(|counter| subject.run.counter(&counter.column)?.paraver_type).collect();
    let labels = Labels::new(
        input.pcf.as_ref().map(|(_, pcf)| pcf.as_ref()),
        &subject.counters.iter().map(RunCounter::definition).collect::<Vec<_>>(),
        &own,
    );
    let (lines, pieces) = (Mutex::new(lines), if subject.is_merged { subject.pieces() } else { Vec::new() });
    // A piece's lines wait apart and are added in one go. Bursts of one thread that end at one instant must keep
    // their order, so each line carries its row.
    parallel_map(subject.lake.settings.workers(64 << 20), &pieces, |rows| {
        let batch = subject.read(rows, &["rank", "thread", "end_ns"])?;
        let ([rank, thread, end], fill) =
            (numbers(&batch, ["rank", "thread", "end_ns"])?, subject.values(rows, &batch, true)?);
        let (mut values, mut text, mut ends) =
            (Values { counters: Vec::new(), origin: 0, confidence: 0.0 }, Vec::new(), vec![0]);
        for row in 0..batch.num_rows() {
            fill(row, &mut values);
            labels.totals(&values, &mut text);
            ends.push(text.len());
        }
        let mut lines = lock(&lines);
        ends.windows(2).enumerate().try_for_each(|(row, span)| {
            let id = ThreadId { rank: rank.value(row) as i32, thread: thread.value(row) as i32 };
            lines.add(end.value(row), rows.start + row as u64, Some(id), &text[span[0]..span[1]])
        })
    })?;
    let lines = lines.into_inner().unwrap_or_else(PoisonError::into_inner);
    if write::copy(input, &lines, subject.run.is_truncated, out)? != subject.run.checksum {
        return Err(job.changed(trace));
    }
    Ok(labels.pcf(subject.is_merged))
}

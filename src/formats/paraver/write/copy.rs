//! Copies a trace, with a line added where each burst ends.
//!
//! Paraver gives each Running state the value of a counter's next event. So where a Running state ends and no burst
//! does, as before a flush, zeros go in between. Otherwise the burst's totals would count once for each of its states.

use std::io::Write;

use super::super::blocks::Blocks;
use super::super::header::Header;
use super::super::scan::{self, Opening};
use super::super::types::{APPLICATION, RUNNING, record};
use super::super::{BLOCK_BYTES, Input, MAX_NS, checksum};
use super::lines::InOrder;
use super::{Lines, push_fields, push_kind};
use crate::Result;

/// Many additions can fall between two records, so they are written out at this size.
const MAX_PENDING_BYTES: usize = 4 * BLOCK_BYTES;

/// Copies every record, with `additions` among them in the order of time. Returns the trace's checksum.
pub(crate) fn copy(
    input: Input,
    additions: &Lines,
    zeros: &[u8],
    is_truncated: bool,
    out: &mut impl Write,
) -> Result<String> {
    let mut blocks = Blocks::new(&input.prv_name, input.prv, BLOCK_BYTES)?;
    let Opening { header, first_lines, .. } = scan::read_header(&input.prv_name, &mut blocks)?;
    let mut copier = Copier {
        threads: vec![Thread::default(); header.thread_count()],
        additions: additions.in_order(),
        zeros,
        resumptions: Vec::new(),
        text: format!("{}\n", header.line).into_bytes(),
        comments: Some(Vec::new()),
        header: &header,
    };
    copier.block(&first_lines, out)?;
    let mut buffer = Vec::new();
    while let block @ [_, ..] = blocks.next(&mut buffer)? {
        copier.block(block, out)?;
    }
    if !is_truncated {
        copier.block(&[blocks.rest.as_slice(), b"\n"].concat(), out)?;
    }
    copier.advance(i64::MAX, out)?;
    out.write_all(&copier.text)?;
    Ok(checksum(&blocks, input.pcf.as_ref()))
}

#[derive(Clone, Copy, Default)]
struct Thread {
    /// Its last. Paraver drops a record whose CPU is not on the task's node.
    cpu: u64,
    /// Where its last Running state ends.
    pause_ns: Option<i64>,
    /// The time of the last line that was added for it.
    added_ns: Option<i64>,
}

/// The start of a Running state that is not a thread's first.
struct Resumption {
    task: u64,
    thread: u64,
    /// Where the one before it ended.
    pause_ns: i64,
    time_ns: i64,
}

struct Copier<'a> {
    header: &'a Header,
    additions: InOrder<'a>,
    /// The events that give every added counter a 0.
    zeros: &'a [u8],
    threads: Vec<Thread>,
    /// Those of the current instant. Only when it is over is it known whether a burst ended there.
    resumptions: Vec<Resumption>,
    text: Vec<u8>,
    /// Held back until the first record, because Paraver refuses a comment before the communicators.
    comments: Option<Vec<u8>>,
}

impl Copier<'_> {
    fn block(&mut self, block: &[u8], out: &mut impl Write) -> Result<()> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', block) {
            let line = block[start..end].trim_ascii();
            start = end + 1;
            match (line.first(), &mut self.comments) {
                (None, _) => continue,
                (Some(b'#'), Some(comments)) => {
                    comments.extend(line.iter().chain(b"\n"));
                    continue;
                }
                (Some(kind @ b'1'..=b'4'), comments) => {
                    if let Some(comments) = comments.take() {
                        self.text.extend_from_slice(&comments);
                    }
                    let is_state_or_event = *kind <= b'2';
                    if is_state_or_event {
                        self.record(line, out)?;
                    }
                }
                _ => {}
            }
            self.text.extend_from_slice(line);
            self.text.push(b'\n');
        }
        out.write_all(&self.text)?;
        self.text.clear();
        Ok(())
    }

    #[inline]
    fn record(&mut self, line: &[u8], out: &mut impl Write) -> Result<()> {
        let ([kind, cpu, application, task, thread, time], rest) = first_fields(line);
        let time_ns = self.time_ns(time);
        self.advance(time_ns, out)?;
        let Some(index) = self.header.index(task, thread).filter(|_| application == APPLICATION) else { return Ok(()) };
        self.threads[index].cpu = cpu;
        if kind == record::STATE
            && !self.zeros.is_empty()
            && let ([end, RUNNING], _) = first_fields(rest)
            && end > time
        {
            let end_ns = self.time_ns(end);
            if let Some(pause_ns) = self.threads[index].pause_ns.replace(end_ns) {
                self.resumptions.push(Resumption { task, thread, pause_ns, time_ns });
            }
        }
        Ok(())
    }

    #[inline]
    fn time_ns(&self, time: u64) -> i64 {
        time.saturating_mul(self.header.unit_ns).min(MAX_NS) as i64
    }

    /// Writes all that comes before a time.
    #[inline]
    fn advance(&mut self, to_ns: i64, out: &mut impl Write) -> Result<()> {
        if let Some(last_ns) = self.resumptions.last().map(|last| last.time_ns).filter(|&last_ns| last_ns < to_ns) {
            self.add_before(last_ns + 1, out)?;
            self.add_zeros();
        }
        self.add_before(to_ns, out)
    }

    fn add_zeros(&mut self) {
        for Resumption { task, thread, pause_ns, time_ns } in self.resumptions.drain(..) {
            let Some(own) = self.header.index(task, thread).map(|index| self.threads[index]) else { continue };
            if own.added_ns < Some(pause_ns.min(time_ns)) {
                let time = time_ns / self.header.unit_ns as i64;
                push_event(&mut self.text, [own.cpu, task, thread], time, self.zeros);
            }
        }
    }

    #[inline]
    fn add_before(&mut self, before_ns: i64, out: &mut impl Write) -> Result<()> {
        while let Some(line) = self.additions.next_before(before_ns)? {
            let (task, thread) = line.thread.map_or((0, 0), |id| (id.rank as u64 + 1, id.thread as u64 + 1));
            let Some(index) = self.header.index(task, thread) else { continue };
            let own = &mut self.threads[index];
            own.added_ns = Some(line.time_ns);
            push_event(&mut self.text, [own.cpu, task, thread], line.time_ns / self.header.unit_ns as i64, line.text);
            if self.text.len() > MAX_PENDING_BYTES {
                out.write_all(&std::mem::take(&mut self.text))?;
            }
        }
        Ok(())
    }
}

#[inline]
fn push_event(text: &mut Vec<u8>, [cpu, task, thread]: [u64; 3], time: i64, events: &[u8]) {
    push_kind(text, record::EVENT);
    push_fields(text, [cpu as i64, APPLICATION as i64, task as i64, thread as i64, time]);
    text.extend_from_slice(events);
    text.push(b'\n');
}

/// The numbers that a record begins with, and the rest. The reader has checked the line, so this does not.
#[inline]
fn first_fields<const N: usize>(line: &[u8]) -> ([u64; N], &[u8]) {
    let mut fields = [0u64; N];
    let mut field = 0;
    for (at, &byte) in line.iter().enumerate() {
        match byte {
            b'0'..=b'9' => fields[field] = fields[field].wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
            b':' if field == N - 1 => return (fields, &line[at + 1..]),
            b':' => field += 1,
            _ => {}
        }
    }
    (fields, &[])
}

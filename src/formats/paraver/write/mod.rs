//! Writes Paraver traces: a copy of one with counters added, or a new one from a timeline.

mod labels;
mod lines;
mod synthesis;
mod values;

use std::io::Write;

pub(crate) use labels::Labels;
pub(crate) use lines::Lines;
pub(crate) use synthesis::Synthesis;

use super::blocks::Blocks;
use super::header::Header;
use super::scan::{self, Opening};
use super::types::{APPLICATION, record};
use super::{BLOCK_BYTES, BYTE_ORDER_MARK, Input};
use crate::Result;
use crate::model::Definitions;

/// Many additions can fall between two records, so they are written out at this size.
const MAX_PENDING_BYTES: usize = 4 * BLOCK_BYTES;

/// Text with line feeds alone and no byte-order mark. Paraver loses the labels of a `.pcf` with other line ends.
pub(crate) fn clean_text(text: &[u8]) -> Vec<u8> {
    let lines = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).split(|&byte| byte == b'\n');
    let lines: Vec<&[u8]> = lines.flat_map(|line| line.trim_ascii_end().split(|&byte| byte == b'\r')).collect();
    lines.join(&b'\n')
}

pub(crate) fn row_file(definitions: &Definitions) -> Vec<u8> {
    let names: String =
        definitions.threads.iter().map(|id| format!("THREAD 1.{}.{}\n", id.rank + 1, id.thread + 1)).collect();
    format!("LEVEL THREAD SIZE {}\n{names}", definitions.threads.len()).into_bytes()
}

/// Copies every record of a trace, with `additions` among them in the order of time. Returns the trace's checksum.
pub(crate) fn copy(input: Input, additions: &Lines, is_truncated: bool, out: &mut impl Write) -> Result<String> {
    let mut blocks = Blocks::new(&input.prv_name, input.prv, BLOCK_BYTES)?;
    let Opening { header, first_lines, .. } = scan::read_header(&input.prv_name, &mut blocks)?;
    let mut copier = Copier {
        cpus: vec![0; header.thread_count()],
        additions: additions.in_order(),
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
    copier.add_before(i64::MAX, out)?;
    out.write_all(&copier.text)?;
    Ok(super::checksum(&blocks, input.pcf.as_ref()))
}

struct Copier<'a> {
    header: &'a Header,
    additions: lines::InOrder<'a>,
    /// Each thread's last CPU. Paraver drops a record whose CPU is not on the task's node.
    cpus: Vec<u64>,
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
        let [_kind, cpu, application, task, thread, time] = first_fields(line);
        self.add_before(time.saturating_mul(self.header.unit_ns).min(super::MAX_NS) as i64, out)?;
        if application == APPLICATION
            && let Some(index) = self.header.index(task, thread)
        {
            self.cpus[index] = cpu;
        }
        Ok(())
    }

    #[inline]
    fn add_before(&mut self, before_ns: i64, out: &mut impl Write) -> Result<()> {
        while let Some(line) = self.additions.next_before(before_ns)? {
            let (task, thread) = line.thread.map_or((0, 0), |id| (id.rank as u64 + 1, id.thread as u64 + 1));
            let cpu = self.header.index(task, thread).map_or(0, |index| self.cpus[index]);
            let time = line.time_ns / self.header.unit_ns as i64;
            push_kind(&mut self.text, record::EVENT);
            push_fields(&mut self.text, [cpu as i64, APPLICATION as i64, task as i64, thread as i64, time]);
            self.text.extend_from_slice(line.text);
            self.text.push(b'\n');
            if self.text.len() > MAX_PENDING_BYTES {
                out.write_all(&std::mem::take(&mut self.text))?;
            }
        }
        Ok(())
    }
}

/// The numbers that a record begins with. The reader has checked the line, so this does not.
#[inline]
fn first_fields<const N: usize>(line: &[u8]) -> [u64; N] {
    let mut fields = [0u64; N];
    let mut field = 0;
    for &byte in line {
        match byte {
            b'0'..=b'9' => fields[field] = fields[field].wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
            b':' if field == N - 1 => break,
            b':' => field += 1,
            _ => {}
        }
    }
    fields
}

/// Begins a record.
#[inline]
fn push_kind(text: &mut Vec<u8>, kind: u64) {
    text.push(b'0' + kind as u8);
}

/// Appends `:a:b:c`.
#[inline]
fn push_fields<const N: usize>(text: &mut Vec<u8>, fields: [i64; N]) {
    for field in fields {
        text.push(b':');
        text.extend_from_slice(itoa::Buffer::new().format(field).as_bytes());
    }
}

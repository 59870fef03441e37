//! The first pass over a trace: all workers parse blocks, and add them to the threads' bins in the file's order.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};

use super::blocks::Blocks;
use super::events::{Catalogue, Events};
use super::header::Header;
use super::lines::{Facts, Parser};
use super::pcf::Pcf;
use super::splitter::Splitter;
use super::{items, types};
use crate::runtime::spill::Bins;
use crate::runtime::{self, lock};
use crate::{Error, Result};

const MAX_WAITING_BLOCKS: usize = 32;
const MAX_WAITING_THREAD_PARTS: usize = 1 << 17;

/// How to carry out the pass. Only `allow_truncated` can change its result.
#[derive(Clone, Copy)]
pub(crate) struct ScanOptions {
    pub workers: usize,
    pub block_bytes: usize,
    pub budget_bytes: usize,
    pub allow_truncated: bool,
}

/// All that the pass collects.
pub(super) struct Scan {
    /// Bin `2 * thread` holds a thread's items, and the next its message ends.
    pub bins: Bins,
    pub unsorted: Vec<bool>,
    pub communicators: BTreeMap<i64, Vec<i32>>,
    pub catalogue: Catalogue,
    pub facts: Facts,
    pub warnings: Vec<String>,
    last_ns: Vec<u64>,
    lines: u64,
}

/// Blocks that are parsed and wait for their turn, so that no worker waits for a slower one.
struct Queue<'a> {
    parsed: BTreeMap<u64, (Parser<'a>, Result<Result<(), String>>)>,
    idle: Vec<Parser<'a>>,
    /// How many more parsers may be made. This bounds the memory.
    allowance: usize,
    next_block: u64,
    failure: Option<Error>,
}

/// Reads up to the header, and gives it with the lines after it and the number of lines before those.
pub(super) fn read_header(name: &str, blocks: &mut Blocks) -> Result<(Header, Vec<u8>, u64)> {
    let (mut buffer, mut lines) = (Vec::new(), 0);
    loop {
        let block = blocks.next(&mut buffer)?;
        let is_last = block.is_empty();
        let mut rest = if is_last { blocks.rest.as_slice() } else { block };
        if lines == 0 {
            rest = rest.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(rest);
        }
        while !rest.is_empty() {
            let (line, after) = rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1));
            (rest, lines) = (after, lines + 1);
            if !line.trim_ascii().is_empty() {
                let header = Header::parse(line).map_err(|cause| Error::file(name, cause))?;
                let rest = rest.to_vec();
                blocks.rest.drain(..if is_last { blocks.rest.len() } else { 0 });
                return Ok((header, rest, lines));
            }
        }
        if is_last {
            let cause =
                if blocks.gzip_was_cut { "the gzip stream ends before the header" } else { "the file is empty" };
            return Err(Error::file(name, cause));
        }
    }
}

pub(super) fn scan(name: &str, blocks: &mut Blocks, pcf: &Pcf, options: ScanOptions) -> Result<(Header, Scan)> {
    let (header, first_lines, lines) = read_header(name, blocks)?;
    let threads = header.thread_count();
    let mut scan = Scan {
        bins: Bins::new(2 * threads, options.budget_bytes),
        unsorted: vec![false; threads],
        communicators: BTreeMap::new(),
        catalogue: Catalogue::default(),
        facts: Facts::default(),
        warnings: Vec::new(),
        last_ns: vec![0; threads],
        lines,
    };
    let catalogue = Mutex::default();
    let new_parser = || Parser::new(&header, Events::new(pcf, &catalogue));
    let mut parser = new_parser();
    let parsed = parser.block(&mut Splitter::new(), &first_lines);
    let added = scan.add(name, &mut parser, parsed);
    let mut scan = match added.and_then(|()| in_parallel(name, blocks, scan, options.workers, new_parser)) {
        Ok(scan) => scan,
        // A damaged gzip stream gives garbage first and fails its checksum last. The damage is the cause to report.
        Err(malformed) if blocks.is_gzip => return Err(blocks.drain().err().unwrap_or(malformed)),
        Err(other) => return Err(other),
    };
    scan.last_line(name, blocks, header.end_ns, new_parser(), options.allow_truncated)?;
    scan.catalogue = std::mem::take(&mut lock(&catalogue));
    Ok((header, scan))
}

fn in_parallel<'a>(
    name: &str,
    blocks: &mut Blocks,
    scan: Scan,
    workers: usize,
    new_parser: impl Fn() -> Parser<'a> + Sync,
) -> Result<Scan> {
    let (input, scan) = (Mutex::new((blocks, 0)), Mutex::new(scan));
    let allowance = workers + (MAX_WAITING_THREAD_PARTS / lock(&scan).unsorted.len()).min(MAX_WAITING_BLOCKS);
    let queue =
        Mutex::new(Queue { parsed: BTreeMap::new(), idle: Vec::new(), allowance, next_block: 0, failure: None });
    let queue_moved = Condvar::new();
    runtime::on_threads(workers, || {
        let (mut splitter, mut buffer) = (Splitter::new(), Vec::new());
        loop {
            let is_stuck = |queue: &mut Queue| queue.idle.is_empty() && queue.allowance == 0 && queue.failure.is_none();
            let mut waiting = queue_moved.wait_while(lock(&queue), is_stuck).unwrap_or_else(PoisonError::into_inner);
            if waiting.failure.is_some() {
                return;
            }
            let idle = waiting.idle.pop();
            waiting.allowance -= usize::from(idle.is_none());
            drop(waiting);
            let mut parser = idle.unwrap_or_else(&new_parser);
            let (block, number) = {
                let (blocks, count) = &mut *lock_briefly(&input);
                *count += 1;
                (blocks.next(&mut buffer), *count - 1)
            };
            let is_last = !block.as_ref().is_ok_and(|block| !block.is_empty());
            let outcome = block.map(|block| parser.block(&mut splitter, block));
            let mut waiting = lock(&queue);
            waiting.parsed.insert(number, (parser, outcome));
            // Whoever finds the next block in the queue adds it, and all that follow.
            while waiting.failure.is_none()
                && let next = waiting.next_block
                && let Some((mut parser, outcome)) = waiting.parsed.remove(&next)
            {
                drop(waiting);
                let failure = outcome.and_then(|parsed| lock(&scan).add(name, &mut parser, parsed)).err();
                waiting = lock(&queue);
                (waiting.next_block, waiting.failure) = (next + 1, failure);
                waiting.idle.push(parser);
                queue_moved.notify_all();
            }
            if is_last {
                return;
            }
        }
    })?;
    let failure = lock(&queue).failure.take();
    failure.map_or(Ok(scan.into_inner().unwrap_or_else(PoisonError::into_inner)), Err)
}

/// Reading a block takes less time than falling asleep and being woken, so this tries for a while first.
fn lock_briefly<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    let attempt = |_| mutex.try_lock().inspect_err(|_| std::hint::spin_loop()).ok();
    (0..4000).find_map(attempt).unwrap_or_else(|| lock(mutex))
}

impl Scan {
    /// Takes over what `parser` made of the next block.
    fn add(&mut self, name: &str, parser: &mut Parser, parsed: Result<(), String>) -> Result<()> {
        parsed.map_err(|cause| Error::file(name, format!("line {}: {cause}", self.lines + parser.lines + 1)))?;
        for thread in parser.touched.drain(..) {
            let part = &mut parser.parts[thread];
            self.unsorted[thread] |= part.is_unsorted || part.first_ns < self.last_ns[thread];
            self.last_ns[thread] = part.last_ns;
            self.bins.append(2 * thread, part.take())?;
        }
        for (thread, mut end) in parser.message_ends.drain(..) {
            end.line += self.lines;
            self.bins.append(2 * thread + 1, &end.to_bytes())?;
        }
        self.communicators.extend(parser.communicators.drain(..));
        self.facts.absorb(std::mem::take(&mut parser.facts));
        self.lines += parser.lines;
        Ok(())
    }

    /// Deals with a file that does not end with a line feed.
    fn last_line(
        &mut self,
        name: &str,
        blocks: &Blocks,
        end_ns: u64,
        mut parser: Parser,
        allow_truncated: bool,
    ) -> Result<()> {
        let line = blocks.rest.trim_ascii();
        if line.is_empty() && !blocks.gzip_was_cut {
            return Ok(());
        }
        // The last number may have lost digits. That does no harm if it is a 0 or belongs to an event that is not read.
        // At the time where the header says that the trace ends, such a line is taken for whole.
        let last_type =
            line.rsplit(|&byte| byte == b':').nth(1).and_then(|field| std::str::from_utf8(field).ok()?.parse().ok());
        let is_unread = |event_type| !types::is_counter(event_type) && items::code_of(event_type) == items::IGNORED;
        let is_harmless = line.ends_with(b":0") || (line.starts_with(b"2:") && last_type.is_some_and(is_unread));
        let is_whole = is_harmless && !blocks.gzip_was_cut && parser.block(&mut Splitter::new(), line).is_ok();
        if is_whole && parser.facts.last_ns >= end_ns {
            return self.add(name, &mut parser, Ok(()));
        }
        let what = if blocks.gzip_was_cut { "the gzip stream" } else { "the trace" };
        let cut = format!("line {}: {what} is cut off here", self.lines + 1);
        if !allow_truncated {
            return Err(Error::file(name, cut + "; pass --allow-truncated to keep the whole records before it"));
        }
        self.warnings.push(cut + "; the records before it were kept");
        Ok(())
    }
}

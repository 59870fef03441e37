//! The first pass over a trace: all workers parse blocks, and add them to the threads' bins in the file's order.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::blocks::Blocks;
use super::events::{Catalogue, Events};
use super::header::Header;
use super::lines::{Facts, Parser};
use super::pcf::Pcf;
use super::splitter::Splitter;
use super::{BYTE_ORDER_MARK, items, types};
use crate::runtime::spill::Bins;
use crate::runtime::{self, lock};
use crate::{Error, Result};

const MAX_WAITING_BLOCKS: usize = 32;
const MAX_WAITING_THREAD_PARTS: usize = 1 << 17;
const LOCK_ATTEMPTS: usize = 4000;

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
    /// Two for each thread: [`items_bin`] and [`messages_bin`].
    pub bins: Bins,
    pub unsorted: Vec<bool>,
    pub communicators: BTreeMap<i64, Vec<i32>>,
    pub inter_communicators: Vec<(i64, [i64; 2])>,
    pub catalogue: Catalogue,
    pub facts: Facts,
    pub warnings: Vec<String>,
    last_ns: Vec<u64>,
    lines: u64,
}

#[inline]
pub(super) fn items_bin(thread: usize) -> usize {
    2 * thread
}

#[inline]
pub(super) fn messages_bin(thread: usize) -> usize {
    2 * thread + 1
}

/// How a file begins.
pub(super) struct Opening {
    pub header: Header,
    /// Up to and with the header.
    line_count: u64,
    /// The whole lines that were read beyond it.
    pub first_lines: Vec<u8>,
}

pub(super) fn read_header(name: &str, blocks: &mut Blocks) -> Result<Opening> {
    let mut buffer = Vec::new();
    let mut line_count = 0;
    loop {
        let block = blocks.next(&mut buffer)?;
        let is_last = block.is_empty();
        let mut rest = if is_last { blocks.rest.as_slice() } else { block };
        if line_count == 0 {
            rest = rest.strip_prefix(BYTE_ORDER_MARK).unwrap_or(rest);
        }
        while !rest.is_empty() {
            let (line, after) = rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1));
            rest = after;
            line_count += 1;
            if !line.trim_ascii().is_empty() {
                let header = Header::parse(line).map_err(|cause| Error::file(name, cause))?;
                let first_lines = rest.to_vec();
                if is_last {
                    blocks.rest.clear();
                }
                return Ok(Opening { header, line_count, first_lines });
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
    let Opening { header, line_count, first_lines } = read_header(name, blocks)?;
    let threads = header.thread_count();
    let mut scan = Scan {
        bins: Bins::new(2 * threads, options.budget_bytes),
        unsorted: vec![false; threads],
        communicators: BTreeMap::new(),
        inter_communicators: Vec::new(),
        catalogue: Catalogue::default(),
        facts: Facts::default(),
        warnings: Vec::new(),
        last_ns: vec![0; threads],
        lines: line_count,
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
    let waiting_blocks = (MAX_WAITING_THREAD_PARTS / scan.unsorted.len()).min(MAX_WAITING_BLOCKS);
    let input = Mutex::new(NumberedBlocks { blocks, count: 0 });
    let scan = Mutex::new(scan);
    let queue = Queue::new(workers + waiting_blocks);
    runtime::on_threads(workers, || {
        let mut splitter = Splitter::new();
        let mut buffer = Vec::new();
        while let Some(mut parser) = queue.take_parser(&new_parser) {
            let (number, block) = lock_briefly(&input).next(&mut buffer);
            let is_last = matches!(block, Ok([]) | Err(_));
            let outcome = block.map(|block| parser.block(&mut splitter, block));
            queue.hand_in(number, Parsed { parser, outcome }, |parser, parsed| lock(&scan).add(name, parser, parsed));
            if is_last {
                return;
            }
        }
    })?;
    if let Some(failure) = lock(&queue.state).failure.take() {
        return Err(failure);
    }
    Ok(scan.into_inner().unwrap_or_else(PoisonError::into_inner))
}

struct NumberedBlocks<'a> {
    blocks: &'a mut Blocks,
    count: u64,
}

impl NumberedBlocks<'_> {
    fn next<'b>(&mut self, buffer: &'b mut Vec<u8>) -> (u64, Result<&'b [u8]>) {
        let number = self.count;
        self.count += 1;
        (number, self.blocks.next(buffer))
    }
}

/// Reading a block takes less time than falling asleep and being woken, so this tries for a while first.
fn lock_briefly<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    for _ in 0..LOCK_ATTEMPTS {
        if let Ok(guard) = mutex.try_lock() {
            return guard;
        }
        std::hint::spin_loop();
    }
    lock(mutex)
}

struct Parsed<'a> {
    parser: Parser<'a>,
    /// The outer error is from reading the block, and the inner from parsing it.
    outcome: Result<Result<(), String>>,
}

/// Blocks that are parsed and wait for their turn, so that no worker waits for a slower one.
struct Queue<'a> {
    state: Mutex<QueueState<'a>>,
    moved: Condvar,
}

struct QueueState<'a> {
    parsed: BTreeMap<u64, Parsed<'a>>,
    idle: Vec<Parser<'a>>,
    /// How many more parsers may be made. This bounds the memory.
    allowance: usize,
    next_block: u64,
    failure: Option<Error>,
}

impl<'a> Queue<'a> {
    fn new(allowance: usize) -> Self {
        let state = QueueState { parsed: BTreeMap::new(), idle: Vec::new(), allowance, next_block: 0, failure: None };
        Self { state: Mutex::new(state), moved: Condvar::new() }
    }

    /// Waits until a parser is idle or one more may be made. `None` after a failure.
    fn take_parser(&self, new_parser: impl FnOnce() -> Parser<'a>) -> Option<Parser<'a>> {
        let is_stuck =
            |state: &mut QueueState| state.idle.is_empty() && state.allowance == 0 && state.failure.is_none();
        let mut state = self.moved.wait_while(lock(&self.state), is_stuck).unwrap_or_else(PoisonError::into_inner);
        if state.failure.is_some() {
            return None;
        }
        if let Some(idle) = state.idle.pop() {
            return Some(idle);
        }
        state.allowance -= 1;
        drop(state);
        Some(new_parser())
    }

    /// Queues a block. Whoever finds the next block in the queue adds it, and all that follow.
    fn hand_in(&self, number: u64, block: Parsed<'a>, add: impl Fn(&mut Parser, Result<(), String>) -> Result<()>) {
        let mut state = lock(&self.state);
        state.parsed.insert(number, block);
        while state.failure.is_none() {
            let next = state.next_block;
            let Some(Parsed { mut parser, outcome }) = state.parsed.remove(&next) else { break };
            drop(state);
            let failure = outcome.and_then(|parsed| add(&mut parser, parsed)).err();
            state = lock(&self.state);
            state.next_block = next + 1;
            state.failure = failure;
            state.idle.push(parser);
            self.moved.notify_all();
        }
    }
}

impl Scan {
    /// Takes over what `parser` made of the next block.
    fn add(&mut self, name: &str, parser: &mut Parser, parsed: Result<(), String>) -> Result<()> {
        parsed.map_err(|cause| Error::file(name, format!("line {}: {cause}", self.lines + parser.lines + 1)))?;
        for thread in parser.touched.drain(..) {
            let part = &mut parser.parts[thread];
            self.unsorted[thread] |= part.is_unsorted || part.first_ns < self.last_ns[thread];
            self.last_ns[thread] = part.last_ns;
            self.bins.append(items_bin(thread), part.take())?;
        }
        for (thread, mut end) in parser.message_ends.drain(..) {
            end.line += self.lines;
            self.bins.append(messages_bin(thread), &end.to_bytes())?;
        }
        self.communicators.extend(parser.communicators.drain(..));
        self.inter_communicators.append(&mut parser.inter_communicators);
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
        // At the time where the header says that the trace ends, a line that can do no harm is taken for whole.
        let is_whole =
            is_harmless_if_cut(line) && !blocks.gzip_was_cut && parser.block(&mut Splitter::new(), line).is_ok();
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

/// A line's last number may have lost digits. That does no harm if it is a 0 or belongs to an event that is not read.
fn is_harmless_if_cut(line: &[u8]) -> bool {
    let last_but_one = line.rsplit(|&byte| byte == b':').nth(1);
    let last_type = last_but_one.and_then(|field| std::str::from_utf8(field).ok()?.parse().ok());
    let is_unread = |event_type| !types::is_counter(event_type) && items::code_of(event_type) == items::IGNORED;
    line.ends_with(b":0") || (line.starts_with(b"2:") && last_type.is_some_and(is_unread))
}

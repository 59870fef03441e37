//! Turns the lines of one block into items, sorted by thread. Blocks are independent, so any worker can take any.

use std::sync::Mutex;

use super::fields::{Line, Splitter, parse_slowly};
use super::header::Header;
use super::items::{self, Code, MessageEnd};
use super::{MAX_NS, types};
use crate::model::{MAX_COUNTERS, SetAside};
use crate::runtime::lock;

/// What one block holds for one thread.
#[derive(Default)]
pub(super) struct ThreadPart {
    /// Longer than `length`, so that items can be written without a check each.
    buffer: Vec<u8>,
    length: usize,
    pub first_ns: u64,
    pub last_ns: u64,
    pub is_unsorted: bool,
}

impl ThreadPart {
    /// Empties the part, and gives what it held.
    pub fn take(&mut self) -> &[u8] {
        self.is_unsorted = false;
        &self.buffer[..std::mem::take(&mut self.length)]
    }
}

/// What the lines say about the trace as a whole.
#[derive(Default)]
pub(super) struct Facts {
    pub last_ns: u64,
    pub records: u64,
    pub has_states: bool,
    pub has_init_or_finalize: bool,
    pub has_other_calls: bool,
    pub has_detail_mode: bool,
    pub has_totals: bool,
    /// Paraver's cutter signed it.
    pub was_cut: bool,
    pub set_aside: SetAside,
}

impl Facts {
    pub fn absorb(&mut self, other: Self) {
        self.last_ns = self.last_ns.max(other.last_ns);
        self.records += other.records;
        self.has_states |= other.has_states;
        self.has_init_or_finalize |= other.has_init_or_finalize;
        self.has_other_calls |= other.has_other_calls;
        self.has_detail_mode |= other.has_detail_mode;
        self.has_totals |= other.has_totals;
        self.was_cut |= other.was_cut;
        self.set_aside.absorb(other.set_aside);
    }
}

pub(super) struct Parser<'a> {
    header: &'a Header,
    /// The event type of each counter code, shared by all workers.
    counter_types: &'a Mutex<Vec<u64>>,
    /// A direct-mapped cache from event type to code.
    codes: Box<[(u64, Code); 1024]>,
    pub parts: Vec<ThreadPart>,
    /// The threads whose part is not empty.
    pub touched: Vec<usize>,
    /// Each with its thread. Their lines count from the start of the block.
    pub message_ends: Vec<(usize, MessageEnd)>,
    pub communicators: Vec<(i64, Vec<i32>)>,
    /// How many lines of the block were read. After a failure, the next one is at fault.
    pub lines: u64,
    pub facts: Facts,
}

impl<'a> Parser<'a> {
    pub fn new(header: &'a Header, counter_types: &'a Mutex<Vec<u64>>) -> Self {
        Self {
            header,
            counter_types,
            codes: Box::new([(0, items::IGNORED); _]),
            parts: std::iter::repeat_with(ThreadPart::default).take(header.thread_count()).collect(),
            touched: Vec::new(),
            message_ends: Vec::new(),
            communicators: Vec::new(),
            lines: 0,
            facts: Facts::default(),
        }
    }

    pub fn block(&mut self, splitter: &mut Splitter, block: &[u8]) -> Result<(), String> {
        self.lines = 0;
        let mut numbers = Vec::new();
        splitter.lines(block, |line| {
            match line {
                Line::Numbers(fields) => self.record(fields)?,
                Line::Other(text) => self.unusual_line(text, &mut numbers)?,
            }
            self.lines += 1;
            Ok(())
        })
    }

    #[inline(never)]
    fn unusual_line(&mut self, text: &[u8], numbers: &mut Vec<u64>) -> Result<(), String> {
        match text.trim_ascii() {
            [b'#', comment @ ..] => {
                self.facts.was_cut |= memchr::memmem::find(comment, b"CUTTER").is_some();
                Ok(())
            }
            // Inter-communicators (`i`) have no members of their own.
            [] | [b'i' | b'I' | b'4', b':', ..] => Ok(()),
            [b'c' | b'C', b':', rest @ ..] => {
                parse_slowly(rest, numbers)?;
                self.communicator(numbers)
            }
            record => {
                parse_slowly(record, numbers)?;
                self.record(numbers)
            }
        }
    }

    fn communicator(&mut self, fields: &[u64]) -> Result<(), String> {
        match fields {
            [application, id, count, tasks @ ..] if *count == tasks.len() as u64 => {
                let is_rank = |task: &&u64| self.header.index(**task, 1).is_some();
                if *application == 1 {
                    self.communicators
                        .push((*id as i64, tasks.iter().filter(is_rank).map(|&t| t as i32 - 1).collect()));
                }
                Ok(())
            }
            _ => Err("a communicator must list as many tasks as it declares".to_owned()),
        }
    }

    #[inline]
    fn record(&mut self, fields: &[u64]) -> Result<(), String> {
        self.facts.records += 1;
        match *fields {
            [2, _, application, task, thread, time, ref pairs @ ..] if !pairs.is_empty() && pairs.len() % 2 == 0 => {
                let time_ns = self.time(time)?;
                self.thread(application, task, thread)?.map_or(Ok(()), |index| self.events(index, time_ns, pairs))
            }
            [1, _, application, task, thread, begin, end, state] => {
                let (begin_ns, end_ns) = (self.time(begin)?, self.time(end)?);
                let Some(index) = self.thread(application, task, thread)? else { return Ok(()) };
                self.facts.has_states = true;
                if end_ns < begin_ns {
                    self.facts.set_aside.count("states that end before they begin");
                } else if state == types::RUNNING && end_ns > begin_ns {
                    let part = self.open(index, begin_ns, 1);
                    part.length = items::put(&mut part.buffer, part.length, items::RUNNING, end_ns - begin_ns);
                }
                Ok(())
            }
            [3, ..] if fields.len() == 15 => self.message(fields),
            [4, ..] => Ok(()),
            _ => Err(wrong_shape(fields)),
        }
    }

    #[inline]
    fn events(&mut self, index: usize, time_ns: u64, pairs: &[u64]) -> Result<(), String> {
        let part = self.open(index, time_ns, pairs.len() / 2);
        let (mut buffer, mut at) = (std::mem::take(&mut part.buffer), part.length);
        for &[event_type, value] in pairs.as_chunks().0 {
            let slot = (event_type.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize;
            if self.codes[slot].0 != event_type {
                self.codes[slot] = (event_type, self.look_up(event_type)?);
            }
            let code = self.codes[slot].1;
            if code < items::CALLER {
                self.note(code, value);
            }
            if code != items::IGNORED {
                at = items::put(&mut buffer, at, code, value);
            }
        }
        let part = &mut self.parts[index];
        (part.buffer, part.length) = (buffer, at);
        Ok(())
    }

    #[inline]
    fn note(&mut self, code: Code, value: u64) {
        let is_boundary = code < items::OMP_PARALLEL && matches!(value, types::MPI_INIT | types::MPI_FINALIZE);
        self.facts.has_init_or_finalize |= code >= items::MPI && is_boundary;
        self.facts.has_other_calls |= code >= items::MPI && value != 0 && !is_boundary;
        self.facts.has_totals |= code == items::ORIGIN;
        self.facts.has_detail_mode |= code == items::TRACING_MODE && value == types::DETAIL_MODE;
    }

    #[cold]
    fn look_up(&self, event_type: u64) -> Result<Code, String> {
        if !types::is_counter(event_type) {
            return Ok(items::code_of(event_type));
        }
        let mut known = lock(self.counter_types);
        let place = known.iter().position(|&other| other == event_type).unwrap_or(known.len());
        if place == MAX_COUNTERS {
            return Err(format!("the trace has more than the limit of {MAX_COUNTERS} counters"));
        }
        if place == known.len() {
            known.push(event_type);
        }
        Ok(items::COUNTER + place as Code)
    }

    /// Readies a thread's part for `count` items at `time_ns`.
    #[inline(always)]
    fn open(&mut self, index: usize, time_ns: u64, count: usize) -> &mut ThreadPart {
        let part = &mut self.parts[index];
        let needed = part.length + (count + 1) * items::MAX_ITEM_BYTES;
        if part.buffer.len() < needed {
            part.buffer.resize(needed * 2, 0);
        }
        if part.length == 0 {
            self.touched.push(index);
            part.first_ns = time_ns;
        } else if part.last_ns == time_ns {
            return part;
        } else {
            part.is_unsorted |= time_ns < part.last_ns;
        }
        part.last_ns = time_ns;
        part.length = items::put(&mut part.buffer, part.length, items::TIME, time_ns);
        part
    }

    fn message(&mut self, fields: &[u64]) -> Result<(), String> {
        let (send, receive) = (&fields[1..7], &fields[7..13]);
        let mut ends = [None; 2];
        for (end, (own, other, is_receive)) in ends.iter_mut().zip([(send, receive, false), (receive, send, true)]) {
            let (logical_ns, physical_ns) = (self.time(own[4])? as i64, self.time(own[5])? as i64);
            let (peer, bytes, tag) = ((other[2] as i32).wrapping_sub(1), fields[13] as i64, fields[14] as i64);
            let message_end = MessageEnd { is_receive, peer, line: self.lines, logical_ns, physical_ns, bytes, tag };
            *end = self.thread(own[1], own[2], own[3])?.map(|index| (index, message_end));
        }
        if let [Some(send), Some(receive)] = ends {
            self.message_ends.extend([send, receive]);
        }
        Ok(())
    }

    #[inline(always)]
    fn time(&mut self, time: u64) -> Result<u64, String> {
        let time_ns = time.saturating_mul(self.header.unit_ns);
        if time_ns > MAX_NS {
            return Err(format!("the time {} is out of range", time as i64));
        }
        self.facts.last_ns = self.facts.last_ns.max(time_ns);
        Ok(time_ns)
    }

    /// `None` for a thread of another application.
    #[inline(always)]
    fn thread(&self, application: u64, task: u64, thread: u64) -> Result<Option<usize>, String> {
        match self.header.index(task, thread) {
            Some(index) if application == 1 => Ok(Some(index)),
            _ if (2..=self.header.applications).contains(&application) => Ok(None),
            _ => Err(format!("the header declares no thread {application}.{task}.{thread}")),
        }
    }
}

#[cold]
fn wrong_shape(fields: &[u64]) -> String {
    let count = fields.len();
    match fields.first() {
        Some(1) => format!("a state record has 8 fields, and this one has {count}"),
        Some(2) => format!("an event record has 6 fields and then pairs of type and value, and this one has {count}"),
        Some(3) => format!("a message record has 15 fields, and this one has {count}"),
        _ => "a record starts with 1, 2, 3 or 4".to_owned(),
    }
}

//! Turns the lines of one block into items, sorted by thread. Blocks are independent, so any worker can take any.

use super::MAX_NS;
use super::events::Events;
use super::fields::{Fields, parse_slowly};
use super::header::Header;
use super::items::{self, Code, MessageEnd};
use super::splitter::{Line, Splitter};
use super::types::{self, APPLICATION, record};
use crate::model::SetAside;
use crate::runtime::vector;

const STATE_FIELDS: usize = 8;
const MIN_EVENT_FIELDS: usize = 8;
const MESSAGE_FIELDS: usize = 15;
pub(super) const UNCLEAR_INTER_COMMUNICATORS: &str = "inter-communicators whose sides are not clear";

/// Where a record's fields are. A thread takes three: its application, its task and its number.
mod field {
    pub const KIND: usize = 0;
    pub const THREAD: usize = 2;
    pub const TIME: usize = 5;

    pub const STATE_END: usize = 6;
    pub const STATE: usize = 7;

    pub const FIRST_EVENT: usize = 6;

    pub const SENDER: usize = 2;
    pub const RECEIVER: usize = 8;
    pub const BYTES: usize = 13;
    pub const TAG: usize = 14;
}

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
    /// Readies the part for `count` items at `time_ns`.
    #[inline(always)]
    fn open(&mut self, time_ns: u64, count: usize, on_first: impl FnOnce()) {
        let needed = self.length + (count + 1) * items::MAX_EVENT_BYTES;
        if self.buffer.len() < needed {
            self.buffer.resize(needed * 2, 0);
        }
        if self.length == 0 {
            on_first();
            self.first_ns = time_ns;
        } else if self.last_ns == time_ns {
            return;
        } else {
            self.is_unsorted |= time_ns < self.last_ns;
        }
        self.last_ns = time_ns;
        self.length = items::put(&mut self.buffer, self.length, items::TIME, time_ns);
    }

    /// Empties the part, and gives what it held.
    pub fn take(&mut self) -> &[u8] {
        self.is_unsorted = false;
        let length = std::mem::take(&mut self.length);
        &self.buffer[..length]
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
    pub has_functions: bool,
    pub has_detail_mode: bool,
    pub has_totals: bool,
    pub is_from_tables: bool,
    /// Some thread may be a GPU's stream.
    pub has_gpu_marks: bool,
    /// An application after the first computes, so it is not only there to read metrics.
    pub others_run: bool,
    /// Paraver's cutter signed it.
    pub was_cut: bool,
    pub set_aside: SetAside,
}

impl Facts {
    #[inline(always)]
    pub fn note(&mut self, code: Code, value: u64) {
        match code {
            items::MPI..items::OMP_PARALLEL => {
                let is_boundary = matches!(value, types::MPI_INIT | types::MPI_FINALIZE);
                self.has_init_or_finalize |= is_boundary;
                self.has_other_calls |= value != 0 && !is_boundary;
            }
            items::OMP_PARALLEL.. if items::is_call(code) => self.has_other_calls |= value != 0,
            items::OMP_PARALLEL.. => {
                self.has_functions |= value != 0;
                self.has_gpu_marks |= items::region_type(code).is_some_and(|region| region.is_kernel);
            }
            items::ORIGIN => self.has_totals = true,
            items::TRACING_MODE => self.has_detail_mode |= value == types::DETAIL_MODE,
            items::FROM_TABLES => self.is_from_tables = true,
            items::OF_STREAM => self.has_gpu_marks = true,
            _ => {}
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.last_ns = self.last_ns.max(other.last_ns);
        self.records += other.records;
        self.has_states |= other.has_states;
        self.has_init_or_finalize |= other.has_init_or_finalize;
        self.has_other_calls |= other.has_other_calls;
        self.has_detail_mode |= other.has_detail_mode;
        self.has_totals |= other.has_totals;
        self.has_functions |= other.has_functions;
        self.is_from_tables |= other.is_from_tables;
        self.has_gpu_marks |= other.has_gpu_marks;
        self.others_run |= other.others_run;
        self.was_cut |= other.was_cut;
        self.set_aside.absorb(other.set_aside);
    }
}

pub(super) struct Parser<'a> {
    header: &'a Header,
    events: Events<'a>,
    pub parts: Vec<ThreadPart>,
    /// The threads whose part is not empty.
    pub touched: Vec<usize>,
    /// Each with its thread. Their lines count from the start of the block.
    pub message_ends: Vec<(usize, MessageEnd)>,
    pub communicators: Vec<(i64, Vec<i32>)>,
    /// Each with the communicators that are its sides.
    pub inter_communicators: Vec<(i64, [i64; 2])>,
    /// How many lines of the block were read. After a failure, the next one is at fault.
    pub lines: u64,
    pub facts: Facts,
}

impl<'a> Parser<'a> {
    pub fn new(header: &'a Header, events: Events<'a>) -> Self {
        Self {
            header,
            events,
            parts: std::iter::repeat_with(ThreadPart::default).take(header.thread_count()).collect(),
            touched: Vec::new(),
            message_ends: Vec::new(),
            communicators: Vec::new(),
            inter_communicators: Vec::new(),
            lines: 0,
            facts: Facts::default(),
        }
    }

    pub fn block(&mut self, splitter: &mut Splitter, block: &[u8]) -> Result<(), String> {
        self.lines = 0;
        let mut numbers = Vec::new();
        vector::widest(
            #[inline(always)]
            || {
                splitter.lines(
                    block,
                    #[inline(always)]
                    |line| {
                        match line {
                            Line::Plain(fields) => self.record(&fields)?,
                            Line::Other(text) => self.unusual_line(text, &mut numbers)?,
                        }
                        self.lines += 1;
                        Ok(())
                    },
                )
            },
        )
    }

    #[inline(never)]
    fn unusual_line(&mut self, text: &[u8], numbers: &mut Vec<u64>) -> Result<(), String> {
        match text.trim_ascii() {
            [b'#', comment @ ..] => {
                self.facts.was_cut |= memchr::memmem::find(comment, b"CUTTER").is_some();
                Ok(())
            }
            [] | [b'4', b':', ..] => Ok(()),
            [b'i' | b'I', b':', rest @ ..] => {
                match (parse_slowly(rest, numbers), numbers.as_slice()) {
                    (Ok(()), &[APPLICATION, id, first, _leader, second, _other_leader]) => {
                        self.inter_communicators.push((id as i64, [first as i64, second as i64]));
                    }
                    (Ok(()), &[_other_application, _, _, _, _, _]) => {}
                    _ => self.facts.set_aside.count(UNCLEAR_INTER_COMMUNICATORS),
                }
                Ok(())
            }
            [b'c' | b'C', b':', rest @ ..] => {
                parse_slowly(rest, numbers)?;
                self.communicator(numbers)
            }
            record => {
                parse_slowly(record, numbers)?;
                self.record(&*numbers)
            }
        }
    }

    fn communicator(&mut self, fields: &[u64]) -> Result<(), String> {
        match fields {
            [application, id, count, tasks @ ..] if *count == tasks.len() as u64 => {
                let is_rank = |task: &&u64| (1..=self.header.ranks() as u64).contains(task);
                if *application == APPLICATION {
                    let ranks = tasks.iter().filter(is_rank).map(|&task| task as i32 - 1).collect();
                    self.communicators.push((*id as i64, ranks));
                }
                Ok(())
            }
            _ => Err("a communicator must list as many tasks as it declares".to_owned()),
        }
    }

    #[inline(always)]
    fn record(&mut self, fields: &impl Fields) -> Result<(), String> {
        self.facts.records += 1;
        match (fields.digit(field::KIND), fields.count()) {
            (record::EVENT, count @ MIN_EVENT_FIELDS..) if count % 2 == 0 => {
                let time_ns = self.time(fields.number(field::TIME))?;
                let Some(index) = self.thread(fields, field::THREAD)? else { return Ok(()) };
                let part = &mut self.parts[index];
                part.open(time_ns, count / 2 - field::FIRST_EVENT / 2, || self.touched.push(index));
                part.length =
                    self.events.put(fields, field::FIRST_EVENT, &mut part.buffer, part.length, &mut self.facts)?;
                Ok(())
            }
            (record::STATE, STATE_FIELDS) => self.state(fields),
            (record::MESSAGE, MESSAGE_FIELDS) => self.message(fields),
            (record::OBSOLETE, _) => Ok(()),
            (kind, count) => Err(wrong_shape(kind, count)),
        }
    }

    #[inline(always)]
    fn state(&mut self, fields: &impl Fields) -> Result<(), String> {
        let begin_ns = self.time(fields.number(field::TIME))?;
        let end_ns = self.time(fields.number(field::STATE_END))?;
        let state = fields.number(field::STATE);
        let Some(index) = self.thread(fields, field::THREAD)? else {
            self.facts.others_run |= state == types::RUNNING;
            return Ok(());
        };
        self.facts.has_states = true;
        if end_ns < begin_ns {
            self.facts.set_aside.count("states that end before they begin");
        }
        let code = match state {
            _ if end_ns <= begin_ns => return Ok(()),
            types::RUNNING => items::RUNNING,
            types::NOT_TRACING => items::NOT_TRACING,
            types::MEMORY_TRANSFER => items::MEMORY_TRANSFER,
            _ => return Ok(()),
        };
        self.facts.has_gpu_marks |= code == items::MEMORY_TRANSFER;
        let part = &mut self.parts[index];
        part.open(begin_ns, 1, || self.touched.push(index));
        part.length = items::put(&mut part.buffer, part.length, code, end_ns - begin_ns);
        Ok(())
    }

    #[inline(never)]
    fn message(&mut self, fields: &impl Fields) -> Result<(), String> {
        let bytes = fields.number(field::BYTES) as i64;
        let tag = fields.number(field::TAG) as i64;
        let mut ends = [None; 2];
        // Each side is an application, a task, a thread and two times.
        for (end, (own, is_receive)) in ends.iter_mut().zip([(field::SENDER, false), (field::RECEIVER, true)]) {
            let logical_ns = self.time(fields.number(own + 3))? as i64;
            let physical_ns = self.time(fields.number(own + 4))? as i64;
            let message_end = MessageEnd { is_receive, peer: 0, line: self.lines, logical_ns, physical_ns, bytes, tag };
            *end = self.thread(fields, own)?.map(|index| (index, message_end));
        }
        if let [Some((sender, send)), Some((receiver, receive))] = ends {
            self.message_ends.push((sender, MessageEnd { peer: receiver as u32, ..send }));
            self.message_ends.push((receiver, MessageEnd { peer: sender as u32, ..receive }));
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

    /// The thread that three fields name, or `None` for one of another application.
    #[inline(always)]
    fn thread(&self, fields: &impl Fields, first: usize) -> Result<Option<usize>, String> {
        let application = fields.digit(first);
        let task = fields.number(first + 1);
        let thread = fields.digit(first + 2);
        match self.header.index(task, thread) {
            Some(index) if application == APPLICATION => Ok(Some(index)),
            _ if (2..=self.header.applications).contains(&application) => Ok(None),
            _ => Err(format!("the header declares no thread {application}.{task}.{thread}")),
        }
    }
}

#[cold]
fn wrong_shape(kind: u64, count: usize) -> String {
    match kind {
        record::STATE => format!("a state record has 8 fields, and this one has {count}"),
        record::EVENT => {
            format!("an event record has 6 fields and then pairs of type and value, and this one has {count}")
        }
        record::MESSAGE => format!("a message record has 15 fields, and this one has {count}"),
        _ => "a record starts with 1, 2, 3 or 4".to_owned(),
    }
}

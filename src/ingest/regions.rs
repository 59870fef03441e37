//! Collects the rows of `regions`. A row is written when its region ends, so memory grows only with the depth.

use super::columns::{Dictionary, counter_column};
use super::region_counters::RegionCounters;
use crate::Result;
use crate::columnar::{constant, ints, labels, longs, names};
use crate::lake::{PAGE_ROWS, RunCounter, Table, TableWriter};
use crate::model::{Definitions, RegionEntry, RegionKind, ThreadId};

#[derive(Clone, Copy)]
struct Row {
    id: ThreadId,
    seq: i64,
    name: i32,
    file: Option<i32>,
    line: Option<i32>,
    kind: RegionKind,
    depth: i32,
    parent_seq: Option<i64>,
    enter_ns: i64,
    exit_ns: Option<i64>,
    exclusive_ns: Option<i64>,
}

/// A region that is open.
struct Frame {
    row: Row,
    /// Of the thread, when it was entered.
    untraced_ns: i64,
    first_mark: usize,
}

pub(super) struct Regions {
    pub writer: TableWriter,
    pub counters: RegionCounters,
    names: Dictionary,
    files: Dictionary,
    rows: Vec<Row>,
    frames: Vec<Frame>,
    next_seq: i64,
    /// The thread's time, less what was not traced, up to which the innermost region has been given its share.
    charged_ns: i64,
    /// How many regions are around the open call, if there is one.
    call_depth: Option<usize>,
    /// The flushes lie where they happened, so they can be taken out of the regions there.
    has_true_flushes: bool,
}

impl Regions {
    pub fn new(writer: TableWriter, definitions: &Definitions) -> Self {
        Self {
            writer,
            counters: RegionCounters::new(definitions),
            names: Dictionary::default(),
            files: Dictionary::default(),
            rows: Vec::new(),
            frames: Vec::new(),
            next_seq: 0,
            charged_ns: 0,
            call_depth: None,
            has_true_flushes: !definitions.is_from_tables,
        }
    }

    pub fn start_thread(&mut self) {
        self.counters.start_thread();
        self.next_seq = 0;
        self.charged_ns = 0;
        self.call_depth = None;
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.rows.len() >= PAGE_ROWS
    }

    /// Gives the time since the last change to the innermost region, unless a call took it.
    #[inline(always)]
    fn charge(&mut self, time_ns: i64, untraced_ns: i64) {
        let traced_ns = if self.has_true_flushes { time_ns - untraced_ns } else { time_ns };
        let elapsed_ns = (traced_ns - self.charged_ns).max(0);
        self.charged_ns += elapsed_ns;
        let is_in_call = self.call_depth == Some(self.frames.len());
        if let Some(Frame { row: Row { exclusive_ns: Some(exclusive_ns), .. }, .. }) = self.frames.last_mut()
            && !is_in_call
        {
            *exclusive_ns += elapsed_ns;
        }
    }

    /// A call begins or ends.
    #[inline(always)]
    pub fn set_in_call(&mut self, is_in_call: bool, time_ns: i64, untraced_ns: i64) {
        if !self.frames.is_empty() {
            self.charge(time_ns, untraced_ns);
        }
        self.call_depth = is_in_call.then_some(self.frames.len());
    }

    #[inline]
    pub fn open(&mut self, entry: &RegionEntry, untraced_ns: i64) {
        self.charge(entry.time_ns, untraced_ns);
        let row = Row {
            id: ThreadId::default(),
            seq: self.next_seq,
            name: self.names.key(&entry.region.name),
            file: entry.region.file.as_ref().map(|file| self.files.key(file)),
            line: entry.region.line,
            kind: entry.kind,
            depth: self.frames.len() as i32,
            parent_seq: self.frames.last().map(|parent| parent.row.seq),
            enter_ns: entry.time_ns,
            exit_ns: None,
            exclusive_ns: Some(0),
        };
        self.next_seq += 1;
        self.frames.push(Frame { row, untraced_ns, first_mark: self.counters.open(entry.time_ns) });
    }

    /// Ends the innermost region, at a time that may be unknown.
    #[inline]
    pub fn close(&mut self, id: ThreadId, exit_ns: Option<i64>, untraced_ns: i64) {
        if let Some(exit_ns) = exit_ns {
            self.charge(exit_ns, untraced_ns);
        }
        let Some(frame) = self.frames.pop() else { return };
        self.counters.close(frame.first_mark, exit_ns.filter(|_| untraced_ns == frame.untraced_ns));
        self.rows.push(Row { id, exit_ns, exclusive_ns: exit_ns.and(frame.row.exclusive_ns), ..frame.row });
        self.call_depth = self.call_depth.map(|depth| depth.min(self.frames.len()));
        // Nobody knows where its time ends and that of the region around it goes on.
        if let (None, Some(parent)) = (exit_ns, self.frames.last_mut()) {
            parent.row.exclusive_ns = None;
        }
    }

    pub fn flush(&mut self, run: &str, counters: &[RunCounter]) -> Result<()> {
        let rows = std::mem::replace(&mut self.rows, Vec::with_capacity(PAGE_ROWS));
        let mut columns = vec![
            ("run", constant(run, rows.len())),
            ("rank", ints(&rows, |row| Some(row.id.rank))),
            ("thread", ints(&rows, |row| Some(row.id.thread))),
            ("seq", longs(&rows, |row| Some(row.seq))),
            ("name", self.names.column(&rows, |row| Some(row.name))?),
            ("file", self.files.column(&rows, |row| row.file)?),
            ("line", ints(&rows, |row| row.line)),
            ("kind", labels(&rows, &names(&RegionKind::NAMES), |row| Some(row.kind as i32))?),
            ("depth", ints(&rows, |row| Some(row.depth))),
            ("parent_seq", longs(&rows, |row| row.parent_seq)),
            ("enter_ns", longs(&rows, |row| Some(row.enter_ns))),
            ("exit_ns", longs(&rows, |row| row.exit_ns)),
            ("exclusive_ns", longs(&rows, |row| row.exclusive_ns)),
        ];
        let column_names: Vec<String> = counters.iter().map(|counter| Table::Regions.counter_column(counter)).collect();
        for ((values, counter), name) in self.counters.columns.iter_mut().zip(counters).zip(&column_names) {
            columns.push((name, counter_column(values, counter)));
        }
        self.writer.write(&columns)
    }
}

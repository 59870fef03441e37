//! Turns the rows of `regions` back into entries and exits, in the order of time, for the writers of traces.

use std::iter::Peekable;

use crate::Result;
use crate::model::ThreadId;
use crate::model::timeline::Region;

/// The rows by thread and then by `seq`.
pub(crate) type RegionRows<'a> = Box<dyn Iterator<Item = Result<Region>> + 'a>;

pub(crate) struct Borders<'a> {
    rows: Peekable<RegionRows<'a>>,
    thread: ThreadId,
    /// The outermost first.
    open: Vec<Region>,
    last_ns: i64,
}

/// An entry or an exit that is yet to be taken.
#[derive(Clone, Copy)]
pub(crate) struct Border {
    pub time_ns: i64,
    pub is_entry: bool,
    /// Of its region.
    pub exit_ns: Option<i64>,
}

impl<'a> Borders<'a> {
    pub fn new(rows: RegionRows<'a>) -> Self {
        Self { rows: rows.peekable(), thread: ThreadId::default(), open: Vec::new(), last_ns: 0 }
    }

    pub fn start_thread(&mut self, thread: ThreadId) {
        self.thread = thread;
        self.open.clear();
        self.last_ns = 0;
    }

    /// The regions that have been entered and not left, the outermost first.
    pub fn open(&self) -> &[Region] {
        &self.open
    }

    /// The thread's next border. An exit that the trace lacks follows the border before it at once.
    pub fn peek(&mut self) -> Result<Option<Border>> {
        if let Some(Err(failure)) = self.rows.next_if(Result::is_err) {
            return Err(failure);
        }
        let next = self.rows.peek().and_then(|row| row.as_ref().ok()).filter(|row| row.thread == self.thread);
        let border = match (next, self.open.last()) {
            (Some(next), _) if next.depth >= self.open.len() => {
                Border { time_ns: next.enter_ns, is_entry: true, exit_ns: next.exit_ns }
            }
            (_, Some(last)) => Border { time_ns: last.exit_ns.unwrap_or(0), is_entry: false, exit_ns: last.exit_ns },
            (_, None) => return Ok(None),
        };
        Ok(Some(Border { time_ns: border.time_ns.max(self.last_ns), ..border }))
    }

    /// Takes the border that [`Self::peek`] gave, and shows its region to `visit`.
    pub fn take<T>(&mut self, border: Border, visit: impl FnOnce(&Region) -> T) -> Option<T> {
        self.last_ns = border.time_ns;
        if border.is_entry {
            self.open.push(self.rows.next()?.ok()?);
            self.open.last().map(visit)
        } else {
            self.open.pop().as_ref().map(visit)
        }
    }
}

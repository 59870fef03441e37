//! Trace formats: bytes to the model's records, and back. Nothing here knows of SQL or lakes.

pub(crate) mod paraver;

use crate::Result;
use crate::model::{Definitions, Record, SetAside};

/// An open trace of any format.
pub(crate) enum Trace {
    Paraver(paraver::Trace),
}

/// Walks the threads of a [`Trace`]. Each worker has its own.
pub(crate) enum Replay<'a> {
    Paraver(paraver::Replay<'a>),
}

impl Trace {
    pub fn format(&self) -> &'static str {
        match self {
            Self::Paraver(_) => "paraver",
        }
    }

    pub fn definitions(&self) -> &Definitions {
        match self {
            Self::Paraver(trace) => &trace.definitions,
        }
    }

    /// A measure of the work in replaying a thread.
    pub fn size_bytes(&self, thread: usize) -> usize {
        match self {
            Self::Paraver(trace) => trace.size_bytes(thread),
        }
    }

    pub fn replay(&self) -> Replay<'_> {
        match self {
            Self::Paraver(trace) => Replay::Paraver(trace.replay()),
        }
    }
}

impl Replay<'_> {
    /// Emits the records of the thread at this place in [`Definitions::threads`].
    pub fn thread(&mut self, index: usize, emit: &mut impl FnMut(Record)) -> Result<()> {
        match self {
            Self::Paraver(replay) => replay.thread(index, emit),
        }
    }

    pub fn into_set_aside(self) -> SetAside {
        match self {
            Self::Paraver(replay) => replay.set_aside,
        }
    }
}

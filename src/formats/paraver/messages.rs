//! Finds the calls that a thread's message records belong to. A record gives only times, which equal those of calls.

use super::items::MessageEnd;
use super::scan::messages_bin;
use crate::Result;
use crate::model::{Call, CallKind, Done, Envelope, Record, Thread, ThreadKind};
use crate::runtime::spill::Bins;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Send,
    Post,
    Receive,
}

impl Action {
    fn fits(self, call: &Call) -> bool {
        match self {
            Self::Send => call.sends,
            Self::Post => call.receives,
            Self::Receive => call.kind == CallKind::Completion || (call.receives && call.blocks),
        }
    }
}

#[derive(Clone, Copy)]
struct Step {
    time_ns: i64,
    action: Action,
    /// Its place among the ends.
    end: usize,
}

impl Step {
    /// Orders by time, then action, then end.
    #[inline]
    fn sort_key(&self) -> u128 {
        (self.time_ns as u128) << 64 | (self.action as u128) << 62 | self.end as u128
    }
}

/// The message ends of one thread.
#[derive(Default)]
pub(super) struct Messages {
    /// Here their peers are ranks.
    ends: Vec<MessageEnd>,
    /// Sorted. Those before `next` have been emitted.
    steps: Vec<Step>,
    next: usize,
    rank: i32,
}

impl Messages {
    /// Takes those of a thread. What goes to or from a GPU's stream is a copy or a launch, and no message.
    pub fn load(&mut self, bins: &Bins, threads: &[Thread], thread: usize, buffer: &mut Vec<u8>) -> Result<()> {
        let bin = messages_bin(thread);
        self.rank = threads[thread].id.rank;
        self.ends.clear();
        self.steps.clear();
        self.next = 0;
        self.ends.reserve_exact(bins.size_bytes(bin) / MessageEnd::BYTES);
        bins.read(bin, buffer, |piece| {
            self.ends.extend(piece.as_chunks().0.iter().map(MessageEnd::from_bytes));
            Ok(())
        })?;
        let is_cpu = |thread: usize| threads[thread].kind == ThreadKind::Cpu;
        self.ends.retain(|end| is_cpu(thread) && is_cpu(end.peer as usize));
        for (index, end) in self.ends.iter_mut().enumerate() {
            end.peer = threads[end.peer as usize].id.rank as u32;
            let step = |time_ns, action| Step { time_ns, action, end: index };
            if end.is_receive {
                self.steps.extend([step(end.logical_ns, Action::Post), step(end.physical_ns, Action::Receive)]);
            } else {
                self.steps.push(step(end.logical_ns, Action::Send));
            }
        }
        // They are nearly in order, of which the stable sort makes use.
        self.steps.sort_by_key(Step::sort_key);
        Ok(())
    }

    /// Emits the steps up to the end of a call.
    #[inline]
    pub fn within(&mut self, call: &Call, enter_ns: i64, exit_ns: i64, emit: &mut impl FnMut(Record)) {
        let mut sent = false;
        let mut posted = false;
        let mut index = self.next;
        while let Some(&Step { time_ns, action, end }) = self.steps.get(index).filter(|step| step.time_ns <= exit_ns) {
            // What happens at the very exit may belong to a call that is entered at that instant.
            let belongs = time_ns < exit_ns
                || match action {
                    Action::Send => call.sends && !sent,
                    Action::Post => call.receives && !posted,
                    Action::Receive => action.fits(call),
                };
            if belongs {
                let inside = time_ns >= enter_ns;
                sent |= inside && action == Action::Send;
                posted |= inside && action == Action::Post;
                self.emit(action, end, inside.then_some(call), emit);
                self.steps[self.next..=index].rotate_right(1);
                self.next += 1;
            }
            index += 1;
        }
    }

    /// Emits the steps that come after the thread's last call.
    pub fn finish(&mut self, emit: &mut impl FnMut(Record)) {
        for step in &self.steps[self.next..] {
            self.emit(step.action, step.end, None, emit);
        }
    }

    fn emit(&self, action: Action, end: usize, call: Option<&Call>, emit: &mut impl FnMut(Record)) {
        let MessageEnd { peer, line, logical_ns, physical_ns, bytes, tag, .. } = self.ends[end];
        let peer = peer as i32;
        // Within a rank, Extrae also writes a record for a task's creation or dependency.
        if peer == self.rank && !call.is_some_and(|call| action.fits(call)) {
            return;
        }
        let envelope = |time_ns| Envelope { time_ns, peer, communicator: None, tag, bytes, message: Some(line) };
        emit(match (action, call) {
            // Paraver does not say which call completes a non-blocking send.
            (Action::Send, Some(call)) if !call.blocks => {
                Record::Send { envelope: envelope(logical_ns), done: Done::Unknown }
            }
            (Action::Send, _) => Record::Send { envelope: envelope(logical_ns), done: Done::InCall },
            (Action::Post, Some(_)) => Record::ReceivePosted { request: line },
            (Action::Post, None) => return,
            (Action::Receive, _) => Record::Received { envelope: envelope(physical_ns), request: Some(line) },
        });
    }
}

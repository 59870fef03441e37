//! Finds the calls that a thread's message records belong to. A record gives only times, which equal those of calls.

use super::items::MessageEnd;
use crate::Result;
use crate::model::{Call, CallKind, Done, Envelope, Record};
use crate::runtime::spill::Bins;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Send,
    Post,
    Receive,
}

/// The message ends of one thread.
#[derive(Default)]
pub(super) struct Messages {
    ends: Vec<MessageEnd>,
    /// The time, the kind and the end of each step, sorted. Those before `next` have been emitted.
    steps: Vec<(i64, Step, usize)>,
    next: usize,
}

impl Messages {
    pub fn load(&mut self, bins: &Bins, bin: usize, buffer: &mut Vec<u8>) -> Result<()> {
        self.ends.clear();
        self.steps.clear();
        self.next = 0;
        self.ends.reserve_exact(bins.size_bytes(bin) / MessageEnd::BYTES);
        bins.read(bin, buffer, |piece| {
            self.ends.extend(piece.as_chunks().0.iter().map(MessageEnd::from_bytes));
            Ok(())
        })?;
        for (index, end) in self.ends.iter().enumerate() {
            if end.is_receive {
                self.steps.extend([(end.logical_ns, Step::Post, index), (end.physical_ns, Step::Receive, index)]);
            } else {
                self.steps.push((end.logical_ns, Step::Send, index));
            }
        }
        self.steps.sort_unstable_by_key(|&(time_ns, step, index)| {
            (time_ns as u128) << 64 | (step as u128) << 62 | index as u128
        });
        Ok(())
    }

    /// Emits the steps up to the end of a call.
    #[inline]
    pub fn within(&mut self, call: &Call, enter_ns: i64, exit_ns: i64, emit: &mut impl FnMut(Record)) {
        let (mut sent, mut posted) = (false, false);
        let mut index = self.next;
        while let Some(&(time_ns, step, end)) = self.steps.get(index).filter(|step| step.0 <= exit_ns) {
            // What happens at the very exit may belong to a call that is entered at that instant.
            let belongs = time_ns < exit_ns
                || match step {
                    Step::Send => call.sends && !sent,
                    Step::Post => call.receives && !posted,
                    Step::Receive => call.kind == CallKind::Completion || (call.receives && call.blocks),
                };
            if belongs {
                let inside = time_ns >= enter_ns;
                sent |= inside && step == Step::Send;
                posted |= inside && step == Step::Post;
                self.emit(step, end, inside.then_some(call), emit);
                self.steps[self.next..=index].rotate_right(1);
                self.next += 1;
            }
            index += 1;
        }
    }

    /// Emits the steps that come after the thread's last call.
    pub fn finish(&mut self, emit: &mut impl FnMut(Record)) {
        self.steps[self.next..].iter().for_each(|&(_, step, end)| self.emit(step, end, None, emit));
    }

    fn emit(&self, step: Step, end: usize, call: Option<&Call>, emit: &mut impl FnMut(Record)) {
        let MessageEnd { peer, line, logical_ns, physical_ns, bytes, tag, .. } = self.ends[end];
        let envelope = |time_ns| Envelope { time_ns, peer, communicator: None, tag, bytes, message: Some(line) };
        emit(match (step, call) {
            // Paraver does not say which call completes a non-blocking send.
            (Step::Send, Some(call)) if !call.blocks => {
                Record::Send { envelope: envelope(logical_ns), done: Done::Unknown }
            }
            (Step::Send, _) => Record::Send { envelope: envelope(logical_ns), done: Done::InCall },
            (Step::Post, Some(_)) => Record::ReceivePosted { request: line },
            (Step::Post, None) => return,
            (Step::Receive, _) => Record::Received { envelope: envelope(physical_ns), request: Some(line) },
        });
    }
}

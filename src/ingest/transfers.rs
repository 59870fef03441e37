//! Charges messages and collectives to the open call, and follows their requests.

use rustc_hash::FxHashMap;

use super::builder::{Builder, OpenCall};
use super::messages::Half;
use crate::model::{CallKind, Collective, Done, Envelope, hash};

/// A thread's sends and receives that have not completed, by their requests.
#[derive(Default)]
pub(super) struct Pending {
    receives: FxHashMap<u64, Posted>,
    sends: FxHashMap<u64, Half>,
}

/// The call and the time at which a receive was posted.
struct Posted {
    seq: Option<i64>,
    time_ns: i64,
}

impl Builder<'_> {
    pub(super) fn collective(&mut self, details: Collective) {
        let Some(OpenCall { event, .. }) = &mut self.thread.call else { return };
        event.details = details;
        event.side.peers = details.communicator.and_then(|id| self.members.get(&id)).copied().unwrap_or(0);
    }

    /// That of the open call, if it is one of MPI.
    pub(super) fn call_seq(&self) -> Option<i64> {
        self.thread.call.as_ref().filter(|call| call.event.kind != CallKind::OpenMp).map(|call| call.event.seq)
    }

    /// Charges a message to the open call, and gives that call's number.
    fn charge_message(&mut self, envelope: &Envelope, is_receive: bool) -> Option<i64> {
        let seq = self.call_seq()?;
        let event = &mut self.thread.call.as_mut()?.event;
        if event.enter_ns > envelope.time_ns {
            return None;
        }
        let peer = hash::of([u64::from(is_receive), envelope.peer as u64, envelope.tag as u64]);
        event.side.peers = event.side.peers.wrapping_add(peer);
        event.details.communicator = event.details.communicator.or(envelope.communicator);
        let bytes = if is_receive { &mut event.details.bytes_received } else { &mut event.details.bytes_sent };
        // One size that is not known keeps the sum negative.
        *bytes = Some(if envelope.bytes < 0 { i64::MIN } else { bytes.unwrap_or(0).saturating_add(envelope.bytes) });
        Some(seq)
    }

    pub(super) fn send(&mut self, envelope: Envelope, done: Done) {
        let post_seq = self.charge_message(&envelope, false);
        let done_seq = post_seq.filter(|_| done == Done::InCall);
        let half =
            Half { id: self.thread.id, is_receive: false, envelope, posted_ns: envelope.time_ns, post_seq, done_seq };
        let Done::With(request) = done else {
            self.outbox.push(half);
            return;
        };
        // A request that is used again without a completion leaves its earlier send unfinished.
        let earlier = self.thread.pending.sends.insert(request, half);
        if let Some(unfinished) = earlier {
            self.outbox.push(unfinished);
        }
    }

    pub(super) fn receive(&mut self, envelope: Envelope, request: Option<u64>) {
        let done_seq = self.charge_message(&envelope, true);
        let posted = match request {
            Some(request) => self.thread.pending.receives.remove(&request),
            None => Some(Posted { seq: done_seq, time_ns: envelope.time_ns }),
        };
        let Posted { seq: post_seq, time_ns: posted_ns } =
            posted.unwrap_or(Posted { seq: None, time_ns: envelope.time_ns });
        self.outbox.push(Half { id: self.thread.id, is_receive: true, envelope, posted_ns, post_seq, done_seq });
    }

    pub(super) fn complete_send(&mut self, request: u64) {
        if let Some(half) = self.thread.pending.sends.remove(&request) {
            self.outbox.push(Half { done_seq: self.call_seq(), ..half });
        }
    }

    pub(super) fn post_receive(&mut self, request: u64) {
        let time_ns = self.thread.call.as_ref().map_or(self.thread.activity.now_ns, |call| call.event.enter_ns);
        self.thread.pending.receives.insert(request, Posted { seq: self.call_seq(), time_ns });
    }

    pub(super) fn cancel(&mut self, request: u64) {
        self.thread.pending.sends.remove(&request);
        self.thread.pending.receives.remove(&request);
    }

    /// Keeps the sends that the thread never completed.
    pub(super) fn end_sends(&mut self) {
        for half in std::mem::take(&mut self.thread.pending.sends).into_values() {
            self.outbox.push(half);
        }
    }
}

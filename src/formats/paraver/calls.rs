//! Follows the calls and regions that a thread enters and leaves. An event's value enters one, and 0 leaves it.

use super::items::{self, Code};
use super::replay::Replay;
use super::types::{self, RegionType};
use crate::model::partitioned::Partitioned;
use crate::model::{Call, Collective, MAX_DEPTH, Operation, Record, RegionEntry, RegionKind, openmp};

/// What a thread is in.
#[derive(Default)]
pub(super) struct Nesting {
    call: Option<OpenCall>,
    pub has_called_mpi: bool,
    pub is_in_openmp: bool,
    /// The codes of the open regions, the outermost first.
    regions: Vec<Code>,
    /// How many of them each of [`types::REGIONS`] has.
    region_counts: [usize; types::REGIONS.len()],
    /// The value of a [`types::REGION_KIND`] that waits for its region.
    stated_kind: u64,
    pub is_too_deep: bool,
    partitioned: Partitioned,
}

/// An MPI call.
#[derive(Clone, Copy)]
struct OpenCall {
    code: Code,
    call: usize,
    enter_ns: i64,
    /// Calls of other types that were entered inside it, as a bit for each type.
    nested: u32,
}

const NESTED_CALLS: &str = "calls nested in other calls";

impl Replay<'_> {
    /// Follows the event at this place among those of the instant. `is_cutters` if the cutter made the instant up.
    #[inline(always)]
    pub(super) fn nesting_event(&mut self, index: usize, is_cutters: bool, emit: &mut impl FnMut(Record)) {
        let (code, value) = self.now.calls[index];
        if code < items::OMP_PARALLEL {
            self.mpi_event(code, value, emit);
        } else if let Some(of_type) = items::region_type(code) {
            // A trace from the tables has OpenMP's usual events only for Paraver to show.
            let is_only_shown = self.trace.scan.facts.is_from_tables && of_type.function != types::USER_FUNCTION;
            match value {
                _ if is_only_shown || is_cutters => {}
                types::END => self.leave_region(index, emit),
                _ => self.enter_region(code, of_type, value, emit),
            }
        } else {
            self.rare_nesting_event(code, value, emit);
        }
    }

    fn rare_nesting_event(&mut self, code: Code, value: u64, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now.time_ns;
        match code {
            items::IGNORED => {}
            items::PARTITIONED.. => {
                let part = usize::from(code - items::PARTITIONED);
                if let Some(event) = self.thread.nesting.partitioned.add(part, value as i64, time_ns) {
                    emit(Record::Partitioned(&event));
                }
            }
            items::REGION_KIND => self.thread.nesting.stated_kind = value,
            items::OMP_ENTRY | items::OMP_EXIT => match self.names.exported_openmp(value) {
                Some((call, site)) if code == items::OMP_ENTRY => emit(Record::Enter { time_ns, call, site }),
                Some(call) => emit(Record::Leave { time_ns, as_call: Some(call) }),
                None => self.set_aside.count("OpenMP events that have no label"),
            },
            _ if self.trace.scan.facts.is_from_tables => {}
            _ => self.openmp_event(code, value, emit),
        }
    }

    #[inline(always)]
    fn mpi_event(&mut self, code: Code, value: u64, emit: &mut impl FnMut(Record)) {
        let bit = 1 << (code - items::MPI);
        let nesting = &mut self.thread.nesting;
        match (&mut nesting.call, value != types::END) {
            (None, true) => self.enter_mpi(code, value, emit),
            (Some(open), true) if open.code == code => {
                self.set_aside.count("calls with no exit, which were ended at the next entry");
                self.leave_mpi(emit);
                self.enter_mpi(code, value, emit);
            }
            (Some(open), true) => {
                open.nested |= bit;
                self.set_aside.count(NESTED_CALLS);
            }
            (Some(open), false) if open.nested & bit != 0 => open.nested &= !bit,
            (Some(open), false) if open.code == code => self.leave_mpi(emit),
            (None, false) if !nesting.has_called_mpi => {
                emit(Record::BeganInCall { time_ns: self.now.time_ns });
                if code == items::MPI_COLLECTIVE {
                    emit(Record::BeganInCollective);
                }
            }
            (_, false) => {}
        }
    }

    fn enter_mpi(&mut self, code: Code, value: u64, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now.time_ns;
        let index = self.names.call(code, value);
        let (call, site) = self.names.entry(index, &self.now.callers);
        emit(Record::Enter { time_ns, call, site });
        let nesting = &mut self.thread.nesting;
        nesting.call = Some(OpenCall { code, call: index, enter_ns: time_ns, nested: 0 });
        nesting.has_called_mpi = true;
        nesting.is_in_openmp = false;
        if !self.now.others.is_empty()
            && let Some(collective) = self.collective(self.names.call_at(index))
        {
            emit(Record::Collective(collective));
        }
    }

    fn collective(&self, call: &Call) -> Option<Collective> {
        let number = |code| self.now.other(code).map(|value| value as i64);
        let communicator = number(items::COMMUNICATOR);
        let found = Collective {
            communicator,
            root: self.root(call, communicator),
            bytes_sent: number(items::BYTES_SENT),
            bytes_received: number(items::BYTES_RECEIVED),
        };
        (found != Collective::default()).then_some(found)
    }

    fn root(&self, call: &Call, communicator: Option<i64>) -> Option<i32> {
        let definitions = &self.trace.definitions;
        if let Some(task) = self.now.other(items::ROOT) {
            return (1..=definitions.ranks as u64).contains(&task).then(|| task as i32 - 1);
        }
        self.now.other(items::IS_ROOT).filter(|&flag| flag != 0)?;
        if !call.operation.is_some_and(Operation::gathers_or_scatters) {
            return Some(self.thread.rank);
        }
        // For these, Extrae flags the rank whose number in the world is the root's position in the communicator.
        let id = communicator.filter(|id| !definitions.first_sides.contains_key(id))?;
        definitions.communicators.get(&id)?.get(self.thread.rank as usize).copied()
    }

    fn leave_mpi(&mut self, emit: &mut impl FnMut(Record)) {
        let Some(open) = self.thread.nesting.call.take() else { return };
        self.messages.within(self.names.call_at(open.call), open.enter_ns, self.now.time_ns, emit);
        self.leave(emit);
    }

    fn leave(&mut self, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now.time_ns;
        emit(Record::Leave { time_ns, as_call: None });
        if self.thread.cuts && self.thread.running_until_ns.or(self.now.running_until_ns).is_none() {
            emit(Record::Cut { time_ns, site: None });
        }
    }

    /// Emits the messages of a call that the thread never left, and those after its last call.
    pub(super) fn finish_messages(&mut self, emit: &mut impl FnMut(Record)) {
        if let Some(open) = self.thread.nesting.call {
            self.messages.within(self.names.call_at(open.call), open.enter_ns, i64::MAX, emit);
        }
        self.messages.finish(emit);
    }

    fn openmp_event(&mut self, code: Code, value: u64, emit: &mut impl FnMut(Record)) {
        let entered = match (code, value) {
            (_, types::END) => None,
            (items::OMP_PARALLEL, _) => Some(openmp::FORK),
            (items::OMP_BARRIER, _) => Some(openmp::BARRIER),
            (items::OMP_LOCK, types::OMP_LOCKING | types::OMP_UNLOCKING) => Some(openmp::LOCK),
            (items::OMP_TASKWAIT, _) | (items::OMP_TASKGROUP, types::OMP_TASKGROUP_END) => Some(openmp::TASKWAIT),
            (items::OMP_RUNTIME, _) => types::runtime_call(value),
            _ => None,
        };
        let nesting = &mut self.thread.nesting;
        if nesting.call.is_some() {
            if entered.is_some() {
                self.set_aside.count(NESTED_CALLS);
            }
        } else if let Some((call, site)) = entered.and_then(|name| self.names.openmp(name, &self.now.callers)) {
            nesting.is_in_openmp = true;
            emit(Record::Enter { time_ns: self.now.time_ns, call, site });
        } else if (value == types::END || code == items::OMP_LOCK) && std::mem::take(&mut nesting.is_in_openmp) {
            self.leave(emit);
        }
    }

    #[inline]
    fn enter_region(&mut self, code: Code, of_type: &RegionType, value: u64, emit: &mut impl FnMut(Record)) {
        let nesting = &mut self.thread.nesting;
        if nesting.regions.len() == MAX_DEPTH {
            nesting.is_too_deep = true;
            return;
        }
        nesting.regions.push(code);
        nesting.region_counts[usize::from(code - items::REGION)] += 1;
        let stated_kind = RegionKind::ALL.get((std::mem::take(&mut nesting.stated_kind) as usize).wrapping_sub(1));
        let line = self.now.take_line(code);
        let named = self.names.region(code, of_type, value, line);
        emit(Record::Open(RegionEntry {
            time_ns: self.now.time_ns,
            region: &named.region,
            kind: stated_kind.copied().unwrap_or(of_type.kind),
            site: named.site.as_ref(),
            is_passive: self.trace.scan.facts.is_from_tables,
        }));
    }

    /// Leaves the innermost region of the event's type, and any that are still open inside it.
    #[inline]
    fn leave_region(&mut self, index: usize, emit: &mut impl FnMut(Record)) {
        let (code, _) = self.now.calls[index];
        let nesting = &mut self.thread.nesting;
        let is_seen = std::mem::take(&mut nesting.stated_kind) != types::UNSEEN_EXIT;
        if nesting.region_counts[usize::from(code - items::REGION)] == 0 {
            if items::region_type(code).is_some_and(|region| region.function == types::USER_FUNCTION) {
                self.set_aside.count("exits of functions with no entry");
            }
            return;
        }
        let time_ns = self.now.time_ns;
        while let Some(inner) = nesting.regions.pop() {
            nesting.region_counts[usize::from(inner - items::REGION)] -= 1;
            // After a parallel region or a task, `ingest` may have the thread wait in an OpenMP call.
            nesting.is_in_openmp |= items::is_call(inner);
            if inner == code {
                emit(Record::Close { time_ns, exit_ns: is_seen.then_some(time_ns) });
                return;
            }
            // The exits of one instant come in any order.
            let later_exit = self.now.calls[index..].iter_mut().find(|event| **event == (inner, types::END));
            emit(Record::Close { time_ns, exit_ns: later_exit.is_some().then_some(time_ns) });
            match later_exit {
                Some((later_code, _)) => *later_code = items::IGNORED,
                None => self.set_aside.count("regions with no exit"),
            }
        }
    }
}

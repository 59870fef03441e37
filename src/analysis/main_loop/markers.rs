//! The calls and functions that could mark the steps, and which of them a user's text names.

use datafusion::arrow::array::RecordBatch;

use crate::Result;
use crate::columnar::BatchExt;
use crate::model::timeline::{Frame, frames};
use crate::model::{Call, CallKind, Flow, Operation};

/// The least that a collective has, unless it only moves input or output.
pub(super) const COLLECTIVE_VOTES: usize = 2;

/// A row of `step_markers.sql`.
pub(super) struct Marker {
    pub symbol: u64,
    /// Such as `MPI_Allreduce in dot (cg.c:7)`.
    pub name: String,
    /// `None` for a function.
    pub call: Option<Call>,
    /// Empty without one.
    site: String,
    pub times: usize,
    pub span_ns: f64,
    pub inside_ns: f64,
    /// Every rank has it. Otherwise each has a call of its own that recurs as often.
    pub is_shared: bool,
    /// A rank makes the call for each of its neighbours, and so a multiple of `times`.
    pub is_per_neighbour: bool,
}

pub(super) fn from_rows(rows: &RecordBatch) -> Result<Vec<Marker>> {
    let calls_before = rows.texts("prev_call")?;
    let calls = rows.texts("next_call")?;
    let regions = rows.texts("region")?;
    let symbols = rows.integers("symbol")?;
    let times = rows.integers("times")?;
    let span_ns = rows.floats("span_ns")?;
    let inside_ns = rows.floats("inside_ns")?;
    let is_shared = rows.flags("is_shared")?;
    let is_per_neighbour = rows.flags("is_per_neighbour")?;
    let mut markers = Vec::new();
    for (row, site) in rows.texts("next_site")?.into_iter().enumerate() {
        let mut name = regions[row].clone().or(calls[row].clone()).unwrap_or_default();
        name.extend(site.as_deref().and_then(|site| frames(site).next()).map(|frame| format!(" in {}", frame.text)));
        name.extend(calls_before[row].as_ref().map(|call| format!(" after {call}")));
        markers.push(Marker {
            symbol: symbols.value(row) as u64,
            name,
            call: calls[row].as_deref().map(Call::named),
            site: site.unwrap_or_default(),
            times: times.value(row) as usize,
            span_ns: span_ns.value(row),
            inside_ns: inside_ns.value(row),
            is_shared: is_shared[row],
            is_per_neighbour: is_per_neighbour[row],
        });
    }
    Ok(markers)
}

impl Marker {
    /// Those of its site, the innermost first.
    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        frames(&self.site).filter(|frame| !frame.text.is_empty())
    }

    /// How surely it marks steps. Ranks agree on a step's result, and gather its output only now and then.
    pub fn votes(&self) -> usize {
        let Some(call) = &self.call else { return 1 };
        match call.operation.map(Operation::flow) {
            Some(Flow::AllToAll) => 6,
            Some(Flow::Barrier) => 3,
            Some(_) if call.operation.is_some_and(Operation::gathers_or_scatters) => 1,
            Some(_) => COLLECTIVE_VOTES,
            // A step has many parallel regions, and no other rank takes part in them.
            None if call.kind == CallKind::OpenMp => 0,
            None => 1,
        }
    }

    /// Among markers that recur equally often, the one with the greatest is taken.
    pub fn sureness(&self) -> (usize, bool, bool) {
        (self.votes(), self.communicates(), self.is_shared && !self.is_per_neighbour)
    }

    /// How many of its calls count as one, on a rank that makes it so often.
    pub fn calls_a_mark(&self, calls: usize) -> usize {
        if self.is_per_neighbour { (calls / self.times).max(1) } else { 1 }
    }

    pub fn is_of_kind(&self, kinds: &[CallKind]) -> bool {
        self.call.as_ref().is_some_and(|call| kinds.contains(&call.kind))
    }

    pub fn communicates(&self) -> bool {
        self.call.is_some() && !self.is_of_kind(&[CallKind::Other, CallKind::OpenMp])
    }

    /// Whether it sees a communication through to its end, and does not only start one.
    pub fn completes(&self) -> bool {
        self.communicates() && self.call.as_ref().is_some_and(|call| call.blocks)
    }

    /// Whether it gives every rank a result, such as a residual or the next time step.
    pub fn is_allreduce(&self) -> bool {
        self.operation() == Some(Operation::Allreduce)
    }

    pub fn moves_input_or_output(&self) -> bool {
        self.is_of_kind(&[CallKind::Io]) || self.operation().is_some_and(Operation::gathers_or_scatters)
    }

    /// Whether it only hands out or collects, or does not communicate at all.
    pub fn could_be_set_up(&self) -> bool {
        self.is_of_kind(&[CallKind::Io, CallKind::Other])
            || self.moves_input_or_output()
            || self.operation() == Some(Operation::Bcast)
    }

    fn operation(&self) -> Option<Operation> {
        self.call.as_ref()?.operation
    }

    fn lies_in(&self, function: &str) -> bool {
        let recorded = self.call.is_none().then_some(self.name.as_str());
        let mut own = self.frames().map(|frame| frame.function).chain(recorded);
        self.name == function || own.any(|own| is_spelling_of(own, function))
    }

    fn is_at(&self, call_or_place: &str) -> bool {
        self.call.as_ref().is_some_and(|call| call.name.text.eq_ignore_ascii_case(call_or_place))
            || self.site == call_or_place
            || self.frames().any(|frame| frame.place == Some(call_or_place) || frame.text == call_or_place)
    }
}

/// The markers that `--step` names.
pub(super) struct Named<'a> {
    pub markers: Vec<&'a Marker>,
    /// Each of their calls is a step, even one that follows another at once. A function may make several in a row.
    pub is_literal: bool,
}

/// A whole name counts before a part of one.
pub(super) fn named<'a>(markers: &'a [Marker], text: &str) -> Option<Named<'a>> {
    let those = |is_literal: bool, is_named: &dyn Fn(&Marker) -> bool| {
        let markers: Vec<&Marker> = markers.iter().filter(|marker| is_named(marker)).collect();
        (!markers.is_empty()).then_some(Named { markers, is_literal })
    };
    those(false, &|marker| marker.call.is_none() && marker.lies_in(text))
        .or_else(|| those(true, &|marker| marker.is_at(text)))
        .or_else(|| those(false, &|marker| marker.lies_in(text)))
        .or_else(|| those(false, &|marker| marker.name.contains(text) || marker.site.contains(text)))
}

/// Whether a function goes by a name in its source, which lacks a namespace or module, and Fortran's underscore.
fn is_spelling_of(function: &str, name: &str) -> bool {
    let ends_in_name = |function: &str| {
        function
            .strip_suffix(name)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with("::") || rest.ends_with("_MOD_"))
    };
    ends_in_name(function) || function.strip_suffix('_').is_some_and(ends_in_name)
}

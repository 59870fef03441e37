//! The stored tables and their columns. `docs/tables.md` says what each means.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{Boolean, Float64, Int32, Int64, Utf8};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::RunCounter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Table {
    Runs,
    Counters,
    Bursts,
    MpiEvents,
    Messages,
    Communicators,
    PartitionEvents,
    CallProfile,
    Matches,
    Merged,
    Substitutes,
}

/// A name, a type, and whether it can be NULL.
type Column = (&'static str, DataType, bool);

const BURSTS: &[Column] = &[
    ("run", Utf8, false),
    ("rank", Int32, false),
    ("thread", Int32, false),
    ("seq", Int64, false),
    ("begin_ns", Int64, false),
    ("end_ns", Int64, false),
    ("duration_ns", Int64, false),
    ("useful_ns", Int64, false),
    ("prev_call", Utf8, true),
    ("next_call", Utf8, true),
    ("prev_site", Utf8, true),
    ("next_site", Utf8, true),
    ("next_call_seq", Int64, true),
    ("epoch", Int64, false),
    ("epoch_seq", Int64, false),
    ("signature", Int64, false),
    ("prev_peers", Int32, false),
    ("next_peers", Int32, false),
    ("prev_bytes", Int64, true),
    ("next_bytes", Int64, true),
    ("failed_polls", Int64, false),
];
const TRUST: &[Column] = &[("origin", Utf8, false), ("confidence", Float64, false)];

impl Table {
    pub const ALL: [Self; 11] = [
        Self::Runs,
        Self::Counters,
        Self::Bursts,
        Self::MpiEvents,
        Self::Messages,
        Self::Communicators,
        Self::PartitionEvents,
        Self::CallProfile,
        Self::Matches,
        Self::Merged,
        Self::Substitutes,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Runs => "runs",
            Self::Counters => "counters",
            Self::Bursts => "bursts",
            Self::MpiEvents => "mpi_events",
            Self::Messages => "messages",
            Self::Communicators => "communicators",
            Self::PartitionEvents => "partition_events",
            Self::CallProfile => "call_profile",
            Self::Matches => "matches",
            Self::Merged => "merged",
            Self::Substitutes => "substitutes",
        }
    }

    pub fn comes_from_merge(self) -> bool {
        matches!(self, Self::Matches | Self::Merged | Self::Substitutes)
    }

    fn columns(self) -> &'static [Column] {
        match self {
            Self::Bursts | Self::Merged => BURSTS,
            Self::Runs => &[
                ("run", Utf8, false),
                ("source", Utf8, false),
                ("format", Utf8, false),
                ("ranks", Int32, false),
                ("threads", Int32, false),
                ("duration_ns", Int64, false),
                ("is_base", Boolean, false),
            ],
            Self::Counters => &[
                ("run", Utf8, false),
                ("name", Utf8, false),
                ("column_name", Utf8, false),
                ("description", Utf8, true),
            ],
            Self::MpiEvents => &[
                ("run", Utf8, false),
                ("rank", Int32, false),
                ("thread", Int32, false),
                ("seq", Int64, false),
                ("call", Utf8, false),
                ("kind", Utf8, false),
                ("enter_ns", Int64, false),
                ("exit_ns", Int64, true),
                ("site", Utf8, true),
                ("communicator", Int64, true),
                ("root", Int32, true),
                ("bytes_sent", Int64, true),
                ("bytes_received", Int64, true),
                ("failed_polls", Int64, false),
            ],
            Self::Messages => &[
                ("run", Utf8, false),
                ("src_rank", Int32, true),
                ("src_thread", Int32, true),
                ("dst_rank", Int32, true),
                ("dst_thread", Int32, true),
                ("communicator", Int64, true),
                ("tag", Int64, true),
                ("bytes", Int64, true),
                ("send_ns", Int64, true),
                ("recv_ns", Int64, true),
                ("send_post_seq", Int64, true),
                ("send_done_seq", Int64, true),
                ("recv_post_seq", Int64, true),
                ("recv_done_seq", Int64, true),
            ],
            Self::Communicators => &[
                ("run", Utf8, false),
                ("communicator", Int64, false),
                ("rank", Int32, false),
                ("position", Int32, false),
            ],
            Self::PartitionEvents => &[
                ("run", Utf8, false),
                ("rank", Int32, false),
                ("thread", Int32, false),
                ("seq", Int64, true),
                ("time_ns", Int64, false),
                ("event", Utf8, false),
                ("request", Int64, true),
                ("round", Int64, true),
                ("partition", Int64, true),
                ("peer", Int64, true),
                ("communicator", Int64, true),
                ("tag", Int64, true),
                ("partitions", Int64, true),
                ("bytes", Int64, true),
            ],
            Self::CallProfile => &[
                ("run", Utf8, false),
                ("rank", Int32, false),
                ("call", Utf8, false),
                ("size_class", Int32, true),
                ("receives", Boolean, false),
                ("calls", Int64, false),
                ("total_ns", Int64, false),
                ("min_ns", Int64, false),
            ],
            Self::Matches => &[
                ("rank", Int32, false),
                ("thread", Int32, false),
                ("seq", Int64, false),
                ("run", Utf8, false),
                ("run_seq", Int64, true),
                ("method", Utf8, false),
                ("confidence", Float64, false),
                ("twin_rank", Int32, true),
                ("twin_thread", Int32, true),
                ("twin_seq", Int64, true),
            ],
            Self::Substitutes => &[
                ("rank", Int32, false),
                ("thread", Int32, false),
                ("seq", Int64, false),
                ("family", Int32, false),
                ("run", Utf8, true),
                ("run_seq", Int64, true),
                ("origin", Utf8, false),
                ("confidence", Float64, false),
                ("twin_rank", Int32, true),
                ("twin_thread", Int32, true),
                ("twin_seq", Int64, true),
            ],
        }
    }

    /// The table's columns. Only `bursts` and `merged` take the counters.
    pub fn schema<'a>(self, counters: impl IntoIterator<Item = &'a RunCounter>) -> SchemaRef {
        let field = |(name, data_type, nullable): &Column| Field::new(*name, data_type.clone(), *nullable);
        let mut fields: Vec<Field> = self.columns().iter().map(field).collect();
        if matches!(self, Self::Bursts | Self::Merged) {
            let counter_type = |counter: &RunCounter| if counter.is_float { Float64 } else { Int64 };
            fields.extend(counters.into_iter().map(|counter| Field::new(&counter.column, counter_type(counter), true)));
        }
        if self == Self::Merged {
            fields.extend(TRUST.iter().map(field));
        }
        Arc::new(Schema::new(fields))
    }
}

/// The column for a counter's name, if no other counter has it.
pub(crate) fn column_name(counter: &str) -> String {
    let lower = counter.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let column = words.join("_");
    let is_taken = BURSTS.iter().chain(TRUST).any(|(name, ..)| *name == column) || RESERVED.contains(&column.as_str());
    if is_taken || !column.starts_with(|c: char| c.is_ascii_alphabetic()) {
        format!("counter_{column}")
    } else {
        column
    }
}

/// Columns that training sets add.
const RESERVED: [&str; 3] = ["lake", "target", "weight"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counter_columns_need_no_quotes_and_hide_no_other_column() {
        let names = ["RESOURCE_STALLS:LOAD", "imc1::CAS:cpu=0", "Total cycles (all)", "Rank", "4K", "\"; --"];
        let columns =
            ["resource_stalls_load", "imc1_cas_cpu_0", "total_cycles_all", "counter_rank", "counter_4k", "counter_"];
        assert_eq!(names.map(column_name), columns);
    }
}

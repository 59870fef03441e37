//! A pack of version 1 does not list its columns. These are the ones that it was written with, and they never change.

use serde::Deserialize;

use super::Kind::{Boolean, Float64, Int32, Int64, Run, Text};
use super::{CORE_TABLES, Column, Kind, Pack, Role, Table, Values};

#[derive(Deserialize)]
struct Header {
    run: serde_json::Value,
    tolerance: u32,
    texts: Vec<String>,
    /// Of the core tables.
    rows: [usize; CORE_TABLES.len()],
    #[serde(default)]
    rare_rows: Vec<(String, usize)>,
}

#[derive(Deserialize)]
struct Counter {
    column: String,
    is_float: bool,
}

/// The pack that a header describes, as yet without values.
pub(super) fn header(json: &[u8]) -> Option<Pack> {
    let Header { run, tolerance, texts, rows, rare_rows } = serde_json::from_slice(json).ok()?;
    let sizes = CORE_TABLES.map(str::to_owned).into_iter().zip(rows).chain(rare_rows);
    let mut tables = sizes.map(|(name, rows)| table(name, rows)).collect::<Option<Vec<_>>>()?;
    let bursts = tables.first_mut()?;
    for Counter { column, is_float } in Vec::deserialize(run.get("counters")?).ok()? {
        let kind = if is_float { Float64 } else { Int64 };
        bursts.columns.push(Column { name: column, kind, is_nullable: true, role: Role::Counter });
    }
    Some(Pack { features: Vec::new(), run, tolerance, texts, tables })
}

fn table(name: String, rows: usize) -> Option<Table> {
    let (columns, measures): (_, &[&str]) = match name.as_str() {
        "bursts" => (BURSTS, &["begin_ns", "duration_ns", "useful_ns"]),
        "mpi_events" => (MPI_EVENTS, &[]),
        "messages" => (MESSAGES, &["send_ns", "recv_ns"]),
        "communicators" => (COMMUNICATORS, &[]),
        "partition_events" => (PARTITION_EVENTS, &["seq", "time_ns", "round"]),
        "call_profile" => (CALL_PROFILE, &[]),
        _ => return None,
    };
    let column = |&(name, kind, is_nullable): &(&str, Kind, bool)| {
        let role = if measures.contains(&name) { Role::Measure } else { Role::Shape };
        Column { name: name.to_owned(), kind, is_nullable, role }
    };
    Some(Table { name, rows, columns: columns.iter().map(column).collect(), values: Values::default() })
}

const NULLABLE: bool = true;
const REQUIRED: bool = false;

const BURSTS: &[(&str, Kind, bool)] = &[
    ("run", Run, REQUIRED),
    ("rank", Int32, REQUIRED),
    ("thread", Int32, REQUIRED),
    ("seq", Int64, REQUIRED),
    ("begin_ns", Int64, REQUIRED),
    ("end_ns", Int64, REQUIRED),
    ("duration_ns", Int64, REQUIRED),
    ("useful_ns", Int64, REQUIRED),
    ("prev_call", Text, NULLABLE),
    ("next_call", Text, NULLABLE),
    ("prev_site", Text, NULLABLE),
    ("next_site", Text, NULLABLE),
    ("next_call_seq", Int64, NULLABLE),
    ("epoch", Int64, REQUIRED),
    ("epoch_seq", Int64, REQUIRED),
    ("signature", Int64, REQUIRED),
    ("prev_peers", Int32, REQUIRED),
    ("next_peers", Int32, REQUIRED),
    ("prev_bytes", Int64, NULLABLE),
    ("next_bytes", Int64, NULLABLE),
    ("failed_polls", Int64, REQUIRED),
];

const MPI_EVENTS: &[(&str, Kind, bool)] = &[
    ("run", Run, REQUIRED),
    ("rank", Int32, REQUIRED),
    ("thread", Int32, REQUIRED),
    ("seq", Int64, REQUIRED),
    ("call", Text, REQUIRED),
    ("kind", Text, REQUIRED),
    ("enter_ns", Int64, REQUIRED),
    ("exit_ns", Int64, NULLABLE),
    ("site", Text, NULLABLE),
    ("communicator", Int64, NULLABLE),
    ("root", Int32, NULLABLE),
    ("bytes_sent", Int64, NULLABLE),
    ("bytes_received", Int64, NULLABLE),
    ("failed_polls", Int64, REQUIRED),
];

const MESSAGES: &[(&str, Kind, bool)] = &[
    ("run", Run, REQUIRED),
    ("src_rank", Int32, NULLABLE),
    ("src_thread", Int32, NULLABLE),
    ("dst_rank", Int32, NULLABLE),
    ("dst_thread", Int32, NULLABLE),
    ("communicator", Int64, NULLABLE),
    ("tag", Int64, NULLABLE),
    ("bytes", Int64, NULLABLE),
    ("send_ns", Int64, NULLABLE),
    ("recv_ns", Int64, NULLABLE),
    ("send_post_seq", Int64, NULLABLE),
    ("send_done_seq", Int64, NULLABLE),
    ("recv_post_seq", Int64, NULLABLE),
    ("recv_done_seq", Int64, NULLABLE),
];

const COMMUNICATORS: &[(&str, Kind, bool)] = &[
    ("run", Run, REQUIRED),
    ("communicator", Int64, REQUIRED),
    ("rank", Int32, REQUIRED),
    ("position", Int32, REQUIRED),
];

const PARTITION_EVENTS: &[(&str, Kind, bool)] = &[
    ("run", Run, REQUIRED),
    ("rank", Int32, REQUIRED),
    ("thread", Int32, REQUIRED),
    ("seq", Int64, NULLABLE),
    ("time_ns", Int64, REQUIRED),
    ("event", Text, REQUIRED),
    ("request", Int64, NULLABLE),
    ("round", Int64, NULLABLE),
    ("partition", Int64, NULLABLE),
    ("peer", Int64, NULLABLE),
    ("communicator", Int64, NULLABLE),
    ("tag", Int64, NULLABLE),
    ("partitions", Int64, NULLABLE),
    ("bytes", Int64, NULLABLE),
];

const CALL_PROFILE: &[(&str, Kind, bool)] = &[
    ("run", Run, REQUIRED),
    ("rank", Int32, REQUIRED),
    ("call", Text, REQUIRED),
    ("size_class", Int32, NULLABLE),
    ("receives", Boolean, REQUIRED),
    ("calls", Int64, REQUIRED),
    ("total_ns", Int64, REQUIRED),
    ("min_ns", Int64, REQUIRED),
];

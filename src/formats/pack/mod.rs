//! A run's tables as one compact file, which stores each repeated structure once. `docs/method/format.md` has the format.
//!
//! A pack lists its own tables and columns, so it is decoded the same whatever the lake's tables have become since.

mod regions;
mod relations;
mod rounding;
mod streams;
mod values;
mod version_1;

use std::collections::BTreeSet;
use std::io::Read;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use self::regions::Tree;
use self::relations::Related;
pub(crate) use self::values::Values;
use crate::runtime::Settings;
use crate::store::Location;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"BURSTPAK";
const VERSION: u32 = 2;
/// The named features that this version knows.
const FEATURES: [&str; 1] = [regions::FEATURE];
/// What packing or unpacking holds in memory for each row of the longest table.
const ROW_BYTES: u64 = 80;
/// The value that stands for NULL, in a column that can hold it.
pub(crate) const NULL: i64 = i64::MIN;
/// A tolerance is given in these parts.
pub(crate) const MILLION: f64 = 1e6;
/// The tables that every pack has.
pub(crate) const CORE_TABLES: [&str; 4] = ["bursts", "mpi_events", "messages", "communicators"];
/// The other tables that a rounded pack can have. Their times are rounded too, or they have none. A sample keeps its time and
/// its burst.
pub(crate) const ROUNDABLE_TABLES: [&str; 5] = [regions::TABLE, "threads", "collective_requests", "samples", "loops"];

fn damaged() -> Error {
    Error::Refused("this pack is damaged or cut short; copy it again".to_owned())
}

/// Refuses a table that is too long for the memory, or for the 32 bits by which its rows are numbered.
pub(crate) fn check_length(rows: u64, settings: &Settings) -> Result<()> {
    if rows > u32::MAX.into() {
        return Err(Error::FormatLimit(format!("a pack holds at most {} rows of a table", u32::MAX)));
    }
    settings.require_bytes(rows * ROW_BYTES, &format!("a pack with {rows} rows in a table"))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Pack {
    /// What a reader must know so as not to misread it.
    #[serde(default)]
    pub features: Vec<String>,
    /// The run as a lake's manifest describes it.
    pub run: serde_json::Value,
    /// How far its values are rounded, in parts per million.
    pub tolerance: u32,
    pub texts: Vec<String>,
    pub tables: Vec<Table>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Table {
    pub name: String,
    pub rows: usize,
    pub columns: Vec<Column>,
    #[serde(skip)]
    pub values: Values,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
    pub is_nullable: bool,
    pub role: Role,
}

/// What a column's integers stand for.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// The run's name. It has no values, because `ingest` chooses it.
    Run,
    /// A place in [`Pack::texts`].
    Text,
    Int32,
    Int64,
    /// The bits of a float.
    Float64,
    Boolean,
}

/// How a column is stored.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    /// A part of what repeats exactly from row to row.
    Shape,
    /// It hardly ever repeats exactly.
    Measure,
    /// A measure that is a hardware counter.
    Counter,
}

impl Role {
    /// For any column but a counter.
    pub fn of(table: &str, column: &str) -> Self {
        match (table, column) {
            ("bursts", "begin_ns" | "duration_ns" | "useful_ns")
            | ("mpi_events", "polling_ns" | "missed_ns")
            | ("messages", "send_ns" | "recv_ns")
            | ("regions", "enter_ns" | "exit_ns" | "exclusive_ns")
            | ("samples", "seq" | "time_ns" | "weight")
            | ("collective_requests", "post_seq" | "done_seq")
            | ("partition_events", "seq" | "time_ns" | "round") => Self::Measure,
            _ => Self::Shape,
        }
    }
}

impl Table {
    /// The names of the shape's columns and of the measures, each in the order in which they are stored.
    fn stored_columns(&self) -> (BTreeSet<&str>, Vec<&str>) {
        let stored = || self.columns.iter().filter(|column| column.kind != Kind::Run);
        let shape = stored().filter(|column| column.role == Role::Shape).map(|column| column.name.as_str());
        let measures = stored().filter(|column| column.role != Role::Shape).map(|column| column.name.as_str());
        (shape.collect(), measures.collect())
    }

    fn has_distinct_columns(&self) -> bool {
        self.columns.iter().map(|column| &column.name).collect::<BTreeSet<_>>().len() == self.columns.len()
    }
}

/// Only as much of a header as every version of it has.
#[derive(Deserialize)]
struct Needs {
    #[serde(default)]
    features: Vec<String>,
}

impl Pack {
    pub fn is_one(file: &Location) -> Result<bool> {
        if file.trace_stem().is_some() {
            return Ok(false);
        }
        let (content, _) = file.open()?;
        let mut start = Vec::new();
        content.take(MAGIC.len() as u64).read_to_end(&mut start).map_err(|cause| Error::reading(file, cause))?;
        Ok(start == MAGIC)
    }

    pub fn encode(mut self) -> Result<Vec<u8>> {
        let incomplete = || Error::Data("the run lacks a table or a column that every pack has".to_owned());
        if let Some(tree) = Tree::of(&mut self.tables) {
            tree.subtract(self.tolerance)?;
            self.features.push(regions::FEATURE.to_owned());
        }
        Related::of(&mut self.tables).ok_or_else(incomplete)?.subtract(self.tolerance)?;
        let mut bytes = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
        streams::put(&mut bytes, &serde_json::to_vec(&self).map_err(std::io::Error::from)?)?;
        for table in self.tables {
            streams::put_table(&mut bytes, &table)?;
        }
        bytes.extend(xxh3_128(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// The pack, and the checksum of its file.
    pub fn read(file: &Location, settings: &Settings) -> Result<(Self, u128)> {
        let bytes = file.read(u64::MAX)?.unwrap_or_default();
        let (content, stated) = bytes.split_last_chunk().ok_or_else(|| Error::file(file, damaged()))?;
        let checksum = xxh3_128(content);
        if checksum != u128::from_le_bytes(*stated) {
            return Err(Error::file(file, damaged()));
        }
        Ok((Self::decode(content, settings).map_err(|failure| failure.in_file(file))?, checksum))
    }

    /// `content` is the file less its checksum.
    pub fn decode(content: &[u8], settings: &Settings) -> Result<Self> {
        let (version, mut rest) =
            content.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
        let mut pack = Self::take_header(u32::from_le_bytes(*version), &mut rest)?;
        for table in &mut pack.tables {
            if !table.has_distinct_columns() || u32::try_from(table.rows).is_err() {
                return Err(damaged());
            }
            check_length(table.rows as u64, settings)?;
            table.values = streams::take_table(&mut rest, table)?;
        }
        Related::of(&mut pack.tables).ok_or_else(damaged)?.add(pack.tolerance)?;
        if pack.features.iter().any(|feature| feature == regions::FEATURE) {
            Tree::of(&mut pack.tables).ok_or_else(damaged)?.add(pack.tolerance)?;
        }
        Ok(pack)
    }

    /// The pack as yet without values.
    fn take_header(version: u32, input: &mut &[u8]) -> Result<Self> {
        if version > VERSION {
            return Err(Error::Refused(format!(
                "this pack has version {version}, and this burstlake reads up to {VERSION}; upgrade burstlake"
            )));
        }
        let header = streams::take(input).ok_or_else(damaged)?;
        let Needs { mut features } = serde_json::from_slice(&header).map_err(|_| damaged())?;
        features.retain(|feature| !FEATURES.contains(&feature.as_str()));
        if !features.is_empty() {
            let unknown = features.join(", ");
            let cause = format!("to read this pack, burstlake needs the feature {unknown}; upgrade burstlake");
            return Err(Error::Refused(cause));
        }
        let pack = if version == 1 { version_1::header(&header) } else { serde_json::from_slice(&header).ok() };
        pack.ok_or_else(damaged)
    }

    /// Whether every value of a text column has its place in [`Self::texts`].
    pub fn has_all_texts(&self) -> Result<bool> {
        for table in &self.tables {
            for column in table.columns.iter().filter(|column| column.kind == Kind::Text) {
                let is_text =
                    |value| (0..self.texts.len() as i64).contains(&value) || (value == NULL && column.is_nullable);
                if !table.values.get(&column.name)?.into_iter().all(is_text) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The latest time in its bursts, calls and regions, which rounding can move past the run's end.
    pub fn last_ns(&self) -> Result<i64> {
        let mut last_ns = 0;
        for table in &self.tables {
            let column = match table.name.as_str() {
                "bursts" => "end_ns",
                "mpi_events" | regions::TABLE if table.values.has("exit_ns") => "exit_ns",
                _ => continue,
            };
            last_ns = table.values.get(column)?.into_iter().fold(last_ns, i64::max);
        }
        Ok(last_ns)
    }
}

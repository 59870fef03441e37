//! Writes Paraver traces: a copy of one with counters added, or a new one from a timeline.

mod copy;
mod header;
mod labels;
mod lines;
mod synthesis;
mod values;

pub(crate) use copy::copy;
pub(crate) use labels::{Labels, OwnCounter};
pub(crate) use lines::Lines;
pub(crate) use synthesis::Synthesis;

use super::BYTE_ORDER_MARK;
use crate::model::{Thread, ThreadKind};

/// The content of the files beside a `.prv`.
pub(crate) struct SideFiles {
    pub pcf: Vec<u8>,
    pub row: Vec<u8>,
}

/// Text with line feeds alone and no byte-order mark. Paraver loses the labels of a `.pcf` with other line ends.
pub(crate) fn clean_text(text: &[u8]) -> Vec<u8> {
    let lines = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).split(|&byte| byte == b'\n');
    let lines: Vec<&[u8]> = lines.flat_map(|line| line.trim_ascii_end().split(|&byte| byte == b'\r')).collect();
    lines.join(&b'\n')
}

/// A `.row` that names these threads, and these nodes if there are any.
pub(crate) fn row_file<'a>(threads: impl Iterator<Item = &'a Thread>, nodes: &[&str]) -> Vec<u8> {
    let mut text = String::new();
    if !nodes.is_empty() {
        let names: String = nodes.iter().map(|node| labels::one_line(node) + "\n").collect();
        text += &format!("LEVEL NODE SIZE {}\n{names}\n", nodes.len());
    }
    let name = |thread: &Thread| {
        let kind = match thread.kind {
            ThreadKind::Cpu => "THREAD ",
            ThreadKind::Gpu => "GPU-",
            ThreadKind::Other => "METRICS ",
        };
        format!("{kind}1.{}.{}\n", thread.id.rank + 1, thread.id.thread + 1)
    };
    let names: Vec<String> = threads.map(name).collect();
    text += &format!("LEVEL THREAD SIZE {}\n{}", names.len(), names.concat());
    text.into_bytes()
}

/// Begins a record.
#[inline]
fn push_kind(text: &mut Vec<u8>, kind: u64) {
    text.push(b'0' + kind as u8);
}

/// Appends `:a:b:c`.
#[inline]
fn push_fields<const N: usize>(text: &mut Vec<u8>, fields: [i64; N]) {
    for field in fields {
        text.push(b':');
        text.extend_from_slice(itoa::Buffer::new().format(field).as_bytes());
    }
}

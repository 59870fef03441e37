//! The readers of traces, built without DataFusion, which would take an hour under the fuzzer's instrumentation.

#![allow(dead_code, unused_imports)]

#[path = "../../../src/formats/mod.rs"]
mod formats;
#[path = "../../../src/model/mod.rs"]
mod model;
#[path = "../../../src/runtime/mod.rs"]
mod runtime;
#[path = "../../../src/store/mod.rs"]
mod store;

use formats::{Trace, otf2, paraver};
use model::Record;
use runtime::{Error, Result, Settings};

/// What separates the files in one input.
const SEPARATOR: &[u8] = b"\n====\n";

fn files(mut input: &[u8]) -> impl FnMut() -> Vec<u8> {
    move || {
        let end = memchr::memmem::find(input, SEPARATOR).unwrap_or(input.len());
        let file = input[..end].to_vec();
        input = &input[input.len().min(end + SEPARATOR.len())..];
        file
    }
}

/// Replays some threads, and checks what the burst builder relies on.
fn replay(trace: Trace) {
    let mut replay = trace.replay();
    let definitions = trace.definitions();
    for thread in 0..definitions.threads.len().min(8) {
        let mut last_ns = 0;
        let mut depth = 0usize;
        let _ = replay.thread(thread, &mut |record| {
            if let Some(time_ns) = time_of(&record) {
                assert!((last_ns..=model::MAX_NS as i64).contains(&time_ns), "time runs backwards or out of range");
                last_ns = time_ns;
            }
            match record {
                Record::Open(_) => depth += 1,
                Record::Close { .. } => depth = depth.checked_sub(1).expect("a region is left that was not entered"),
                Record::Reading { group, values, .. } => {
                    let count = definitions.counter_groups[group].len();
                    assert!(values.iter().all(|(place, _)| usize::from(*place) < count), "a counter is in no group");
                }
                Record::Send { envelope, .. } | Record::Received { envelope, .. } => {
                    assert!((0..definitions.ranks as i32).contains(&envelope.peer), "a peer is no rank");
                }
                _ => {}
            }
            assert!(depth <= model::MAX_DEPTH, "regions nest past the limit");
        });
    }
}

fn time_of(record: &Record) -> Option<i64> {
    match *record {
        Record::Begin { time_ns }
        | Record::Resume { time_ns }
        | Record::Pause { time_ns }
        | Record::Untraced { time_ns, .. }
        | Record::Reading { time_ns, .. }
        | Record::Baseline { time_ns, .. }
        | Record::Close { time_ns, .. }
        | Record::Enter { time_ns, .. }
        | Record::Leave { time_ns, .. } => Some(time_ns),
        Record::Open(entry) => Some(entry.time_ns),
        _ => None,
    }
}

/// The input is a `.prv`, a `.pcf` and a `.row`.
pub fn paraver(input: &[u8]) {
    let mut next = files(input);
    let input = paraver::Input {
        prv_name: String::new(),
        prv: Box::new(std::io::Cursor::new(next())),
        pcf: Some((String::new(), next().into())),
        row: Some(next().into()),
    };
    let options = paraver::ScanOptions { workers: 1, block_bytes: 1024, budget_bytes: 1 << 20, allow_truncated: true };
    if let Ok(trace) = paraver::Trace::read(input, options) {
        replay(Trace::Paraver(Box::new(trace)));
    }
}

/// The input is an anchor, the global definitions, and the definitions and events of locations 0 and 1.
pub fn otf2(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let mut next = files(input);
    std::fs::create_dir(folder.path().join("t")).unwrap();
    for name in ["t.otf2", "t.def", "t/0.def", "t/0.evt", "t/1.def", "t/1.evt"] {
        std::fs::write(folder.path().join(name), next()).unwrap();
    }
    let anchor = store::Location::parse(folder.path().join("t.otf2").to_str().unwrap(), &Settings::default()).unwrap();
    if let Ok(trace) = otf2::Trace::open(&anchor) {
        replay(Trace::Otf2(Box::new(trace)));
    }
}

/// The input is a pack less its checksum, in pieces. Every second piece is a stream's content, and gets compressed.
pub fn pack(input: &[u8]) {
    let mut next = files(input);
    let mut content = Vec::new();
    for piece in 0..=memchr::memmem::find_iter(input, SEPARATOR).count() {
        if piece % 2 == 0 {
            content.extend(next());
        } else {
            let packed = zstd::bulk::compress(&next(), 1).unwrap();
            content.extend((packed.len() as u64).to_le_bytes());
            content.extend(packed);
        }
    }
    if let Ok(pack) = formats::pack::Pack::decode(&content, &Settings::default()) {
        let _ = (pack.has_all_texts(), pack.last_ns());
        let is_whole = |table: &formats::pack::Table| {
            table.values.names().iter().all(|name| table.values.get(name).unwrap().len() == table.rows)
        };
        assert!(pack.tables.iter().all(is_whole), "a column is shorter than its table");
    }
}

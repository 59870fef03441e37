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
    let (mut replay, definitions) = (trace.replay(), trace.definitions());
    for thread in 0..definitions.threads.len().min(8) {
        let mut last_ns = 0;
        let _ = replay.thread(thread, &mut |record| match record {
            Record::Resume { time_ns }
            | Record::Pause { time_ns }
            | Record::Reading { time_ns, .. }
            | Record::Enter { time_ns, .. }
            | Record::Leave { time_ns, .. } => {
                assert!((last_ns..=model::MAX_NS as i64).contains(&time_ns), "time runs backwards or out of range");
                last_ns = time_ns;
            }
            Record::Send { envelope, .. } | Record::Received { envelope, .. } => {
                assert!((0..definitions.ranks as i32).contains(&envelope.peer), "a peer is no rank");
            }
            _ => {}
        });
    }
}

/// The input is a `.prv` and then a `.pcf`.
pub fn paraver(input: &[u8]) {
    let mut next = files(input);
    let input = paraver::Input {
        prv_name: String::new(),
        prv: Box::new(std::io::Cursor::new(next())),
        pcf: Some((String::new(), next().into())),
    };
    let options = paraver::ScanOptions { workers: 1, block_bytes: 1024, budget_bytes: 1 << 20, allow_truncated: true };
    if let Ok(trace) = paraver::Trace::read(input, options) {
        replay(Trace::Paraver(Box::new(trace)));
    }
}

/// The input is an anchor, the global definitions, and the definitions and events of location 0.
pub fn otf2(input: &[u8]) {
    let (folder, mut next) = (tempfile::tempdir().unwrap(), files(input));
    std::fs::create_dir(folder.path().join("t")).unwrap();
    ["t.otf2", "t.def", "t/0.def", "t/0.evt"]
        .iter()
        .for_each(|name| std::fs::write(folder.path().join(name), next()).unwrap());
    let anchor = store::Location::parse(folder.path().join("t.otf2").to_str().unwrap(), &Settings::default()).unwrap();
    if let Ok(trace) = otf2::Trace::open(&anchor) {
        replay(Trace::Otf2(Box::new(trace)));
    }
}

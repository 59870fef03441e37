//! OTF2 archives that we write and read back. `tests/reference` holds both sides against the official library.

use proptest::prelude::*;

use crate::outputs::assert_round_trip;
use crate::prv::*;
use crate::sandbox::{Sandbox, project, seeded};

proptest! {
    #![proptest_config(seeded(5))]
    #[test]
    fn any_merge_survives_otf2_and_the_way_back(steps in steps(), dropped in 0..8usize) {
        let sandbox = Sandbox::new();
        program(&steps, &["A"], &[1]).save(&sandbox, "x");
        program(&steps[dropped..], &["B"], &[2]).save(&sandbox, "y");
        sandbox.ok(&["ingest", "x.prv", "--lake", "plain"]);
        sandbox.ok(&["export", "-o", "x.otf2", "--lake", "plain"]);
        sandbox.ok(&["merge", "x.otf2", "y.prv", "--force", "--no-estimate"]);
        for file in ["out.otf2", "out.prv"] {
            sandbox.ok(&["export", "-o", file]);
            assert_round_trip(&sandbox, file, "a, b");
        }
    }
}

#[test]
fn the_sample_converts_to_an_archive_that_merges_with_paraver_runs() {
    let sandbox = Sandbox::merged();
    sandbox.ok(&["export", "-o", "merged.otf2"]);
    assert_round_trip(&sandbox, "merged.otf2", "sw_blocks, sw_loads, sw_stores, cpu_time_ns");
    sandbox.ok(&["export", "-o", "run2.otf2", "--run", "run2"]);
    sandbox.ok(&["merge", &crate::sandbox::sample(2), "copy=run2.otf2", "--lake", "mixed"]);
    assert_eq!(sandbox.rows_in("mixed", "SELECT count(*) FROM matches WHERE run_seq IS DISTINCT FROM seq"), "0");
}

#[test]
fn a_bad_archive_is_named_with_the_cause() {
    let sandbox = Sandbox::new();
    let mut prv = Prv::new(1, &["A"]);
    (0..8000).for_each(|k| _ = prv.burst(0, &[k], SEND, 1));
    prv.save(&sandbox, "x");
    sandbox.ok(&["merge", "x.prv"]);
    sandbox.ok(&["export", "-o", "t.otf2"]);
    assert!(
        std::fs::metadata(sandbox.path("t/0.evt")).unwrap().len() > 256 << 10,
        "the events must fill several chunks"
    );
    assert_round_trip(&sandbox, "t.otf2", "a");
    let damage = |file: &str, change: &dyn Fn(&mut Vec<u8>), words: &str| {
        let whole = std::fs::read(sandbox.path(file)).unwrap();
        let mut damaged = whole.clone();
        change(&mut damaged);
        sandbox.write(file, damaged);
        assert!(sandbox.refuses(&["ingest", "t.otf2"], words).contains(file));
        sandbox.write(file, whole);
    };
    damage("t/0.evt", &|bytes| bytes.truncate(256 << 10), "truncated");
    damage("t/0.evt", &|bytes| bytes.truncate(1000), "truncated");
    damage("t/0.evt", &|bytes| drop(bytes.drain(..256 << 10)), "a chunk is missing");
    damage("t.def", &|bytes| bytes[19..28].fill(0xFF), "larger than the file");
    damage("t.otf2", &|bytes| bytes[28] = 2, "SIONlib");
    damage("t.otf2", &|bytes| bytes[29] = 2, "zlib");
    damage("t.otf2", &|bytes| bytes[2] = b'X', "not the anchor file");
    std::fs::remove_file(sandbox.path("t/0.evt")).unwrap();
    sandbox.refuses(&["ingest", "t.otf2"], "t/0.evt: this event file is missing");
}

/// A sandbox with a copy of a case's archive in `t`.
fn with_archive(case: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("t/traces")).unwrap();
    for file in ["t/traces.otf2", "t/traces.def", "t/traces/0.def", "t/traces/0.evt"] {
        sandbox.write(file, std::fs::read(project(&format!("tests/data/cases/{case}/{file}"))).unwrap());
    }
    sandbox
}

fn assert_exported_from_tables(sandbox: &Sandbox, cause: &str) {
    let warnings = sandbox.ok(&["export", "-o", "out.otf2"]).err;
    assert!(warnings.contains(cause) && warnings.contains("built from the tables"), "{warnings}");
    sandbox.ok(&["ingest", "out.otf2", "--lake", "back"]);
    let times = "SELECT begin_ns, end_ns, useful_ns FROM bursts ORDER BY 1";
    assert_eq!(sandbox.rows_in("back", times), sandbox.rows(times));
}

#[test]
fn an_archive_that_maps_the_ids_of_the_added_metrics_is_built_from_the_tables() {
    let sandbox = with_archive("otf2-waiting");
    let definitions = std::fs::read(sandbox.path("t/traces/0.def")).unwrap();
    let header = &definitions[..18];
    // A sparse table of metrics, with one pair: the local id 0 is the global id 7.
    let mapping = [5, 7, 5, 1, 1, 1, 0, 1, 7];
    sandbox.write("t/traces/0.def", [header, &mapping, &[2, 1]].concat());
    sandbox.ok(&["merge", "t"]);
    assert_exported_from_tables(&sandbox, "cannot be copied");
}

#[test]
fn an_archive_that_lost_a_file_is_built_from_the_tables_unless_it_was_asked_for() {
    let sandbox = with_archive("otf2-waiting");
    sandbox.ok(&["merge", "t"]);
    std::fs::remove_file(sandbox.path("t/traces/0.evt")).unwrap();
    sandbox.refuses(&["export", "-o", "out.otf2", "--source", "t"], "this event file is missing");
    assert_exported_from_tables(&sandbox, "can no longer be read");
}

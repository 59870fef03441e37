//! Nothing is lost: no lake's rows, no input, and no value to a flipped bit.

use burstlake::{Lake, Settings, SqlOptions};

use crate::growth::commit_as_later_version;
use crate::lake::two_runs;
use crate::prv::*;
use crate::sandbox::{Sandbox, sample};

const LOST: &str = "newest manifest is missing";

fn delete_manifest(sandbox: &Sandbox, version: u64) {
    std::fs::remove_file(sandbox.path(&format!("lake/_burstlake/manifests/{version:08}.json"))).unwrap();
}

fn assert_every_command_refuses(sandbox: &Sandbox) {
    for command in [&["ingest", "z=x.prv"][..], &["merge", "x.prv"], &["remove", "x"], &["clean"], &["info"]] {
        sandbox.refuses(command, LOST);
    }
}

#[test]
fn a_lake_that_lost_its_manifests_keeps_its_files() {
    let sandbox = two_runs();
    delete_manifest(&sandbox, 1);
    assert_every_command_refuses(&sandbox);

    let sandbox = two_runs();
    sandbox.ok(&["ingest", "z=y.prv"]);
    delete_manifest(&sandbox, 2);
    assert_every_command_refuses(&sandbox);
    delete_manifest(&sandbox, 1);
    assert_every_command_refuses(&sandbox);
}

#[test]
fn a_lake_of_version_1_does_not_fall_back_to_an_older_manifest() {
    let sandbox = Sandbox::new();
    sandbox.copy_lake("lake-v1-recorded");
    Prv::new(1, &["A"]).burst(0, &[5], SEND, 1).save(&sandbox, "x");
    delete_manifest(&sandbox, 2);
    assert_every_command_refuses(&sandbox);
}

#[test]
fn a_backup_with_old_files_does_not_fall_back_to_an_older_manifest() {
    let sandbox = two_runs();
    let older = sandbox.files("lake");
    sandbox.ok(&["ingest", "z=y.prv"]);
    for (path, content) in older {
        if let Some(content) = content {
            std::fs::write(path, content).unwrap();
        }
    }
    delete_manifest(&sandbox, 2);
    assert_every_command_refuses(&sandbox);
}

/// Runs `check` while the first `old` in the first manifest is `new`.
fn with_damaged_manifest<T>(sandbox: &Sandbox, old: &str, new: &str, check: impl FnOnce() -> T) {
    let path = sandbox.path("lake/_burstlake/manifests/00000001.json");
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(text.contains(old), "{old}");
    std::fs::write(&path, text.replacen(old, new, 1)).unwrap();
    check();
    std::fs::write(&path, text).unwrap();
}

#[test]
fn a_flipped_bit_in_a_manifest_is_refused() {
    let names = [(r#""mpi_events""#, r#""mpi_eventr""#), (r#""merge""#, r#""mergd""#), (r#"n": "a""#, r#"n": "c""#)];
    let numbers = [(r#""rows": 1"#, r#""rows": 0"#), ("bursts/00000001", "bursts/00000003")];
    let (new, old) = (two_runs(), Sandbox::new());
    old.copy_lake("lake-v1");
    let of_new = names.iter().chain(&numbers).map(|flip| (&new, flip));
    for (sandbox, (from, to)) in of_new.chain(names.iter().map(|flip| (&old, flip))) {
        with_damaged_manifest(sandbox, from, to, || sandbox.refuses(&["clean"], "the manifest is damaged"));
    }
    // Version 1 has no checksum to show this one, so the file stays and can be given its name back.
    with_damaged_manifest(&old, "bursts/00000001", "bursts/00000003", || old.ok(&["clean"]));
    old.ok(&["info", "--verify"]);
}

#[test]
fn a_manifest_of_another_length_or_without_its_seal_is_refused() {
    let sandbox = two_runs();
    let text = sandbox.read("lake/_burstlake/manifests/00000001.json");
    let seal = text.lines().find(|line| line.contains(r#""seal""#)).unwrap();
    let edits = [
        (r#""duration_ns": "#, r#""duration_ns": 1"#),
        (r#""rows": 1"#, r#""rows":1"#),
        (r#""format_version": 2"#, r#""format_version": 1"#),
        (seal, ""),
        (seal, r#""seal": "","#),
    ];
    for (from, to) in edits {
        for command in [&["info", "--verify"][..], &["sql", "SELECT * FROM runs"], &["clean"]] {
            with_damaged_manifest(&sandbox, from, to, || sandbox.refuses(command, "the manifest is damaged"));
        }
    }
}

#[test]
fn a_manifest_of_version_1_must_have_its_base_and_the_rows_of_its_files() {
    let sandbox = Sandbox::new();
    sandbox.copy_lake("lake-v1");
    with_damaged_manifest(&sandbox, r#""base": "x""#, r#""base": "other""#, || {
        sandbox.refuses(&["export", "-o", "out.csv"], "the base 'other' is none of the merged runs")
    });
    with_damaged_manifest(&sandbox, r#""rows": 2"#, r#""rows": 71"#, || {
        sandbox.refuses(&["info", "--verify"], "rows, and the manifest says 71");
        sandbox.refuses(&["pack", "--run", "x", "-o", "x.pack"], "rows, and the manifest says 71");
    });
}

#[test]
fn a_file_system_without_hard_links_is_refused_before_the_work() {
    let mut sandbox = Sandbox::new();
    sandbox.write("links.c", "#include <errno.h>\nint linkat() { errno = EXDEV; return -1; }");
    assert!(sandbox.program("cc").args(["-shared", "-fPIC", "links.c", "-o", "links.so"]).status().unwrap().success());
    sandbox.variables.push(("LD_PRELOAD".to_owned(), sandbox.path("links.so").display().to_string()));
    sandbox.refuses(&["ingest", &sample(1)], "no hard links between folders");
}

#[test]
fn a_crash_in_the_first_commit_is_recovered_from() {
    // Just before its manifest, a writer has each file in its table's folder and in its staging folder.
    let sandbox = two_runs();
    delete_manifest(&sandbox, 1);
    for (path, content) in sandbox.files("lake") {
        if let Some((_, name)) = path.file_name().unwrap().to_str().unwrap().split_once('-') {
            sandbox.write(&format!("lake/_burstlake/staging/{}/{name}", "a".repeat(32)), content.unwrap());
        }
    }
    sandbox.refuses(&["info"], "no lake is here");
    sandbox.ok(&["ingest", "y.prv"]);
    assert_eq!(sandbox.rows("SELECT run, b FROM bursts"), "y,6");
    sandbox.assert_tidy("lake");
}

/// With the archive `t/traces.otf2` as its one run.
fn archive() -> Sandbox {
    let sandbox = Sandbox::new();
    Prv::new(2, &["A"]).burst(0, &[5], SEND, 1).burst(1, &[6], RECV, 2).save(&sandbox, "x");
    sandbox.ok(&["ingest", "x.prv", "--lake", "first"]);
    sandbox.ok(&["export", "--lake", "first", "-o", "t/traces.otf2"]);
    sandbox.ok(&["merge", "t/traces.otf2"]);
    sandbox
}

#[test]
fn no_file_of_an_input_is_overwritten() {
    let sandbox = archive();
    std::fs::rename(sandbox.path("t/traces/1.evt"), sandbox.path("moved.evt")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("moved.evt"), sandbox.path("t/traces/1.evt")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("t/traces"), sandbox.path("link")).unwrap();
    let attempts = [
        ("report", "t/traces.def"),
        ("pack", "t/traces/0.evt"),
        ("pack", "t/../link/0.def"),
        ("pack", "moved.evt"),
        ("export", "t/traces.OTF2"),
        ("export", "t/traces/rows.csv"),
        ("export", "link.otf2"),
    ];
    for (command, output) in attempts {
        sandbox.refuses(&[command, "-o", output, "--force"], "this is an input");
    }
    std::fs::rename(sandbox.path("x.pcf"), sandbox.path("x.PCF")).unwrap();
    sandbox.refuses(&["report", "--lake", "first", "-o", "x.PCF", "--force"], "this is an input");
    sandbox.ok(&["export", "-o", "t/other.otf2"]);
}

#[test]
fn a_pack_has_no_side_files_to_protect() {
    let sandbox = two_runs();
    sandbox.ok(&["pack", "--run", "x", "-o", "p.pack"]);
    sandbox.ok(&["ingest", "p.pack", "--lake", "back"]);
    sandbox.ok(&["export", "--lake", "back", "-o", "p.prv"]);
}

#[test]
fn the_trace_that_source_names_is_an_input_too() {
    let sandbox = archive();
    std::fs::rename(sandbox.path("t"), sandbox.path("u")).unwrap();
    sandbox.refuses(&["export", "--source", "u", "-o", "u/traces.Otf2", "--force"], "this is an input");
}

#[test]
fn a_trace_that_moved_and_was_ingested_again_is_still_an_input() {
    let sandbox = archive();
    std::fs::rename(sandbox.path("t"), sandbox.path("u")).unwrap();
    sandbox.ok(&["ingest", "t=u"]);
    sandbox.refuses(&["export", "-o", "u/traces.otf2", "--force"], "this is an input");
}

#[test]
fn no_part_of_an_output_lands_in_a_lakes_folders() {
    let sandbox = archive();
    for output in ["lake/merged.otf2", "lake/_burstlake.otf2", "lake/call_profile.otf2", "first/bursts/x.parquet"] {
        sandbox.refuses(&["export", "-o", output, "--force"], "the lake's own folders");
    }
    sandbox.refuses(&["export", "-o", "lake.otf2", "--force"], "would be the lake's");
    sandbox.refuses(&["report", "-o", "lake/call_profile"], "the lake's own folders");
    sandbox.refuses(&["ingest", "x.prv", "--lake", "lake/merged/inner"], "the lake's own folders");
    sandbox.ok(&["export", "-o", "lake/merged.parquet"]);
}

#[test]
fn nothing_is_printed_or_written_from_a_file_with_a_flipped_bit() {
    let sandbox = Sandbox::new();
    let value = 0x1234_5678_u64;
    for (run, counter) in [("x", "A"), ("y", "B")] {
        let mut trace = Prv::new(1, &[counter]);
        for _ in 0..8 {
            trace.burst(0, &[value], SEND, 1);
        }
        trace.save(&sandbox, run);
    }
    sandbox.ok(&["merge", "x.prv", "y.prv"]);
    for (path, content) in sandbox.files("lake/bursts").into_iter().chain(sandbox.files("lake/merged")) {
        let mut content = content.unwrap();
        let place = content.windows(8).position(|bytes| bytes == value.to_le_bytes()).unwrap();
        content[place] ^= 1;
        std::fs::write(path, content).unwrap();
    }
    let commands = [
        "merge",
        "pack --run y -o out",
        "dataset --target a --min-duration 0 -o out",
        "export -o out.prv",
        "export --run y -o out.parquet",
        "report -o out",
        "sql -f q.sql -o out.csv",
        "sql -f q.sql",
        "hotspots",
    ];
    sandbox.write("q.sql", "CREATE VIEW v AS SELECT * FROM readings; SELECT * FROM v");
    for command in commands {
        sandbox.refuses(&command.split(' ').collect::<Vec<_>>(), "its checksum has changed");
    }
    sandbox.ok(&["merge", "x.prv", "y.prv", "--replace"]);
    assert_eq!(sandbox.rows("SELECT DISTINCT a, b FROM merged"), format!("{value},{value}"));
}

/// Flips one bit at a time, all over the file of `merged`. Gives how many of the flips the query refused.
fn refused_flips(sandbox: &Sandbox, query: &str, flips: u64) -> u64 {
    let lake = Lake::open(sandbox.path("lake").to_str().unwrap(), &Settings::default()).unwrap();
    let mut options = SqlOptions::default();
    options.query = Some(query.to_owned());
    let answer = || {
        let mut printed = Vec::new();
        lake.sql(&options, &mut printed).map(|_| printed)
    };
    let right = answer().unwrap();
    let (path, intact) = sandbox.files("lake/merged").pop_first().unwrap();
    let (name, intact) = (path.file_name().unwrap().to_str().unwrap(), intact.unwrap());
    let mut refused = 0;
    for seed in 0..flips {
        let bit = xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) as usize % (8 * intact.len());
        let mut content = intact.clone();
        content[bit / 8] ^= 1 << (bit % 8);
        std::fs::write(&path, content).unwrap();
        match answer() {
            Ok(printed) => assert!(printed == right, "bit {bit} changed the answer"),
            Err(error) => {
                let is_named = error.to_string().contains(&format!("{name}: this file of the lake is damaged"));
                assert!(is_named, "bit {bit}: {error}");
                refused += 1;
            }
        }
    }
    std::fs::write(&path, intact).unwrap();
    refused
}

#[test]
fn no_flipped_bit_changes_an_answer() {
    const FLIPS: u64 = 60;
    let sums = "SELECT count(*), sum(useful_ns), sum(sw_blocks), sum(sw_loads) FROM merged WHERE rank > 1";
    let sandbox = Sandbox::new();
    sandbox.ok(&["merge", &sample(1), &sample(2)]);
    let refused = refused_flips(&sandbox, sums, FLIPS);
    assert!(0 < refused && refused < FLIPS, "only the columns that are read are checked: {refused}");

    // Most of a small file is its footer.
    assert!(refused_flips(&two_runs(), "SELECT * FROM merged WHERE rank = 0", FLIPS) > FLIPS / 2);

    let old = Sandbox::new();
    old.copy_lake("lake-v1");
    assert_eq!(refused_flips(&old, "SELECT sum(a) FROM merged", FLIPS), FLIPS);
}

#[test]
fn a_file_that_has_only_the_checksum_of_its_whole_is_checked_when_it_is_opened() {
    let sandbox = two_runs();
    commit_as_later_version(&sandbox, |next| {
        next["merge"]["files"]["merged"][0].as_object_mut().unwrap().remove("tail").unwrap();
    });
    assert_eq!(sandbox.rows("SELECT a, b FROM merged"), "5,6");
    let (path, content) = sandbox.files("lake/merged").pop_first().unwrap();
    let mut content = content.unwrap();
    content[10] ^= 1;
    std::fs::write(&path, content).unwrap();
    sandbox.refuses(&["sql", "SELECT b FROM merged"], "its checksum has changed");
    assert_eq!(sandbox.rows("SELECT sum(a) FROM bursts"), "5");
}

//! The lake's promises to writers and readers.

use std::time::{Duration, SystemTime};

use crate::prv::*;
use crate::sandbox::{Sandbox, sample};

pub fn two_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    Prv::new(1, &["A"]).burst(0, &[5], SEND, 1).save(&sandbox, "x");
    Prv::new(1, &["B"]).burst(0, &[6], SEND, 1).save(&sandbox, "y");
    sandbox.ok(&["merge", "x.prv", "y.prv"]);
    sandbox
}

pub fn ingest_eight_at_once(sandbox: &Sandbox, lake: &str) {
    let start = |run| {
        sandbox
            .command(&["ingest", &format!("r{run}={}", sample(1)), "--lake", lake])
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    };
    let children: Vec<_> = (0..8).map(start).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(sandbox.rows_in(lake, "SELECT count(DISTINCT run), count(*) FROM bursts"), format!("8,{}", 8 * 1829));
}

#[test]
fn eight_concurrent_ingests_all_land() {
    let sandbox = Sandbox::new();
    ingest_eight_at_once(&sandbox, "lake");
    sandbox.assert_tidy("lake");
}

#[test]
fn a_stale_merge_is_served_with_a_warning() {
    let sandbox = two_runs();
    sandbox.refuses(&["remove", "y", "z"], "no run 'z'");
    assert!(sandbox.ok(&["remove", "y"]).err.contains("stale: y was removed"));
    sandbox.ok(&["ingest", "z=y.prv"]);
    assert!(sandbox.ok(&["sql", "SELECT b FROM merged"]).err.contains("stale: z was added, y was removed"));
    assert_eq!(sandbox.ok(&["sql", "SELECT b FROM bursts"]).err, "");
    sandbox.refuses(&["validate"], "stale");
    sandbox.ok(&["merge"]);
    assert_eq!(sandbox.ok(&["sql", "SELECT b FROM merged"]).err, "");
    sandbox.assert_tidy("lake");
}

#[test]
fn clean_deletes_leftovers_and_spares_live_writers_and_strangers() {
    let (sandbox, [dead, live]) = (two_runs(), ["a", "b"].map(|digit| digit.repeat(32)));
    let leftovers = [format!("lake/bursts/00000002-{dead}.parquet"), format!("lake/_burstlake/staging/{dead}/alive")];
    let spared = [format!("lake/_burstlake/staging/{live}/alive"), "lake/bursts/mine.parquet".to_owned()];
    leftovers.iter().chain(&spared).for_each(|file| sandbox.write(file, ""));
    let heartbeat = std::fs::File::options().write(true).open(sandbox.path(&leftovers[1])).unwrap();
    heartbeat.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    assert_eq!(sandbox.ok(&["clean"]).out, "Deleted 2 leftover files.\n");
    assert!(
        leftovers.iter().all(|file| !sandbox.path(file).exists())
            && spared.iter().all(|file| sandbox.path(file).exists())
    );
    assert_eq!(sandbox.rows("SELECT a, b FROM merged"), "5,6");
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    let sandbox = two_runs();
    let (path, content) = sandbox.files("lake/merged").pop_first().unwrap();
    let (name, mut content) = (path.file_name().unwrap().to_str().unwrap(), content.unwrap());
    content.iter_mut().rev().take(200).for_each(|byte| *byte = 0xFF);
    std::fs::write(&path, &content).unwrap();
    sandbox.refuses(&["sql", "SELECT * FROM merged"], &format!("{name}: this file of the lake is damaged"));
    std::fs::remove_file(&path).unwrap();
    sandbox.refuses(&["sql", "SELECT count(*) FROM merged"], &format!("{name}: this file of the lake is missing"));
    sandbox.ok(&["merge"]);
    assert_eq!(sandbox.rows("SELECT a, b FROM merged"), "5,6");
}

#[test]
fn a_folder_with_other_things_is_not_written_into() {
    let sandbox = Sandbox::new();
    sandbox.write("lake/thesis.tex", "");
    sandbox.refuses(&["ingest", &sample(1)], "holds other things and no lake");
}

//! The traces in `tests/data/cases`: as they are, and after a way through each format that we write.

use std::path::PathBuf;

use serde_json::Value;

use crate::sandbox::{Sandbox, project};

struct Case {
    name: String,
    trace: String,
    description: Value,
}

fn cases(prefix: &str) -> Vec<Case> {
    let mut folders: Vec<PathBuf> =
        std::fs::read_dir(project("tests/data/cases")).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    let case = |folder: PathBuf| {
        let description: Value = serde_json::from_slice(&std::fs::read(folder.join("case.json")).unwrap()).unwrap();
        let trace = folder.join(description["trace"].as_str().unwrap()).display().to_string();
        Case { name: folder.file_name().unwrap().to_string_lossy().into_owned(), trace, description }
    };
    let cases: Vec<Case> = folders.into_iter().map(case).filter(|case| case.name.starts_with(prefix)).collect();
    assert!(!cases.is_empty());
    cases
}

impl Case {
    /// What is wrong in a lake that should hold this case.
    fn faults(&self, sandbox: &Sandbox, lake: &str) -> Vec<String> {
        let checks = self.description["checks"].as_array().unwrap();
        let columns: Vec<String> = checks
            .iter()
            .enumerate()
            .map(|(place, check)| format!("({}) AS c{place}", check["sql"].as_str().unwrap()))
            .collect();
        let query = format!("SELECT {}", columns.join(", "));
        let rows: Value =
            serde_json::from_str(&sandbox.ok(&["sql", "--lake", lake, "--format", "json", &query]).out).unwrap();
        let mut faults = Vec::new();
        for (place, check) in checks.iter().enumerate() {
            let found = &rows[0][format!("c{place}")];
            let holds = match check["within"].as_array() {
                Some(range) => (range[0].as_f64()..=range[1].as_f64()).contains(&found.as_f64()),
                None => *found == check["is"],
            };
            if !holds {
                faults.push(format!("{} in {lake}: {check} gave {found}", self.name));
            }
        }
        faults
    }

    fn ingest(&self, sandbox: &Sandbox) {
        let said = sandbox.ok(&["ingest", &format!("r={}", self.trace)]).err.to_lowercase();
        let words = self.description["warns"].as_str().unwrap_or_default();
        assert!(words.split('|').any(|word| said.contains(word)), "{}: {said}", self.name);
    }
}

fn assert_right_values(prefix: &str) {
    let mut faults = Vec::new();
    for case in cases(prefix) {
        let sandbox = Sandbox::new();
        case.ingest(&sandbox);
        faults.extend(case.faults(&sandbox, "lake"));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_paraver_case_gives_its_right_values() {
    assert_right_values("prv-");
}

#[test]
fn every_otf2_case_gives_its_right_values() {
    assert_right_values("otf2-");
}

/// A pack has no source, so its exports are built from the tables.
#[test]
fn every_case_keeps_its_bursts_regions_and_waits_through_a_pack_and_both_formats() {
    let kept =
        "SELECT rank, thread, seq, begin_ns, end_ns, useful_ns, prev_call, next_call, prev_site, next_site FROM bursts;
                SELECT rank, thread, seq, name, file, line, kind, depth, parent_seq, enter_ns, exit_ns FROM regions;
                SELECT rank, thread, node, kind FROM threads WHERE kind <> 'other'";
    let with_waits = format!("{kept}; SELECT rank, thread, seq, kind, wait_ns FROM wait_states");
    let mut faults = Vec::new();
    for case in cases("") {
        let sandbox = Sandbox::new();
        case.ingest(&sandbox);
        sandbox.ok(&["pack", "-o", "r.pack"]);
        sandbox.ok(&["ingest", "r.pack", "--lake", "unpacked"]);
        assert_eq!(sandbox.tables("unpacked"), sandbox.tables("lake"), "{}", case.name);
        // The view takes seconds to plan in a debug build, so it is compared for the cases that are about it.
        let kept = if case.description.to_string().contains("wait_states") { &with_waits } else { kept };
        let expected = sandbox.set("lake", kept);
        for (file, lake) in [("r.prv", "paraver"), ("r.otf2", "otf2")] {
            sandbox.ok(&["export", "-o", file, "--lake", "unpacked"]);
            sandbox.ok(&["ingest", file, "--lake", lake]);
            let found = sandbox.set(lake, kept);
            let lost: Vec<_> = expected.iter().filter(|row| !found.contains(row)).collect();
            let made_up: Vec<_> = found.iter().filter(|row| !expected.contains(row)).collect();
            if found != expected {
                faults.push(format!("{} through {file}: lost {lost:?}, made up {made_up:?}", case.name));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn time_in_a_runtime_stays_with_its_function_in_a_trace_from_the_tables() {
    let sandbox = Sandbox::new();
    cases("otf2-callback")[0].ingest(&sandbox);
    let times = "SELECT name, exclusive_ns FROM regions";
    sandbox.ok(&["export", "-o", "r.prv"]);
    sandbox.ok(&["ingest", "r.prv", "--lake", "back"]);
    assert_eq!(sandbox.set("back", times), sandbox.set("lake", times));
}

//! `export`.

use datafusion::parquet::file::reader::{FileReader, SerializedFileReader};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::prv::*;
use crate::sandbox::{Sandbox, sample, seeded};

/// Checks that ingesting `file` gives the merged counters, and the base's bursts, calls and messages.
#[track_caller]
pub fn assert_round_trip(sandbox: &Sandbox, file: &str, counters: &str) {
    sandbox.ok(&["ingest", file, "--lake", "back", "--replace"]);
    let bursts = format!(
        "rank, thread, seq, begin_ns, end_ns, useful_ns, prev_call, next_call, prev_site, next_site, {counters}"
    );
    let rest = |filter: &str| {
        format!(
            "SELECT rank, thread, seq, call, enter_ns, exit_ns, site FROM mpi_events {filter};
             SELECT src_rank, dst_rank, tag, bytes, send_ns, recv_ns, send_post_seq, recv_post_seq, recv_done_seq FROM messages {filter}"
        )
    };
    let before = format!("SELECT {bursts} FROM merged; {}", rest("WHERE run = (SELECT run FROM runs WHERE is_base)"));
    let (before, after) =
        (sandbox.set("lake", &before), sandbox.set("back", &format!("SELECT {bursts} FROM bursts; {}", rest(""))));
    assert_eq!(before.iter().zip(&after).find(|(before, after)| before != after), None);
    assert_eq!(before.len(), after.len());
}

#[test]
fn an_exported_trace_keeps_every_record_and_ingests_to_the_merged_counters() {
    let sandbox = Sandbox::merged();
    sandbox.ok(&["export", "-o", "all.prv"]);
    assert_round_trip(&sandbox, "all.prv", "sw_blocks, sw_loads, sw_stores, sim_l1_miss, cpu_time_ns");
    let source =
        std::io::read_to_string(flate2::read::GzDecoder::new(std::fs::File::open(sample(1)).unwrap())).unwrap();
    let is_added = |line: &&str| line.contains(":91000001:") || line.contains(":91000003:");
    assert!(sandbox.read("all.prv").lines().filter(|line| !is_added(line)).eq(source.lines()));
    assert!(sandbox.read("all.pcf").contains("7 42000902 SW_LOADS ["));
    assert!(sandbox.read("all.row").contains("THREAD 1.4.1"));
}

proptest! {
    #![proptest_config(seeded(5))]
    #[test]
    fn any_merge_survives_export_with_or_without_its_source(steps in steps(), dropped in 0..8usize) {
        let sandbox = Sandbox::new();
        // Both runs call their first counter 42000001, so the export must move one.
        program(&steps, &["A"], &[1]).save(&sandbox, "x");
        program(&steps[dropped..], &["B"], &[2]).save(&sandbox, "y");
        sandbox.ok(&["merge", "x.prv", "y.prv", "--force", "--no-estimate"]);
        sandbox.ok(&["export", "-o", "out.prv.gz"]);
        assert_round_trip(&sandbox, "out.prv.gz", "a, b");
        std::fs::remove_file(sandbox.path("x.prv")).unwrap();
        prop_assert!(sandbox.ok(&["export", "-o", "out.prv", "--force"]).err.contains("built from the tables"));
        assert_round_trip(&sandbox, "out.prv", "a, b");
    }
}

pub fn one_run(label: &str) -> Sandbox {
    let (sandbox, mut prv) = (Sandbox::new(), Prv::new(1, &["A"]));
    prv.burst(0, &[5], SEND, 1).save(&sandbox, "x");
    sandbox.write("x.pcf", prv.pcf() + &format!("\nEVENT_TYPE\n9 50000001 MPI\nVALUES\n1 {label}\n"));
    sandbox.ok(&["merge", "x.prv"]);
    sandbox
}

#[test]
fn export_finds_a_moved_source_and_refuses_a_changed_one() {
    let sandbox = one_run("MPI_Send");
    sandbox.refuses(&["export", "-o", "x.prv.gz", "--force"], "x.pcf: this is an input");
    ["prv", "pcf"]
        .iter()
        .for_each(|ending| sandbox.write(&format!("moved/x.{ending}"), sandbox.read(&format!("x.{ending}"))));
    sandbox.write("x.prv", sandbox.read("x.prv").replace(":5:", ":6:"));
    sandbox.refuses(&["export", "-o", "out.prv"], "not the trace that was ingested");
    assert_eq!(sandbox.ok(&["export", "-o", "out.prv", "--source", "moved"]).err, "");
    sandbox.refuses(&["export", "-o", "out.prv", "--source", "moved"], "--force");
    sandbox.refuses(&["export", "-o", "out.csv", "--run", "z"], "the nearest: x");
}

#[test]
fn labels_stay_text_in_csv_and_json() {
    let sandbox = one_run("=cmd|\"</script>\"");
    sandbox.ok(&["export", "-o", "out.csv"]);
    assert!(sandbox.read("out.csv").contains(",\"'=cmd|\"\"</script>\"\"\","));
    sandbox.ok(&["export", "-o", "out.json"]);
    let events = serde_json::from_str::<Value>(&sandbox.read("out.json")).unwrap()["traceEvents"].take();
    assert_eq!(
        (&events[2]["args"]["a"], &events[2]["dur"], &events[3]["name"]),
        (&json!(5), &json!(0.1), &json!("=cmd|\"</script>\""))
    );
    sandbox.ok(&["export", "-o", "out.parquet"]);
    assert_eq!(column(&sandbox, "out.parquet", "a"), ["5"]);
}

pub fn column(sandbox: &Sandbox, file: &str, name: &str) -> Vec<String> {
    let reader = SerializedFileReader::new(std::fs::File::open(sandbox.path(file)).unwrap()).unwrap();
    let rows = reader.get_row_iter(None).unwrap().map(Result::unwrap);
    rows.map(|row| row.get_column_iter().find(|(own, _)| *own == name).unwrap().1.to_string()).collect()
}

#[test]
fn a_tilde_that_the_shell_left_is_the_home_folder() {
    let mut sandbox = Sandbox::new();
    sandbox.write("home/q.sql", "SELECT run, a FROM bursts");
    Prv::new(1, &["A"]).burst(0, &[5], SEND, 1).save(&sandbox, "home/x");
    sandbox.variables.push(("HOME".to_owned(), sandbox.path("home").display().to_string()));
    sandbox.ok(&["ingest", "named=~/x.prv", "--lake=~/lake"]);
    sandbox.variables.push(("BURSTLAKE_LAKE".to_owned(), "~/lake".to_owned()));
    sandbox.ok(&["sql", "--file=~/q.sql", "--output=~/rows.csv"]);
    assert_eq!(sandbox.read("home/rows.csv"), "run,a\nnamed,5\n");
    assert!(sandbox.path("home/lake/bursts").is_dir() && !sandbox.path("~").exists());
}

#[test]
fn a_choice_is_taken_in_any_case() {
    let sandbox = Prv::new(1, &["A"]).burst(0, &[5], SEND, 1).ingested();
    for command in ["hotspots --by Site --format CSV", "info --format=JSON", "completions BASH"] {
        let printed = |words: &str| sandbox.ok(&words.split(' ').collect::<Vec<_>>()).out;
        assert_eq!(printed(command), printed(&command.to_lowercase()));
    }
}

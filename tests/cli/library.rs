//! The library, as a program that depends on it sees it.

use burstlake::arrow::array::{AsArray, RecordBatch};
use burstlake::arrow::datatypes::Int64Type;
use burstlake::*;

use crate::prv::{Prv, SEND};
use crate::sandbox::{Sandbox, sample};

/// Options cannot be written as literals, so that they can gain fields.
fn options<T: Default>(set: impl FnOnce(&mut T)) -> T {
    let mut options = T::default();
    set(&mut options);
    options
}

fn place(sandbox: &Sandbox, name: &str) -> String {
    sandbox.path(name).to_str().unwrap().to_owned()
}

fn with_one_run() -> (Sandbox, Lake) {
    let sandbox = Sandbox::new();
    let lake = Lake::open(&place(&sandbox, "lake"), &Settings::default()).unwrap();
    let ingested = lake.ingest(&options(|o: &mut IngestOptions| o.traces = vec![sample(1)])).unwrap();
    assert!(matches!(&ingested.runs[..], [(run, Outcome::Added)] if run.name == "run1" && run.bursts == 1829));
    (sandbox, lake)
}

fn number(lake: &Lake, query: &str) -> i64 {
    let batches: Vec<RecordBatch> = lake.query(query).unwrap().collect::<Result<_>>().unwrap();
    batches[0].column(0).as_primitive::<Int64Type>().value(0)
}

#[test]
fn each_command_gives_its_figures_as_data() {
    let (sandbox, lake) = with_one_run();
    let merged = lake.merge(&options(|o: &mut MergeOptions| o.ingest.traces = vec![sample(2)])).unwrap();
    assert_eq!((merged.base.as_str(), merged.bursts, merged.runs.len()), ("run1", 1829, 2));
    let twins = number(&lake, "SELECT count(twin_seq) FROM matches");
    assert_eq!(merged.runs[1].bursts_matched, Some(twins as f64 / 1829.0));
    let validation = lake.validate().unwrap();
    assert_eq!(validation.verdict, merged.verdict);
    assert_eq!(validation.rows.num_rows() as i64, number(&lake, "SELECT count(*) FROM validation"));
    assert!(merged.verdict.right_share() > Some(0.5) && merged.verdict.judgement != Judgement::Measured);

    let runs = lake.runs().unwrap();
    assert_eq!(
        runs.iter().map(|run| (&*run.name, run.is_base, run.ranks)).collect::<Vec<_>>(),
        [("run1", true, 4), ("run2", false, 4)]
    );
    let info = lake.info(&InfoOptions::default()).unwrap();
    let table = |name: &str| info.tables.iter().find(|table| table.name == name).unwrap();
    assert_eq!((table("merged").rows, table("provenance").rows), (Some(1829), None));
    assert!(table("bursts").schema.field_with_name("useful_ns").unwrap().metadata()["description"].contains("Running"));
    assert_eq!(
        info.counters.iter().map(|counter| &counter.column).collect::<Vec<_>>(),
        Vec::from_iter(&merged.counters)
    );

    assert_eq!(lake.efficiency(&EfficiencyOptions::default()).unwrap().rows.num_rows(), 2);
    assert_eq!(
        lake.patterns(&RunOptions::default()).unwrap().rows.num_rows() as i64,
        number(&lake, "SELECT count(*) FROM patterns")
    );
    let waits = lake.waits(&WaitsOptions::default()).unwrap().by_kind;
    let waited: i64 = waits.column_by_name("wait_ns").unwrap().as_primitive::<Int64Type>().values().iter().sum();
    assert_eq!(waited, number(&lake, "SELECT sum(wait_ns) FROM wait_states"));
    let diff = lake
        .diff(&options(|o: &mut DiffOptions| (o.reference, o.variants) = ("run1".into(), vec!["run2".into()])))
        .unwrap();
    assert_eq!((diff.rows.num_rows() as i64, diff.verdicts), (number(&lake, "SELECT count(*) FROM differences"), None));

    let packed = lake
        .pack(&options(|o: &mut PackOptions| (o.run, o.output) = (Some("run2".into()), place(&sandbox, "p"))))
        .unwrap();
    assert_eq!(packed.bytes, sandbox.path("p").metadata().unwrap().len());
    let exported = lake.export(&options(|o: &mut ExportOptions| o.output = place(&sandbox, "m.csv"))).unwrap();
    assert_eq!(
        (exported.bursts as usize, exported.counters),
        (sandbox.read("m.csv").lines().count() - 1, merged.counters)
    );
    let training = options(|o: &mut DatasetOptions| (o.target, o.output) = ("useful_ns".into(), place(&sandbox, "d")));
    let set = Lake::dataset(std::slice::from_ref(&lake), &training).unwrap();
    let card: serde_json::Value = serde_json::from_str(&sandbox.read("d/card.json")).unwrap();
    assert!(set.splits.iter().all(|(name, rows)| *rows > 0 && card["splits"][name]["rows"] == *rows));
    let wanted = options(|o: &mut PlanOptions| (o.counters, o.slots) = (vec!["A".into(), "SW_LOADS".into()], 3));
    let plan = lake.plan(&wanted).unwrap();
    assert_eq!(
        (plan.runs.concat().join(" "), plan.already_recorded),
        ("PAPI_TOT_INS PAPI_TOT_CYC A".into(), vec!["SW_LOADS".into()])
    );

    assert!(lake.remove(&["run2".to_owned()]).unwrap().warnings.join("\n").contains("stale"));
    assert_eq!(lake.query("SELECT * FROM merged").unwrap().warnings()[0].kind, WarningKind::StaleMerge);
    assert!(matches!(lake.validate(), Err(Error::StaleMerge(_))));
    assert_eq!(lake.clean().unwrap().deleted, 0);
}

#[test]
fn a_query_gives_its_schema_and_batches_or_an_error() {
    let (_sandbox, lake) = with_one_run();
    let none = lake.query("CREATE VIEW v AS SELECT rank, seq FROM bursts; SELECT seq FROM v WHERE rank < 0").unwrap();
    assert_eq!(none.schema().field(0).name(), "seq");
    assert_eq!(none.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 0);
    assert_eq!(
        lake.query("SELECT * FROM range(100000)").unwrap().map(|batch| batch.unwrap().num_rows()).sum::<usize>(),
        100_000
    );
    assert!(matches!(lake.query("SELECT 1; SELECT 2"), Err(Error::Usage(_))));
    assert!(matches!(lake.query("SELECT 1 / (seq - seq) FROM bursts"), Err(Error::Query(_))));
    let late: Vec<_> = lake.query("SELECT 1 / (value - 400000) FROM range(500000)").unwrap().collect();
    assert!(late[0].is_ok() && late.iter().position(Result::is_err) == Some(late.len() - 1));
    // Only as much is computed as is read.
    assert!(lake.query("SELECT * FROM range(1000000000000000)").unwrap().nth(3).unwrap().is_ok());
}

#[test]
fn deep_sql_needs_no_stack_of_the_callers() {
    let (_sandbox, lake) = with_one_run();
    let deep = format!("SELECT max(seq{}) FROM bursts WHERE seq = 0", " + 1".repeat(300));
    let on_small_stack = std::thread::Builder::new().stack_size(128 << 10).spawn(move || {
        let written = lake.sql(&options(|o: &mut SqlOptions| o.query = Some(deep.clone())), &mut Vec::new());
        (written.is_ok(), number(&lake, &deep))
    });
    assert_eq!(on_small_stack.unwrap().join().unwrap(), (true, 300));
}

#[test]
fn async_code_may_call_it() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(async { number(&with_one_run().1, "SELECT count(*) FROM bursts") }), 1829);
}

#[test]
fn a_result_prints_what_its_command_does() {
    fn is_plain_data<T: Send + Sync + Clone + Unpin + std::fmt::Debug>() {}
    is_plain_data::<Lake>();
    let (sandbox, lake) = with_one_run();
    let mut printed = Vec::new();
    lake.info(&InfoOptions::default()).unwrap().to_report().unwrap().write(Format::Table, &mut printed).unwrap();
    assert_eq!(String::from_utf8(printed).unwrap(), sandbox.ok(&["info"]).out);
}

#[test]
fn a_failure_is_known_by_its_variant() {
    let (sandbox, lake) = with_one_run();
    assert!(matches!(lake.validate(), Err(Error::NotMerged)));
    let training = options(|o: &mut DatasetOptions| (o.target, o.output) = ("useful_ns".into(), place(&sandbox, "d")));
    assert!(matches!(Lake::dataset(std::slice::from_ref(&lake), &training), Err(Error::NotMerged)));
    let (_other_sandbox, other) = with_one_run();
    let of_two = Lake::dataset(&[lake.clone(), other], &training).unwrap_err();
    assert!(matches!(of_two, Error::InLake { .. }) && of_two.kind() == "not_merged");
    let misspelt = lake.remove(&["rnu1".to_owned()]);
    assert!(matches!(misspelt, Err(Error::UnknownName { nearest, .. }) if nearest == ["run1"]));
    let late = lake.waits(&options(|o: &mut WaitsOptions| o.window.from_ns = Some(1 << 50)));
    assert!(matches!(late, Err(Error::NoWindow(_))));
    Prv::new(1, &["A"]).burst(0, &[1], SEND, 1).save(&sandbox, "one-rank");
    let merged = lake.merge(&options(|o: &mut MergeOptions| o.ingest.traces = vec![place(&sandbox, "one-rank.prv")]));
    assert!(matches!(merged, Err(Error::Mismatch(_))));
}

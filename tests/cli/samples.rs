//! `record` samples `tests/openmp/sampled.c`. The shares are of processor time, which a busy machine changes little.

use serde_json::Value;

use crate::mpi::Rig;
use crate::sandbox::{Outcome, Sandbox, project};

fn rig(flags: &str) -> Rig {
    let rig = Rig::without_mpi();
    rig.build(&format!("cc -O2 -fopenmp {flags}"), "sampled.c");
    rig
}

pub fn hotspots(sandbox: &Sandbox, words: &str) -> Vec<Value> {
    let words = format!("hotspots --format json {words}");
    serde_json::from_str(&sandbox.ok(&words.split_whitespace().collect::<Vec<_>>()).out).unwrap()
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, margin: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= margin, "{value} is not {expected}");
}

#[test]
#[ignore = "needs perf_event_open"]
fn every_thread_names_its_functions_lines_and_loops() {
    let rig = rig("");
    rig.record("--trace -- ./app two")
        .says(0, &["The top functions", "| hot ", "sampled.c:23, inlined at sampled.c:28"]);
    assert_eq!(rig.rows("SELECT count(DISTINCT thread) FROM samples WHERE function = 'cold'"), "3");
    let misplaced = "SELECT count(*) FROM samples s LEFT JOIN bursts b USING (run, rank, thread, seq)
                     WHERE function = 'hot' AND NOT coalesce(time_ns BETWEEN begin_ns AND end_ns AND next_call = 'OMP_Barrier', false)";
    assert_eq!(rig.rows(misplaced), "0");
    assert_eq!(rig.rows("SELECT count(seq) FROM samples WHERE module LIKE 'libburstlake%' OR function = ''"), "0");

    let functions = hotspots(&rig, "--by function --steady");
    assert_eq!([&functions[0]["function"], &functions[1]["function"]], ["hot", "cold"]);
    assert_near(&functions[0]["time_share"], 0.8, 0.05);
    assert_near(&functions[0]["thread_balance"], 1.0, 0.15);
    assert!(functions[0]["critical_path_share"].as_f64() > functions[1]["critical_path_share"].as_f64());
    let one_step = hotspots(&rig, "--by function --iterations 3");
    assert!(one_step[0]["samples"].as_u64().unwrap() * 8 < functions[0]["samples"].as_u64().unwrap());

    let line = &hotspots(&rig, "--by line")[0];
    assert_eq!([&line["file"], &line["inlined"]], ["sampled.c", "spin (sampled.c:23) < hot (sampled.c:28)"]);
    assert!(hotspots(&rig, "")[0]["top_functions"].as_str().unwrap().starts_with("hot "));
    if cfg!(target_arch = "x86_64") {
        let description = hotspots(&rig, "--by loop")[0]["description"].to_string();
        assert!(description.contains("scalar arithmetic; 0 loads, 0 stores, 2 flops"), "{description}");
    }

    rig.ok(&["report", "-o", "page.html"]);
    let page = rig.read("page.html");
    let opening = &page[..page.find("<h2>").unwrap()];
    for words in ["function hot has the most time", "hottest line is sampled.c:23", "of the critical path"] {
        assert!(opening.contains(words), "{words}");
    }

    rig.ok(&["pack", "--tolerance", "5%", "-o", "app.pack"]);
    rig.ok(&["ingest", "copy=app.pack"]);
    let sums = "SELECT count(*) FROM (SELECT DISTINCT count(*), sum(weight), sum(seq), count(inlined) FROM samples GROUP BY run)";
    assert_eq!(rig.rows(sums), "1");
}

#[test]
#[ignore = "needs perf_event_open"]
fn threads_that_only_sleep_lower_no_balance_and_no_mean() {
    let rig = rig("");
    rig.record("--trace -- ./app idle").says(0, &["8 threads"]);
    assert_near(&hotspots(&rig, "--by function")[0]["thread_balance"], 1.0, 0.15);

    let trend = &crate::report::page(&rig, &[]).1["trend"];
    let plotted_ns: f64 = trend["useful_ns"].as_array().unwrap().iter().filter_map(Value::as_f64).sum();
    let mean_ns: f64 = rig.rows("SELECT sum(useful_ns) / 3 FROM bursts").parse().unwrap();
    assert_near(&(plotted_ns / mean_ns).into(), 1.0, 0.15);
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_function_gets_each_counter_from_the_run_that_has_it_and_never_by_its_time() {
    let rig = rig("");
    let counters = "perf:page-faults,perf:minor-faults,perf:context-switches";
    rig.record(&format!("--counters {counters} --slots 1 --anchor none -- ./app turns")).says(0, &[]);
    let sampled = rig.rows("SELECT sum(weight) FROM samples WHERE event = 'perf_page_faults'");
    assert_eq!(sampled, rig.rows("SELECT sum(perf_page_faults) FROM bursts"));

    let functions = hotspots(&rig, "--by function");
    let row_of = |name: &str| functions.iter().find(|row| row["function"] == name).unwrap();
    assert_eq!(functions[0]["function"], "spinner");
    for total in ["perf_page_faults_total", "perf_minor_faults_total"] {
        assert_near(&row_of("toucher")[total], 40_000.0, 2000.0);
        assert!(row_of("spinner")[total].is_null());
    }
    assert!(row_of("spinner")["too_few_samples"].as_str().unwrap().contains("perf_page_faults"));
    assert!(row_of("toucher")["perf_context_switches_total"].as_f64().is_none_or(|count| count == 0.0));
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_counter_without_samples_goes_to_a_function_that_has_its_bursts_to_itself() {
    let rig = rig("");
    rig.record("--counters perf:task-clock -- ./app two").says(0, &[]);
    let exact: f64 =
        rig.rows("SELECT sum(perf_task_clock) FROM merged WHERE next_call = 'OMP_Barrier'").parse().unwrap();
    assert_near(&hotspots(&rig, "--by function")[0]["perf_task_clock_total"], exact, 0.01 * exact);
    assert!(rig.ok(&["hotspots", "--by", "function"]).out.contains("no samples of perf_task_clock"));
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_long_burst_loses_no_sample_and_its_program_stays_serial() {
    let rig = rig("");
    let outcome = rig.record("--trace -- ./app long").says(0, &[]);
    assert!(outcome.out == "one thread\n" && !outcome.err.contains("lost"), "{}", outcome.err);
    let functions = hotspots(&rig, "--by function");
    assert_near(&functions[0]["exclusive_ns"], 2e9, 3e8);
    assert_near(&functions[1]["exclusive_ns"], 1e9, 2e8);
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_library_is_not_taken_for_the_one_that_had_its_addresses() {
    let rig = rig("");
    rig.build("cc -O2 -shared -fPIC -o first.so", "sampled.c");
    rig.build("cc -O2 -shared -fPIC -o second.so", "sampled.c");
    rig.record("--trace -- ./app plugins").says(0, &[]);
    let found = rig.rows("SELECT DISTINCT module, function FROM samples WHERE function IN ('hot', 'cold') ORDER BY 1");
    assert_eq!(found, "first.so,hot second.so,cold");
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_stripped_function_is_its_module_and_its_offset_unless_its_symbols_lie_beside_it() {
    let rig = rig("");
    let symbols = rig.shell("nm app").out;
    let offset = symbols.lines().find_map(|line| line.strip_suffix(" T hot")).unwrap().trim_start_matches('0');
    rig.shell("objcopy --only-keep-debug app app.debug && strip app").says(0, &[]);
    rig.record("--trace --run bare -- ./app two").says(0, &[]);
    assert_eq!(hotspots(&rig, "--by function --run bare")[0]["function"], format!("app+0x{offset}"));

    rig.shell("objcopy --add-gnu-debuglink=app.debug app").says(0, &[]);
    rig.record("--trace --run linked -- ./app two").says(0, &["| hot "]);
    rig.write("job.sh", "./app two; rm app");
    rig.record("--trace --run gone -- sh job.sh").says(0, &["have only addresses", "| app+0x"]);
}

#[test]
#[ignore = "needs perf_event_open"]
fn where_sampling_is_forbidden_or_declined_the_rest_is_recorded() {
    let mut rig = rig("");
    rig.record("--trace --no-sampling --run declined -- ./app two").says(0, &[]);
    Outcome::of(rig.program("cc").args(["-shared", "-fPIC", &project("tests/mpi/no_perf.c"), "-o", "no_perf.so"]))
        .says(0, &[]);
    rig.set_variable("LD_PRELOAD", rig.path("no_perf.so").to_str().unwrap().to_owned().as_str());
    rig.record("--trace --run forbidden -- ./app two").says(0, &["lack samples", "kernel.perf_event_paranoid"]);
    assert_eq!(rig.rows("SELECT count(*) FROM samples"), "0");
    assert_eq!(rig.rows("SELECT DISTINCT count(*) FROM bursts WHERE next_call = 'OMP_Barrier' GROUP BY run"), "60");
    assert!(rig.ok(&["hotspots", "--by", "line"]).out.contains("No sample lies in a burst"));
}

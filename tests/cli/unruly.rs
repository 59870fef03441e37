//! Sampling changes nothing that `tests/openmp/unruly.c` does, and that makes no figure wrong.

use crate::mpi::Rig;
use crate::samples::{assert_near, hotspots};

fn rig() -> Rig {
    let rig = Rig::without_mpi();
    rig.build("cc -O2 -fopenmp", "unruly.c");
    rig
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_thread_or_the_program_may_end_while_samples_are_logged() {
    let rig = rig();
    for way in ["--trace", "--counters perf:page-faults"] {
        assert_eq!(rig.record(&format!("{way} --replace -- ./app cancel")).says(0, &[]).out, "cancelled\n");
        assert_eq!(rig.rows("SELECT DISTINCT count(*) FROM bursts WHERE thread = 1 GROUP BY run"), "3");
    }
    for microseconds in [20, 60, 150, 400] {
        rig.record(&format!("--trace -- ./app exit {microseconds}")).says(0, &["| first "]);
    }
}

#[test]
#[ignore = "needs perf_event_open"]
fn what_puts_off_a_cancellation_is_not_counted() {
    let rig = rig();
    rig.record("--counters calls:pthread_setcancelstate -- ./app read").says(0, &[]);
    assert_eq!(rig.rows("SELECT sum(calls_pthread_setcancelstate) FROM merged"), "0");
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_handler_may_end_the_program_within_malloc() {
    let rig = Rig::without_mpi();
    rig.build("cc -O2", "interrupted.c");
    rig.build("cc -O2 -fopenmp -shared -fPIC -o first.so", "unruly.c");
    let deep = rig.path(&format!("{}first.so", "a-long-path/".repeat(100)));
    std::fs::create_dir_all(deep.parent().unwrap()).unwrap();
    std::fs::copy(rig.path("first.so"), &deep).unwrap();
    assert_eq!(
        rig.record(&format!("--trace -- ./app {}", deep.display())).says(0, &["| second "]).out,
        "interrupted\n"
    );
    let series =
        "--replace --counters perf:page-faults,perf:minor-faults,perf:task-clock --slots 2 -- ./app ./first.so";
    assert_eq!(rig.record(series).says(0, &["| second "]).out.matches("interrupted\n").count(), 2);
}

#[test]
#[ignore = "needs perf_event_open"]
fn no_sample_is_lost_after_all_files_are_closed_or_the_process_had_to_be_alone() {
    let rig = rig();
    for (mode, printed) in [("close", ""), ("alone", "one thread\n")] {
        assert_eq!(rig.record(&format!("--trace --replace -- ./app {mode}")).says(0, &[]).out, printed);
        let functions = hotspots(&rig, "--by function");
        functions[..2].iter().for_each(|function| assert_near(&function["exclusive_ns"], 1.5e9, 3e8));
    }
}

#[test]
#[ignore = "needs perf_event_open"]
fn lost_samples_are_counted() {
    rig().record("--trace -- ./app deafen").says(0, &["samples were lost", "The samples stand for"]);
}

#[test]
#[ignore = "needs a C compiler"]
fn throttling_is_counted_and_lengthens_the_period_once_and_only_for_later_samples() {
    let rig = Rig::without_mpi();
    rig.build("cc -O2 -ffunction-sections -Wl,--gc-sections", "throttled.c");
    assert_eq!(rig.shell("./app").out, "261803 261803 16 12");
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_window_that_cuts_a_burst_shares_no_count_out_by_time() {
    let rig = rig();
    rig.record("--counters perf:page-faults -- ./app phases").says(0, &[]);
    let from_ns = rig.rows("SELECT max(time_ns) + 1000000 FROM samples WHERE function = 'toucher'");
    let late = &hotspots(&rig, &format!("--by function --from {from_ns}ns"))[0];
    assert!(late["function"] == "first" && late["perf_page_faults_total"].is_null(), "{late}");
}

#[test]
#[ignore = "needs perf_event_open"]
fn what_happens_in_the_kernel_goes_to_no_function_and_every_summary_says_how_much_is_sampled() {
    let rig = rig();
    rig.record("--counters perf:context-switches,perf:task-clock -- ./app kernel").says(0, &["The samples stand for"]);
    let first = &hotspots(&rig, "--by function")[0];
    assert!(first["perf_task_clock_total"].is_null() && first["perf_context_switches_total"].is_null(), "{first}");
    assert!(hotspots(&rig, "")[0]["top_functions"].as_str().unwrap().ends_with("% sampled)"));
    let (page, _) = crate::report::page(&rig, &[]);
    assert!(page.contains("In the rest a thread ran the kernel") && !page.contains("computation limits"));
}

#[test]
#[ignore = "needs perf_event_open"]
fn a_library_keeps_its_names_when_the_program_leaves_its_directory() {
    let rig = rig();
    rig.build("cc -O2 -fopenmp -shared -fPIC -o first.so", "unruly.c");
    rig.record("--trace -- ./app chdir").says(0, &["| second "]);
}

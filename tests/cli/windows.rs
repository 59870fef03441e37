//! The main loop, and the windows that the analyses take.

use crate::prv::*;
use crate::sandbox::Sandbox;

const BARRIER: u64 = 8;
const GATHER: u64 = 13;
const MAIN_LOOPS: &str = "SELECT rank, iterations FROM patterns WHERE is_main AND depth = 0 ORDER BY rank";

/// Start-up until 1,000 ns, then ten steps of 100 ns in which the ranks compute for 80 and 40, and shut-down.
fn solver(counter: &str) -> Prv {
    let mut prv = Prv::new(2, &[counter]);
    for (rank, work_ns) in [80, 40].into_iter().enumerate() {
        prv.timed(rank, (990, 10), &[7], INIT, 1);
        (0..10).for_each(|_| _ = prv.timed(rank, (work_ns, 100 - work_ns), &[work_ns], ALLREDUCE, 2));
        prv.timed(rank, (90, 10), &[7], FINALIZE, 3);
    }
    prv
}

#[test]
fn a_step_is_the_same_step_when_it_polls_reorders_or_writes_output() {
    let mut prv = Prv::new(2, &[]);
    for rank in 0..2 {
        prv.burst(rank, &[], INIT, 1);
        for step in 0..12 {
            prv.burst(rank, &[], IRECV, 2);
            let sends = if (step + rank) % 3 == 0 { [3, 4] } else { [4, 3] };
            sends.into_iter().for_each(|site| _ = prv.burst(rank, &[], ISEND, site));
            (0..(step * 7 + rank) % 5).for_each(|_| _ = prv.burst(rank, &[], WAIT, 5));
            prv.burst(rank, &[], ALLREDUCE, 6);
            if step % 4 == 3 {
                prv.burst(rank, &[], GATHER, 7).burst(rank, &[], BARRIER, 8);
            }
        }
        prv.burst(rank, &[], FINALIZE, 9);
    }
    let sandbox = prv.ingested();
    assert_eq!(sandbox.rows(MAIN_LOOPS), "0,12 1,12");
    let first_calls = "SELECT DISTINCT next_call FROM iterations JOIN bursts USING (rank, seq) WHERE is_main
                       QUALIFY row_number() OVER (PARTITION BY rank, iteration ORDER BY seq) = 1";
    assert_eq!(sandbox.rows(first_calls), "MPI_Irecv");
    let outputs = "SELECT DISTINCT iteration FROM iterations JOIN bursts USING (rank, seq) WHERE next_call = 'MPI_Gather' ORDER BY 1";
    assert_eq!(sandbox.rows(outputs), "3 7 11");
}

#[test]
fn a_solver_within_a_step_and_a_loop_in_start_up_are_not_the_main_loop() {
    let mut prv = Prv::new(1, &[]);
    (0..30).for_each(|_| _ = prv.timed(0, (1, 1), &[], BCAST, 1));
    for rounds in [3, 9, 4, 6, 5] {
        prv.burst(0, &[], ALLREDUCE, 2);
        (0..rounds).for_each(|_| _ = prv.burst(0, &[], SEND, 3).burst(0, &[], ALLREDUCE, 4));
    }
    assert_eq!(prv.ingested().rows(MAIN_LOOPS), "0,5");
}

#[test]
fn a_collective_in_every_fifth_step_marks_no_step_and_a_rank_that_repeats_nothing_takes_no_part() {
    const REDUCE: u64 = 9;
    for (inner, outer, steps) in [([ALLREDUCE, 0], [BARRIER; 2], 20), ([SEND, RECV], [REDUCE, 0], 20)] {
        let mut prv = Prv::new(2, &[]);
        prv.burst(1, &[], INIT, 9);
        for step in 1..=20 {
            let calls = inner.into_iter().zip(1..).chain(outer.into_iter().zip(3..).filter(|_| step % 5 == 0));
            calls.filter(|&(call, _)| call > 0).for_each(|(call, site)| _ = prv.burst(0, &[], call, site));
        }
        assert_eq!(prv.ingested().rows(MAIN_LOOPS), format!("0,{steps}"));
    }
}

#[test]
fn a_short_loop_before_a_long_computation_is_start_up() {
    let mut prv = Prv::new(1, &[]);
    (0..10).for_each(|_| _ = prv.burst(0, &[], BARRIER, 1));
    assert_eq!(prv.timed(0, (8000, 10), &[], FINALIZE, 2).ingested().rows(MAIN_LOOPS), "");
}

#[test]
fn scaling_compares_the_same_iterations_where_ranks_lag() {
    let sandbox = Sandbox::new();
    for (name, lag_ns) in [("a", 0), ("b", 330)] {
        let mut prv = Prv::new(2, &["PAPI_TOT_INS"]);
        for rank in 0..2 {
            prv.timed(rank, (1 + lag_ns * rank as u64, 10), &[1], INIT, 1);
            (0..12).for_each(|_| _ = prv.burst(rank, &[50], SEND, 2));
        }
        prv.save(&sandbox, name);
    }
    sandbox.ok(&["ingest", "a.prv", "b.prv"]);
    let scaling =
        sandbox.columns(&["efficiency", "--iterations", "5..6"], "runtime_ns computation_scaling instruction_scaling");
    assert_eq!(scaling, "220,1,1 550,1,1");
}

#[test]
fn without_sites_a_step_is_the_whole_round_of_calls() {
    for calls in [&[ALLREDUCE][..], &[SEND, ALLREDUCE, ALLREDUCE], &[SEND, ALLREDUCE, SEND, ALLREDUCE, SEND, WAIT]] {
        let mut prv = Prv::new(1, &[]);
        calls.repeat(6).into_iter().for_each(|call| _ = prv.burst(0, &[], call, NO_SITE));
        assert_eq!(prv.ingested().rows(MAIN_LOOPS), "0,6", "{calls:?}");
    }
}

#[test]
fn a_function_marks_the_steps_of_a_program_that_makes_no_calls() {
    let sandbox = Sandbox::new();
    let step = |k: u64| format!("2:0:1:1:1:{}:60000019:1 2:0:1:1:1:{}:60000019:0 ", 100 * k, 100 * k + 90);
    by_hand(&sandbox, 1, &format!("1:0:1:1:1:0:1000:1 {}", (2..9).map(step).collect::<String>()));
    sandbox.ok(&["ingest", "t.prv"]);
    assert_eq!(sandbox.rows(MAIN_LOOPS), "0,7");
    assert_eq!(sandbox.columns(&["hotspots", "--by", "function", "--steady"], "calls exclusive_ns"), "5,450");
}

#[test]
fn every_analysis_takes_a_window_and_counts_the_part_inside() {
    let sandbox = solver("A").ingested();
    let factors =
        |window: &[&str]| sandbox.columns(&[&["efficiency"], window].concat(), "runtime_ns parallel_efficiency");
    assert_eq!(factors(&[]), "2100,0.8");
    assert_eq!(factors(&["--steady"]), "800,0.6");
    assert_eq!(factors(&["--iterations", "2..4"]), "300,0.6");
    assert_eq!(factors(&["--from", "1020", "--to", "1.07us"]), "50,0.7");
    assert_eq!(sandbox.columns(&["waits", "--steady"], "calls wait_ns of_rank_time_%"), "8,320,20");
    assert_eq!(sandbox.columns(&["waits", "--from", "1070", "--to", "1150"], "calls wait_ns"), "2,20");
    assert_eq!(sandbox.columns(&["hotspots", "--from", "1020", "--to", "1070"], "useful_ns a_per_1000"), "70,1000");

    solver("B").save(&sandbox, "u");
    sandbox.ok(&["merge", "u.prv"]);
    assert_eq!(
        sandbox.columns(&["diff", "t", "u", "--iterations", "8.."], "bursts reference_ns variant_ns"),
        "4,240,240"
    );
    let dataset = ["dataset", "-o", "set", "--target", "a", "--min-duration", "0", "--steady"];
    assert!(sandbox.columns(&dataset, "filter rows").ends_with("(kept),16"));
    assert!(sandbox.read("set/card.json").contains(r#""from_ns": 1100"#));
    sandbox.ok(&["report", "-o", "r.html", "--steady"]);
    assert!(
        sandbox.read("r.html").contains("The window of t: iterations 1..8 of 0..9, 800 ns from 1.10 µs to 1.90 µs.")
    );
    let by_time = sandbox.columns(&["efficiency", "--to", "1500"], "speedup computation_scaling");
    assert_eq!(by_time, ", ,");
}

#[test]
fn a_note_names_steady_where_start_up_is_long_and_no_window_is_given() {
    let sandbox = solver("A").ingested();
    for command in ["efficiency", "waits", "hotspots"] {
        sandbox.run(&[command]).says(0, &["52% of t lies before or after its main loop; --steady"]);
        assert_eq!(sandbox.ok(&[command, "--steady"]).err, "");
    }
}

#[test]
fn without_a_loop_steady_lies_between_init_and_finalize() {
    let sandbox = Prv::new(1, &[]).burst(0, &[], INIT, 1).timed(0, (500, 10), &[], FINALIZE, 2).ingested();
    assert_eq!(sandbox.columns(&["efficiency", "--steady"], "runtime_ns parallel_efficiency"), "500,1");
    sandbox.refuses(&["efficiency", "--iterations", "1..2"], "no main loop");
}

#[test]
fn an_empty_or_backward_window_is_refused_with_the_span_of_the_run() {
    let sandbox = solver("A").ingested();
    let windows =
        ["--from 9 --to 5", "--from 5 --to 5", "--from 1s", "--to 0", "--iterations 4..2", "--iterations 10.."];
    for (window, command) in
        windows.into_iter().zip(["efficiency", "waits", "hotspots", "report -o r.html"].iter().cycle())
    {
        let line = format!("{command} {window}");
        sandbox.refuses(&line.split(' ').collect::<Vec<_>>(), "t runs from 0 to 2100 ns");
    }
    sandbox.run(&["waits", "--steady", "--to", "5"]).says(2, &["only one of"]);
}

#[test]
fn a_time_with_a_fraction_needs_a_unit() {
    let sandbox = solver("A").ingested();
    for flags in [["waits", "--from"], ["efficiency", "--to"], ["dataset", "--min-duration"]] {
        sandbox.run(&[&flags[..], &["0.02"]].concat()).says(2, &["give it a unit"]);
    }
    assert_eq!(sandbox.columns(&["efficiency", "--from", "100", "--to", "1min"], "runtime_ns"), "2000");
}

//! What `merge` makes of runs that differ. In these traces B is always twice the work, and C three times.

use crate::prv::*;
use crate::sandbox::{Sandbox, sample};
use crate::work;

fn factor(counter: &str) -> u64 {
    match counter {
        "B" => 2,
        "C" => 3,
        _ => 1,
    }
}

/// One rank that does each (work, call, site) in turn.
fn run(sandbox: &Sandbox, name: &str, counters: &[&str], bursts: impl IntoIterator<Item = (u64, u64, u64)>) {
    let mut prv = Prv::new(1, counters);
    for (work, call, site) in bursts {
        prv.burst(0, &counters.iter().map(|counter| factor(counter) * work).collect::<Vec<_>>(), call, site);
    }
    prv.save(sandbox, name);
}

/// Iterations of two bursts each, whose work grows by a tenth from one to the next.
fn iterations(numbers: impl IntoIterator<Item = u32>) -> Vec<(u64, u64, u64)> {
    let work = |number: u32| (1000.0 * 1.1f64.powi(number as i32)) as u64;
    numbers.into_iter().flat_map(|number| [(work(number), SEND, 1), (work(number) * 7, ALLREDUCE, 2)]).collect()
}

const BY_ORIGIN: &str =
    "SELECT origin, count(*), count(CASE WHEN b = 2 * a THEN 1 END) FROM merged GROUP BY 1 ORDER BY 1";

#[test]
fn the_sample_merges_and_validates() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!("merge", sandbox.ok(&["merge", &sample(1), &sample(2), &sample(3)]).out);
    insta::assert_snapshot!("validate", sandbox.ok(&["validate"]).out);
    let changed =
        "SELECT count(*) FROM merged m JOIN bursts b USING (run, rank, thread, seq) WHERE m.sw_blocks <> b.sw_blocks";
    assert_eq!(sandbox.rows(changed), "0");
    assert_eq!(sandbox.rows("SELECT count(run_seq) - count(DISTINCT run || rank || ' ' || run_seq) FROM matches"), "0");
    let traced = "SELECT count(*) > 1000, sum((m.sw_loads <> b.sw_loads)::INT) FROM provenance p JOIN merged m USING (rank, thread, seq)
                  JOIN bursts b ON (b.run, b.rank, b.seq) = (p.run, p.rank, p.run_seq) WHERE counter = 'sw_loads'";
    assert_eq!(sandbox.rows(traced), "true,0");
    assert_eq!(sandbox.rows("SELECT count(*) - 8 * (SELECT count(*) FROM merged) FROM provenance"), "0");
}

#[test]
fn neither_threads_nor_the_order_of_the_runs_change_a_row() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["merge", &sample(1), &sample(2), &sample(3), "--threads", "1"]);
    sandbox.ok(&["merge", &sample(3), &sample(2), &sample(1), "--threads", "5", "--base", "run1", "--lake", "other"]);
    let query = "SELECT * FROM merged ORDER BY rank, seq; SELECT * FROM matches";
    assert!(sandbox.set("lake", query) == sandbox.set("other", query));
}

#[test]
fn the_number_of_threads_changes_no_row_of_a_merge_of_several_units() {
    let (sandbox, base) = (Sandbox::new(), work::varying(1, 2, 11_500));
    // One run's work moves between the units, and the other's is partly new, so every stage has something to do.
    let mut other = base.clone();
    other[1].splice(3000..3300, work::varying(2, 1, 100).concat());
    other[0].remove(7);
    work::save(&sandbox, "x", &["INS"], &base);
    work::save(&sandbox, "y", &["INS", "B"], &work::dealt_anew(&base));
    work::save(&sandbox, "z", &["INS", "C"], &other);
    for (lake, threads) in [("lake", "1"), ("other", "4")] {
        sandbox.ok(&["merge", "x.prv", "y.prv", "z.prv", "--threads", threads, "--lake", lake]);
    }
    assert!(sandbox.files("lake/merged").len() > 1);
    assert_eq!(sandbox.rows("SELECT count(DISTINCT method) FROM matches WHERE method IN ('moved', 'estimate')"), "2");
    let query = "SELECT * FROM merged; SELECT * FROM matches; SELECT * FROM substitutes; SELECT * FROM verdict";
    assert!(sandbox.set("lake", query) == sandbox.set("other", query));
}

#[test]
fn reordered_messages_are_told_apart_by_their_tags() {
    let sandbox = Sandbox::new();
    for (name, counter, tags) in [("x", "A", [1, 2, 3, 4]), ("y", "B", [3, 1, 4, 2])] {
        let mut prv = Prv::new(2, &[counter]);
        let mut work = 50;
        for tag in tags {
            prv.burst(0, &[0], SEND, 1).burst(1, &[factor(counter) * work], RECV, 2).message(0, 1, tag, 8);
            work = 1000 * tag;
        }
        prv.burst(1, &[factor(counter) * work], RECV, 2).save(&sandbox, name);
    }
    sandbox.ok(&["merge", "x.prv", "y.prv"]);
    assert_eq!(sandbox.rows("SELECT b FROM merged WHERE rank = 1 AND seq > 0 ORDER BY seq"), "2000 4000 6000 8000");
}

#[test]
fn an_anchor_finds_work_that_is_shuffled_behind_equal_calls() {
    let sandbox = Sandbox::new();
    run(&sandbox, "x", &["A"], (0..31).map(|k| (1000 + 300 * k, WAIT, 1)));
    run(&sandbox, "y", &["A", "B"], (0..31).map(|k| (1000 + 300 * (k * 7 % 31), WAIT, 1)));
    sandbox.ok(&["merge", "x.prv", "y.prv"]);
    assert_eq!(sandbox.rows(BY_ORIGIN), "matched,31,31");
}

#[test]
fn a_dropped_or_inserted_iteration_shifts_no_other() {
    let sandbox = Sandbox::new();
    run(&sandbox, "whole", &["A"], iterations(0..40));
    run(&sandbox, "short", &["A", "B"], iterations((0..40).filter(|&number| number != 9)));
    sandbox.ok(&["merge", "whole.prv", "short.prv"]);
    assert_eq!(sandbox.rows("SELECT count(*) FROM merged WHERE origin = 'matched' AND b = 2 * a"), "78");
    assert_eq!(
        sandbox.rows("SELECT seq, abs(b - 2 * a) < 0.01 * b FROM merged WHERE origin = 'estimated' ORDER BY 1"),
        "18,true 19,true"
    );
    sandbox.ok(&["merge", "--base", "short"]);
    assert_eq!(sandbox.rows("SELECT count(*), count(DISTINCT run_seq), max(run_seq) FROM matches"), "78,78,79");
}

#[test]
fn without_an_anchor_a_shifted_iteration_is_not_trusted() {
    let sandbox = Sandbox::new();
    run(&sandbox, "whole", &["A"], iterations(0..40));
    run(&sandbox, "short", &["B"], iterations((0..40).filter(|&number| number != 9)));
    sandbox.ok(&["merge", "whole.prv", "short.prv"]);
    assert_eq!(sandbox.rows("SELECT count(*) > 0, max(confidence) < 0.5 FROM merged WHERE b <> 2 * a"), "true,true");
}

#[test]
fn a_run_that_is_cut_short_matches_as_far_as_it_goes() {
    let sandbox = Sandbox::new();
    run(&sandbox, "x", &["A"], (0..50).map(|k| (1000 + k * k * 90, SEND, 1 + k % 2)));
    run(&sandbox, "y", &["B"], (0..20).map(|k| (1000 + k * k * 90, SEND, 1 + k % 2)));
    sandbox.ok(&["merge", "x.prv", "y.prv", "--no-estimate"]);
    assert_eq!(sandbox.rows(BY_ORIGIN), "matched,20,20 missing,30,0");
    assert_eq!(sandbox.rows("SELECT count(b), max(confidence) FROM merged WHERE origin = 'missing'"), "0,0.0");
}

#[test]
fn a_run_without_sites_still_matches() {
    let sandbox = Sandbox::new();
    run(&sandbox, "x", &["A"], iterations(0..10));
    run(&sandbox, "y", &["B"], iterations(0..10));
    sandbox.write("y.pcf", "EVENT_TYPE\n7 42000001 B\n");
    sandbox.ok(&["merge", "x.prv", "y.prv"]);
    assert_eq!(sandbox.rows(BY_ORIGIN), "matched,20,20");
}

#[test]
fn a_run_borrows_the_anchor_that_it_shares_with_a_third() {
    let sandbox = Sandbox::new();
    run(&sandbox, "x", &["A"], (0..31).map(|k| (1000 + 300 * k, WAIT, 1)));
    run(&sandbox, "y", &["B", "C"], (0..31).map(|k| (1000 + 300 * (k * 7 % 31), WAIT, 1)));
    run(&sandbox, "z", &["A", "B"], (0..31).map(|k| (1000 + 300 * k, WAIT, 1)));
    sandbox.ok(&["merge", "x.prv", "y.prv", "z.prv"]);
    assert_eq!(sandbox.rows("SELECT count(*) FROM merged WHERE c = 3 * a"), "31");
}

#[test]
fn among_repeats_a_twin_beats_an_estimate_and_then_the_first_name_wins() {
    let sandbox = Sandbox::new();
    run(&sandbox, "x", &["A"], iterations(0..10));
    run(&sandbox, "second", &["A", "B"], iterations(0..10));
    run(&sandbox, "first", &["A", "B"], iterations(0..8));
    sandbox.ok(&["merge", "x.prv", "second.prv", "first.prv"]);
    assert_eq!(sandbox.rows(BY_ORIGIN), "matched,20,20");
    assert_eq!(sandbox.rows("SELECT DISTINCT run FROM provenance WHERE counter = 'b' AND seq >= 16"), "second");
    run(&sandbox, "first", &["B", "A"], iterations(0..10));
    sandbox.ok(&["merge", "first.prv", "--replace"]);
    assert_eq!(sandbox.rows("SELECT DISTINCT run FROM provenance WHERE counter = 'b'"), "first");
}

#[test]
fn a_rank_that_recorded_another_set_borrows_from_other_ranks() {
    let sandbox = Sandbox::new();
    let mut prv = Prv::new(2, &["A", "B"]);
    for site in [1, 2, 3].repeat(4) {
        prv.burst(0, &[1000 * site, 2000 * site], SEND, site).burst(1, &[1500 * site], SEND, site);
    }
    prv.save(&sandbox, "x");
    sandbox.ok(&["merge", "x.prv"]);
    let query = "SELECT rank, origin, count(*), max(abs(b - 2 * a)) <= 2 FROM merged GROUP BY 1, 2 ORDER BY 1";
    assert_eq!(sandbox.rows(query), "0,measured,12,true 1,estimated,12,true");
    assert_eq!(
        sandbox.rows("SELECT DISTINCT counter, origin FROM provenance WHERE rank = 1 ORDER BY 1"),
        "a,measured b,estimated"
    );
}

#[test]
fn other_programs_and_other_rank_counts_are_refused() {
    let sandbox = Sandbox::new();
    run(&sandbox, "x", &["A"], iterations(0..10));
    run(&sandbox, "y", &["B"], (0..20).map(|k| (500, BCAST, 50 + k)));
    sandbox.refuses(&["merge", "x.prv", &sample(1)], "x has 1 ranks and run1 has 4");
    sandbox.refuses(&["merge", "x.prv", "y.prv"], "different programs: 0% of their first bursts have the same calls");
    sandbox.refuses(&["merge", "x.prv", "--base", "z"], "the nearest: x");
    sandbox.refuses(&["merge", "x.prv", "y.prv", "--anchor", "A"], "an anchor must be in two");
    assert!(sandbox.ok(&["merge", "x.prv", "y.prv", "--force"]).err.contains("different programs"));
    assert_eq!(sandbox.rows("SELECT max(confidence) <= 0.5 FROM merged"), "true");
}

#[test]
fn another_input_and_the_same_trace_twice_draw_warnings() {
    let sandbox = Sandbox::new();
    let bursts = |scale: u64| (0..40).map(move |k| (scale * (1 + k % 2), ALLREDUCE, 1 + k % 2));
    run(&sandbox, "x", &["A"], bursts(1000));
    run(&sandbox, "y", &["A", "B"], bursts(3000));
    assert!(sandbox.ok(&["merge", "x.prv", "y.prv"]).err.contains("different inputs: a in y is 3.00 times that in x"));
    assert_eq!(sandbox.rows("SELECT DISTINCT origin, abs(b - 2 * a) <= 2 FROM merged"), "estimated,true");
    assert!(sandbox.ok(&["merge", "x.prv", "x.prv", "--lake", "twice"]).err.contains("the same trace"));
    assert!(sandbox.ok(&["merge", "p=x.prv", "q=x.prv", "--lake", "named"]).err.contains("p and q are the same trace"));
}

#[test]
fn a_long_epoch_is_matched_in_pieces_where_the_calls_are_the_same() {
    let sandbox = Sandbox::new();
    let bursts = |count: u64| (0..count).map(|index| (1000 + index, SEND, 1 + index % 3));
    run(&sandbox, "x", &["A"], bursts(70_000));
    run(&sandbox, "y", &["A", "B"], bursts(70_000));
    sandbox.ok(&["merge", "x.prv", "y.prv", "--memory-limit", "256M"]);
    assert_eq!(sandbox.rows(BY_ORIGIN), "matched,70000,70000");
}

/// No counter is shared, so a cut that put the runs out of step would pair bursts of different steps.
#[test]
fn a_long_epoch_whose_calls_differ_is_cut_where_the_runs_are_in_step() {
    let sandbox = Sandbox::new();
    let step = |number: u64, polls: u64, sites: [u64; 2]| {
        let at = move |site: u64| [(10, SEND, site), (1000 + number * 7919 % 5000 * site, SEND, site + 2)];
        let polling = (0..polls).map(|_| (1, WAIT, 9));
        sites.into_iter().flat_map(at).chain(polling).chain([(10, RECV, 5), (10, RECV, 6)])
    };
    run(&sandbox, "x", &["A"], (0..20_000).flat_map(|number| step(number, 1, [1, 2])));
    // The polls come in the first steps, so a cut at the same share of both runs would be far off.
    let other = |number| step(number, if number < 1000 { 4 } else { 1 }, if number % 3 == 0 { [2, 1] } else { [1, 2] });
    run(&sandbox, "y", &["B"], (0..20_000).flat_map(other));
    sandbox.ok(&["merge", "x.prv", "y.prv", "--memory-limit", "256M"]);
    assert_eq!(sandbox.rows(&BY_ORIGIN.replace("GROUP", "WHERE a >= 1000 GROUP")), "matched,40000,40000");
    assert!(sandbox.files("lake/merged").len() >= 3);
}

#[test]
fn a_long_stretch_of_polls_in_either_run_costs_neither_the_anchor_nor_the_verdict() {
    let sandbox = Sandbox::new();
    let work = || (0..2000).map(|index| (1000 + 37 * index, SEND, 1 + index % 2));
    let bursts = |polls: usize| work().chain(std::iter::repeat_n((50, WAIT, 9), polls)).chain(work());
    run(&sandbox, "x", &["A", "B"], bursts(10));
    run(&sandbox, "y", &["A", "C"], bursts(135_000));
    for (lake, traces) in [("few", ["x.prv", "y.prv"]), ("many", ["y.prv", "x.prv"])] {
        let merged = sandbox.columns(&["merge", traces[0], traces[1], "--lake", lake], "anchor");
        assert_eq!(merged.trim(), "a", "{lake}");
        assert_ne!(sandbox.rows_in(lake, "SELECT verdict FROM verdict"), "unreliable");
        assert_eq!(sandbox.rows_in(lake, "SELECT count(*) FROM merged WHERE a >= 1000 AND 3 * b = 2 * c"), "4000");
    }
}

#[test]
fn an_anchor_is_found_where_the_order_of_the_calls_leaves_no_pair() {
    let sandbox = Sandbox::new();
    let step = |number: u64, calls: [u64; 3]| calls.map(|call| (1000 + 997 * (3 * number + call), call, call));
    run(&sandbox, "x", &["A"], (0..100).flat_map(|number| step(number, [ISEND, IRECV, WAIT])));
    run(&sandbox, "y", &["A", "B"], (0..100).flat_map(|number| step(number, [WAIT, IRECV, ISEND])));
    assert_eq!(sandbox.columns(&["merge", "x.prv", "y.prv", "--force"], "anchor").trim(), "a");
    assert_eq!(sandbox.rows("SELECT count(*) FROM merged WHERE abs(b - 2 * a) <= 0.02 * b"), "300");
}

//! Several runs of the same counter.

use crate::sandbox::Sandbox;
use crate::work::*;

/// The base `a`, and the repeats `p`, `q`, ... with B off by these factors.
fn repeats(factors: &[u64]) -> Sandbox {
    let (sandbox, work) = (Sandbox::new(), varying(1, 2, 30));
    save(&sandbox, "a", &["INS", "TRUE_B"], &work);
    sandbox.ok(&["ingest", "a.prv"]);
    for ((name, factor), slower) in ["p", "q", "r"].into_iter().zip(factors).zip(1..) {
        let run = changed(&work, |work| Work { b: factor * work.b, ns: work.ns + slower, ..work });
        save(&sandbox, name, &["INS", "B"], &run);
        sandbox.ok(&["ingest", &format!("{name}.prv")]);
    }
    sandbox
}

#[test]
fn a_run_that_the_others_outvote_gives_no_values_and_is_named() {
    let sandbox = repeats(&[10, 1, 1]);
    let warnings = sandbox.ok(&["merge"]).err;
    assert!(warnings.contains("p is outvoted: q, r are far closer") && warnings.contains("10.0 times"), "{warnings}");
    assert_eq!(sandbox.rows("SELECT DISTINCT run FROM provenance WHERE counter = 'b'"), "q");
    assert_eq!(stated_and_right(&sandbox, "TRUE").1, 1.0);
    assert_eq!(verdict(&sandbox), "trusted");
    let blamed =
        "SELECT run, verdict LIKE 'outvoted%', abs(drift) > 0.5 FROM validation WHERE counter = 'b' ORDER BY 1";
    assert_eq!(sandbox.rows(blamed), "p,true,true q,false,false r,false,false");
    assert_eq!(
        sandbox.rows("SELECT count(*), max(confidence) FROM readings WHERE run = 'p' AND counter = 'b'"),
        "180,0.0"
    );
}

#[test]
fn a_counter_that_only_an_outvoted_run_has_is_null() {
    let sandbox = repeats(&[1, 1]);
    save(&sandbox, "bad", &["INS", "B", "C"], &changed(&varying(1, 2, 30), |work| Work { b: 2 * work.b, ..work }));
    assert!(sandbox.ok(&["merge", "bad.prv"]).err.contains("which leaves c NULL"));
    assert_eq!(sandbox.rows("SELECT count(b), count(c), max(origin) FROM merged"), "180,0,missing");
}

#[test]
fn an_outvoted_base_keeps_its_values_and_makes_the_merge_unreliable() {
    let sandbox = repeats(&[10, 1, 1]);
    assert!(sandbox.ok(&["merge", "--base", "p"]).err.contains("the base p is outvoted"));
    assert_eq!(verdict(&sandbox), "unreliable");
    assert_eq!(sandbox.rows("SELECT sum(b) = 10 * sum(true_b) FROM merged"), "true");
    assert_eq!(sandbox.rows("SELECT sum(b) = sum(true_b) FROM consensus"), "true");
}

#[test]
fn a_base_with_another_input_than_most_runs_is_outvoted() {
    let sandbox = repeats(&[1, 1]);
    let doubled = changed(&varying(1, 2, 30), |work| Work { ins: 2 * work.ins, b: 2 * work.b, ..work });
    save(&sandbox, "large", &["INS", "B", "TRUE_B"], &doubled);
    assert!(sandbox.ok(&["merge", "large.prv", "--base", "large"]).err.contains("the base large is outvoted"));
    assert_eq!(verdict(&sandbox), "unreliable");
}

#[test]
fn where_just_two_disagree_both_are_named_until_one_is_left_out() {
    let sandbox = repeats(&[10, 1]);
    assert!(sandbox.ok(&["merge"]).err.contains("q and p disagree: b in p is 10.0 times that in q"));
    assert_eq!(sandbox.rows("SELECT max(confidence) FROM merged"), "0.5");
    assert_eq!(sandbox.rows("SELECT verdict, disputed_counters FROM verdict"), "unreliable,b");

    assert_eq!(sandbox.rows("SELECT DISTINCT verdict LIKE 'disputed%' FROM validation WHERE counter = 'b'"), "true");

    let merged = sandbox.ok(&["merge", "--exclude", "p"]);
    assert!(merged.out.contains("Left out: p.") && merged.err.is_empty(), "{}", merged.err);
    assert_eq!(stated_and_right(&sandbox, "TRUE").1, 1.0);
    assert_eq!(sandbox.ok(&["validate"]).err, "");
    assert_eq!(sandbox.rows("SELECT DISTINCT run FROM validation ORDER BY 1"), "a q");
    assert_eq!(sandbox.rows("SELECT run FROM runs ORDER BY 1"), "a p q");
}

#[test]
fn exclude_takes_known_runs_and_moves_the_base() {
    let sandbox = repeats(&[1]);
    sandbox.refuses(&["merge", "--exclude", "z"], "no run 'z'");
    sandbox.refuses(&["merge", "--exclude", "a", "--exclude", "p"], "leaves no run");
    assert_eq!(sandbox.run(&["merge", "--exclude", "a", "--base", "a"]).status, Some(2));
    assert!(sandbox.ok(&["merge", "--exclude", "a"]).err.contains("so p is the base from now on"));
}

#[test]
fn a_spike_in_one_run_is_outvoted_in_its_burst() {
    let (sandbox, mut spiked) = (repeats(&[1, 1, 1]), varying(1, 2, 30));
    spiked[1][40].b *= 5;
    save(&sandbox, "p", &["INS", "B"], &spiked);
    assert_eq!(sandbox.ok(&["merge", "p.prv", "--replace"]).err, "");
    assert_eq!(sandbox.rows("SELECT rank, seq, run FROM provenance WHERE counter = 'b' AND run <> 'p'"), "1,40,q");
    assert_eq!(sandbox.rows("SELECT DISTINCT b = true_b, confidence FROM merged"), "true,0.9999");
}

#[test]
fn noise_lowers_no_confidence_and_consensus_takes_its_median() {
    let (sandbox, work, mut dice) = (repeats(&[]), varying(1, 2, 30), Dice(3));
    for name in ["p", "q", "r"] {
        let noisy = changed(&work, |work| Work { b: (work.b as f64 * (0.7 + 0.6 * dice.throw())) as u64, ..work });
        save(&sandbox, name, &["INS", "B"], &noisy);
    }
    assert_eq!(sandbox.ok(&["merge", "p.prv", "q.prv", "r.prv"]).err, "");
    assert_eq!(sandbox.rows("SELECT verdict, noisy_counters FROM verdict"), "trusted,b");
    let by_hand = "SELECT count(*) FROM consensus JOIN (
                     SELECT rank, seq, sum(value) - min(value) - max(value) AS middle FROM readings
                     WHERE counter = 'b' GROUP BY 1, 2
                   ) USING (rank, seq) WHERE b = middle";
    assert_eq!(sandbox.rows(by_hand), "180");
    let columns = |table: &str| sandbox.set("lake", &format!("SELECT * FROM {table} LIMIT 0"));
    assert_eq!(columns("consensus"), columns("merged"));
}

#[test]
fn a_run_that_was_replaced_since_the_merge_has_no_readings() {
    let sandbox = repeats(&[1, 1]);
    sandbox.ok(&["merge"]);
    save(&sandbox, "p", &["INS", "B"], &varying(9, 2, 30));
    sandbox.ok(&["ingest", "p.prv", "--replace"]);
    assert_eq!(sandbox.rows("SELECT DISTINCT run FROM readings ORDER BY 1"), "a q");
}

#[test]
fn runs_that_read_nothing_outvote_no_run() {
    let sandbox = repeats(&[0, 0, 1]);
    assert!(sandbox.ok(&["merge"]).err.contains("and r disagree: b reads 0 in"));
    assert_eq!(sandbox.rows("SELECT verdict, disputed_counters FROM verdict"), "unreliable,b");
    assert_eq!(sandbox.rows("SELECT max(confidence) FROM merged"), "0.5");
    assert!(sandbox.ok(&["merge", "--base", "p"]).err.contains("b reads 0 in"));
}

#[test]
fn outvoting_one_run_hides_no_dispute_among_the_rest() {
    let sandbox = repeats(&[11, 100, 10]);
    let warnings = sandbox.ok(&["merge"]).err;
    assert!(warnings.contains("q is outvoted") && warnings.contains("r and p disagree"), "{warnings}");
    assert_eq!(verdict(&sandbox), "unreliable");
}

#[test]
fn the_majority_gives_a_clock_too() {
    let (sandbox, work) = (repeats(&[]), varying(1, 2, 30));
    for (name, factor) in [("p", 10), ("q", 1), ("r", 1)] {
        save(&sandbox, name, &["INS", "CYCLES"], &changed(&work, |work| Work { b: factor * work.b, ..work }));
    }
    sandbox.ok(&["merge", "p.prv", "q.prv", "r.prv"]);
    assert_eq!(sandbox.rows("SELECT DISTINCT cycles = true_b FROM merged"), "true");
}

#[test]
fn neither_spinning_nor_a_site_without_weight_outvotes_a_run() {
    let (sandbox, work, mut dice) = (repeats(&[1, 1]), varying(1, 2, 30), Dice(5));
    let odd = changed(&work, |work| match work.site {
        1 => Work { b: work.b * 3 / 2, ..work },
        2 => work,
        _ => Work { ins: (work.ins as f64 * (1.0 + 4.0 * dice.throw().powi(2))) as u64, ..work },
    });
    save(&sandbox, "odd", &["INS", "B", "C"], &odd);
    assert!(!sandbox.ok(&["merge", "odd.prv"]).err.contains("outvoted"));
    assert_eq!(sandbox.rows("SELECT count(c), sum((b = true_b)::INT) FROM merged"), "180,180");
}

//! What a merge cannot know, it does not claim: which step is which, how much work a clock saw, or a burst unlike any.

use crate::mpi::Mpi;
use crate::prv::*;
use crate::sandbox::Sandbox;
use crate::work::*;

/// Steps that do the same work, while B rises by `drift` of its first value in each.
fn periodic(steps: std::ops::Range<u64>, drift: f64) -> Ranks {
    let burst = |step: u64, site: u64| {
        let b = 10_000.0 * site as f64 * (1.0 + drift * step as f64);
        Work { site, ins: 50_000 * site, b: b as u64, ns: 20_000 * site }
    };
    vec![steps.flat_map(|step| (1..=SITES as u64).map(move |site| burst(step, site))).collect(); 2]
}

/// The same with no collective, so that all steps are one epoch.
fn without_collectives(run: Ranks) -> Ranks {
    changed(&run, |work| Work { site: work.site + SITES as u64, ..work })
}

fn with_noisy_time(run: &Ranks, seed: u64) -> Ranks {
    let mut dice = Dice(seed);
    changed(run, |work| Work { ns: (work.ns as f64 * (0.95 + dice.throw() / 10.0)) as u64, ..work })
}

#[test]
fn a_step_that_nothing_places_is_as_likely_right_as_one_drawn_from_the_possible_ones() {
    let sandbox = Sandbox::new();
    let (whole, late) = (periodic(0..120, 0.01), periodic(30..120, 0.01));
    let in_one_epoch = [whole.clone(), late.clone()].map(without_collectives);
    for (base, other) in [(&whole, &late), (&late, &whole), (&in_one_epoch[0], &in_one_epoch[1])] {
        for shared in [&["INS"][..], &[]] {
            merge(&sandbox, shared, &with_noisy_time(base, 1), &with_noisy_time(other, 2));
            // Of 31 possible steps, 2 to 9 are within 2%.
            let (stated, _) = stated_and_right(&sandbox, "TRUE");
            assert!(stated < 9.0 / 31.0, "{shared:?}: {stated}");
            assert_eq!(sandbox.rows("SELECT max(confidence) < 0.35 FROM merged WHERE seq > 0"), "true");
            assert!(["unchecked", "unreliable"].contains(&verdict(&sandbox).as_str()));
        }
    }
}

#[test]
fn a_missing_step_costs_nothing_where_the_possible_ones_are_alike_or_another_site_places_them() {
    let sandbox = Sandbox::new();
    for (drift, first_step) in [(0.0, 10), (0.005, 1)] {
        merge(&sandbox, &["INS"], &periodic(0..120, drift), &periodic(first_step..120, drift));
        let (stated, right) = stated_and_right(&sandbox, "origin = 'matched'");
        assert!(stated > 0.95 && right == 1.0, "{drift}: {stated} {right}");
    }
    let mut dice = Dice(3);
    let vary =
        |work: Work| Work { ins: work.ins + if work.site == 1 { (9e4 * dice.throw()) as u64 } else { 0 }, ..work };
    let whole = changed(&periodic(0..120, 0.003), vary);
    merge(&sandbox, &["INS"], &whole, &whole.iter().map(|rank| rank[30 * SITES..].to_vec()).collect());
    let (stated, right) = stated_and_right(&sandbox, "epoch > 30");
    assert!(stated > 0.95 && right == 1.0, "{stated} {right}");
}

#[test]
fn a_few_steps_say_little_of_a_long_run() {
    let sandbox = Sandbox::new();
    for change in [std::convert::identity, without_collectives] {
        merge(&sandbox, &["INS"], &change(periodic(0..100, 0.003)), &change(periodic(40..44, 0.003)));
        assert!(stated_and_right(&sandbox, "TRUE").0 < 0.1);
        assert_ne!(verdict(&sandbox), "trusted");
    }
}

#[test]
fn the_start_and_the_end_of_mpi_show_which_steps_a_trace_can_hold() {
    let sandbox = Sandbox::new();
    let save = |name: &str, counter: &str, steps: std::ops::Range<u64>, call: u64| {
        let mut prv = Prv::new(1, &["INS", counter]);
        if steps.start == 0 {
            prv.burst(0, &[900, 90], INIT, 8);
        }
        for step in steps.clone() {
            prv.burst(0, &[50_000, 10_000 + 100 * step], call, 1);
        }
        if steps.end == 100 {
            prv.burst(0, &[900, 90], FINALIZE, 9);
        }
        prv.save(&sandbox, name);
    };
    let sure_rows = |base, other, call| {
        save("x", "TRUE_B", base, call);
        save("y", "B", other, call);
        sandbox.ok(&["merge", "x.prv", "y.prv", "--replace"]);
        sandbox.rows("SELECT count(*), sum((b = true_b)::INT) FROM merged WHERE confidence > 0.5 AND true_b > 90")
    };
    assert_eq!(sure_rows(0..80, 20..100, ALLREDUCE), "0,");
    assert_eq!(sure_rows(0..80, 20..100, SEND), "0,");
    assert_eq!(sure_rows(0..100, 0..80, SEND), "80,80");
}

fn scaled(work: Work, factor: f64) -> Work {
    let [ins, b, ns] = [work.ins, work.b, work.ns].map(|amount| (amount as f64 * factor) as u64);
    Work { ins, b, ns, ..work }
}

#[test]
fn a_clock_confirms_the_pairs_and_never_the_amount_of_work() {
    let (sandbox, work) = (Sandbox::new(), varying(1, 2, 100));
    let merge_with = |shared: &[&str], factor: f64, site: Option<u64>| {
        let other =
            changed(&work, |work| scaled(work, if site.is_none_or(|at| at == work.site) { factor } else { 1.0 }));
        merge(&sandbox, shared, &with_noisy_time(&work, 1), &with_noisy_time(&other, 2));
        assert_eq!(verdict(&sandbox), "unchecked", "{shared:?} {factor}");
        stated_and_right(&sandbox, "next_site = 'app.c:2'").0
    };
    assert!(merge_with(&[CYCLES], 1.0, None) > 0.95);
    assert!(merge_with(&[CYCLES], 1.08, None) < 0.5);
    assert!(merge_with(&[CYCLES], 2.0, None) < 0.05);
    assert!(merge_with(&[CYCLES], 1.5, Some(2)) < 0.1);
    assert!(merge_with(&[CYCLES], 1.5, Some(1)) > 0.95);
    assert!(merge_with(&[], 3.0, None) < 0.1);
    merge_with(&[], 2.0, Some(3));
    assert!(stated_and_right(&sandbox, "next_site = 'app.c:3'").0 < 0.25);
    // Cycles that are equal in every burst become the anchor.
    merge(&sandbox, &[CYCLES], &work, &work);
    assert_eq!(verdict(&sandbox), "unchecked");
}

#[test]
fn a_function_is_a_counter_of_work_whatever_its_name() {
    let (sandbox, work) = (Sandbox::new(), varying(1, 1, 60));
    for name in ["calls:timestep", "calls:v_cycles", "calls:cache_miss"] {
        let warnings = merge(&sandbox, &[name], &work, &changed(&work, |work| scaled(work, 1.4)));
        assert!(warnings.contains("is 1.40 times that in x"), "{name}: {warnings}");
        assert_eq!(sandbox.rows("SELECT max(confidence) <= 0.05 FROM merged"), "true");
        merge(&sandbox, &[name], &work, &work);
        assert_eq!(verdict(&sandbox), "trusted");
    }
}

#[test]
fn without_an_anchor_a_burst_gets_no_estimate_from_one_of_another_size() {
    let sandbox = Sandbox::new();
    let short = Work { site: 1, ins: 0, b: 10_000, ns: 5_000 };
    let long = Work { b: 10_000_000_000, ns: 5_000_000_000, ..short };
    for (unread, read) in [(short, long), (long, short)] {
        for site in [1, 2] {
            let mut prv = Prv::new(1, &["B"]);
            for step in 0..9 {
                match step {
                    4 => prv.timed(0, (unread.ns, 10), &[], SEND, site),
                    _ => prv.timed(0, (read.ns, 10), &[read.b], SEND, 1),
                };
            }
            prv.save(&sandbox, "x");
            sandbox.ok(&["merge", "x.prv", "--replace"]);
            assert_eq!(sandbox.rows("SELECT origin, b FROM merged WHERE seq = 4"), "missing,");
        }
    }
}

#[test]
fn an_exported_merge_does_not_pass_for_a_measurement() {
    let sandbox = Sandbox::merged();
    sandbox.ok(&["export", "-o", "merged.prv"]);
    sandbox.ok(&["merge", "merged.prv", "--lake", "again"]);
    assert_eq!(sandbox.rows_in("again", "SELECT verdict FROM verdict"), "unchecked");
}

#[test]
#[ignore = "needs MPI"]
fn noisy_time_refutes_no_pair_of_an_exact_replay() {
    let rig = Mpi::Open.with("busy");
    let counters = "--anchor calls:step --counters calls:kernel,perf:task-clock --slots 2";
    rig.record(&format!("{counters} -- MPIEXEC -n 1 ./busy")).says(0, &[]);
    for base in ["busy-1", "busy-2"] {
        rig.ok(&["merge", "--base", base]);
        assert_eq!(rig.rows("SELECT verdict <> 'unreliable', right_share > 0.95 FROM verdict"), "true,true", "{base}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_replay_vouches_for_no_work_that_its_anchor_does_not_see() {
    let rig = Mpi::Open.with("busy");
    let counters = "--anchor calls:step --counters calls:kernel,calls:item --slots 2";
    rig.record(&format!("{counters} -- MPIEXEC -n 1 ./busy items")).says(0, &[]);
    assert_eq!(rig.rows("SELECT verdict <> 'trusted', right_share < 0.8 FROM verdict"), "true,true");
}

//! Confidence rests on evidence, and the verdict says what there is of it.

use serde_json::Value;

use crate::prv::*;
use crate::sandbox::{Sandbox, project, sample};
use crate::work::*;

#[test]
fn the_same_work_is_trusted_only_where_a_shared_counter_confirms_it() {
    let (sandbox, work) = (Sandbox::new(), varying(1, 2, 100));
    assert_eq!(merge(&sandbox, &["INS"], &work, &work), "");
    assert_eq!(sandbox.rows("SELECT DISTINCT confidence, b = true_b FROM merged"), "0.9999,true");
    assert_eq!(verdict(&sandbox), "trusted");
    assert_eq!(sandbox.rows("SELECT repeating_counters, unchecked_counters FROM verdict"), "ins,\"true_b, b\"");
    merge(&sandbox, &[], &work, &work);
    assert!(stated_and_right(&sandbox, "TRUE").0 > 0.95);
    assert_eq!(verdict(&sandbox), "unchecked");
}

#[test]
fn equal_calls_are_no_proof_of_equal_work() {
    let sandbox = Sandbox::new();
    for shared in [&["INS"][..], &[]] {
        merge(&sandbox, shared, &varying(1, 4, 100), &varying(2, 4, 100));
        let (stated, right) = stated_and_right(&sandbox, "TRUE");
        assert!(stated < 0.12 && right < 0.12, "{shared:?}: {stated} {right}");
        assert_eq!(verdict(&sandbox), "unreliable");
    }
    let dataset = sandbox.ok(&["dataset", "--target", "b", "--per", "none", "-o", "set"]);
    assert!(dataset.err.contains("lake: the merge is unreliable"), "{}", dataset.err);
    let outputs = [
        &["merge", "--format", "csv"][..],
        &["validate", "--format", "csv"],
        &["info"],
        &["hotspots"],
        &["export", "-o", "merged.csv"],
        &["report", "-o", "report.html"],
        &["sql", "SELECT count(*) FROM merged"],
        &["sql", "SELECT count(*) FROM consensus"],
        &["sql", "SELECT count(*) FROM metrics"],
    ];
    for args in outputs {
        assert_eq!(sandbox.ok(args).err.matches("warning: the merge is unreliable: ").count(), 1, "{args:?}");
    }
    assert_eq!(sandbox.ok(&["sql", "SELECT count(*) FROM bursts"]).err, "");
}

#[test]
fn an_anchor_that_reads_zero_or_is_stuck_proves_nothing() {
    let sandbox = Sandbox::new();
    for reading in [0, 5000] {
        let blind =
            |run: Ranks| changed(&run, |work| if work.site == 1 { work } else { Work { ins: reading, ..work } });
        let (work, mut other) = (varying(1, 4, 100), varying(2, 4, 100));
        for (own, theirs) in work.iter().flatten().zip(other.iter_mut().flatten()).filter(|(own, _)| own.site == 1) {
            *theirs = *own;
        }
        merge(&sandbox, &["INS"], &blind(work), &blind(other));
        assert!(stated_and_right(&sandbox, "next_site = 'app.c:1'").0 > 0.99);
        assert!(stated_and_right(&sandbox, "next_site <> 'app.c:1'").0 < 0.1, "{reading}");
    }
}

#[test]
fn twins_are_kept_under_a_constant_overhead_and_at_a_site_that_spins() {
    let (sandbox, work, mut dice) = (Sandbox::new(), varying(1, 4, 100), Dice(7));
    let mut read = |run| {
        changed(run, |work| {
            let spin = if work.site == 2 { 1.0 + 2.0 * dice.throw() } else { 1.0 };
            Work { ins: (work.ins as f64 * spin + 9000.0 * dice.throw()) as u64, ..work }
        })
    };
    assert_eq!(merge(&sandbox, &["INS"], &read(&work), &read(&work)), "");
    let (stated, right) = stated_and_right(&sandbox, "TRUE");
    assert!(stated > 0.9 && right == 1.0, "{stated} {right}");
}

#[test]
fn work_that_moved_is_found_on_the_rank_where_it_went() {
    let (sandbox, work) = (Sandbox::new(), varying(1, 4, 100));
    merge(&sandbox, &["INS"], &work, &dealt_anew(&work));
    assert_eq!(sandbox.rows("SELECT count(*) FROM merged WHERE b = true_b AND origin = 'matched' AND seq > 0"), "1196");
    assert_eq!(verdict(&sandbox), "trusted");
    let places =
        "SELECT method, count(*), count(run_seq), sum((twin_rank <> rank)::INT) FROM matches GROUP BY 1 ORDER BY 1";
    assert_eq!(sandbox.rows(places), "moved,900,0,900 position,300,300,0");
    let traced = "SELECT count(*) FROM provenance p JOIN merged m USING (rank, thread, seq) JOIN bursts b
                  ON (b.run, b.rank, b.thread, b.seq) = (p.run, p.twin_rank, p.twin_thread, p.twin_seq)
                  WHERE counter = 'b' AND b.b = m.b";
    assert_eq!(sandbox.rows(traced), "1200");
    assert_eq!(sandbox.rows("SELECT sum(b) = sum(true_b) FROM consensus"), "true");
}

#[test]
fn a_late_start_shifts_the_epochs() {
    let (sandbox, work) = (Sandbox::new(), varying(1, 2, 140));
    let steps = |from: usize| work.iter().map(|rank| rank[from * SITES..(from + 100) * SITES].to_vec()).collect();
    for shared in [&["INS"][..], &[]] {
        assert!(merge(&sandbox, shared, &steps(0), &steps(40)).contains("share 120: one began late"));
        assert_eq!(stated_and_right(&sandbox, "epoch > 40").1, 1.0);
        assert!(stated_and_right(&sandbox, "epoch < 40").0 < 0.15);
    }
}

#[test]
fn a_common_factor_in_the_work_is_named_and_one_in_the_time_lowers_no_confidence() {
    let (sandbox, work) = (Sandbox::new(), varying(1, 2, 100));
    let doubled = |work: Work| Work { ins: 2 * work.ins, b: 2 * work.b, ns: 2 * work.ns, ..work };
    assert!(merge(&sandbox, &["INS"], &work, &changed(&work, doubled)).contains("ins in y is 2.00 times that in x"));
    assert_eq!(sandbox.rows("SELECT max(confidence) <= 0.05 FROM merged"), "true");
    assert_eq!(verdict(&sandbox), "unreliable");

    let at_one_site = changed(&work, |work| if work.site == 3 { doubled(work) } else { work });
    assert!(merge(&sandbox, &["INS"], &work, &at_one_site).contains("of the time: ins in y is 2.00 times that in x"));
    assert!(stated_and_right(&sandbox, "next_site = 'app.c:3'").0 <= 0.05);
    assert!(stated_and_right(&sandbox, "next_site <> 'app.c:3'").0 > 0.99);

    let slower = changed(&work, |work| Work { ns: 2 * work.ns, ..work });
    assert!(merge(&sandbox, &["INS"], &work, &slower).contains("the bursts of y take 2.00 times as long"));
    assert_eq!(verdict(&sandbox), "trusted");
}

#[test]
fn a_second_exact_counter_that_disagrees_counts_against_the_pairs() {
    let (sandbox, work) = (Sandbox::new(), varying(1, 2, 100));
    let other = changed(&work, |work| Work { b: 3 * work.b, ..work });
    assert!(merge(&sandbox, &["INS", "FLOPS"], &work, &other).contains("flops in y is 3.00 times that in x"));
    assert!(stated_and_right(&sandbox, "TRUE").0 <= 0.05);
}

#[test]
fn a_rank_without_readings_is_named_and_its_estimates_are_not_trusted() {
    let sandbox = Sandbox::new();
    for (name, counter) in [("x", "TRUE_B"), ("y", "B")] {
        let mut prv = Prv::new(3, &["INS", counter]);
        for (step, rank) in (0..30).flat_map(|step| (0..3).map(move |rank| (step, rank))) {
            let values = [9000, if rank == 1 { 2700 } else { 900 }];
            prv.burst(rank, if (name, rank) == ("y", 1) { &[] } else { &values }, SEND, 1 + step % 2);
        }
        prv.save(&sandbox, name);
    }
    assert!(sandbox.ok(&["merge", "x.prv", "y.prv"]).err.contains("y has no counter readings on rank 1;"));
    assert_eq!(sandbox.rows("SELECT DISTINCT origin, confidence <= 0.05 FROM merged WHERE rank = 1"), "estimated,true");
    assert_eq!(stated_and_right(&sandbox, "rank <> 1").1, 1.0);
}

#[test]
fn a_burst_far_larger_than_any_donor_gets_no_estimate() {
    let (sandbox, other) = (Sandbox::new(), varying(1, 2, 20));
    let mut base = other.clone();
    base[0].insert(30, Work { site: 9, ins: 1 << 40, b: 1, ns: 1 << 39 });
    merge(&sandbox, &["INS"], &base, &other);
    assert_eq!(sandbox.rows("SELECT origin, count(b) FROM merged WHERE next_site = 'app.c:9' GROUP BY 1"), "missing,0");
}

#[test]
fn different_thread_counts_are_named() {
    let sandbox = Sandbox::new();
    for (name, counter, threads) in [("x", "A", 2), ("y", "B", 4)] {
        let burst =
            |thread| format!("1:0:1:1:{thread}:0:90:1\n2:0:1:1:{thread}:90:60000005:1:42000001:{}\n", 8000 / threads);
        let records: String = (1..=threads).map(burst).collect();
        sandbox.write(
            &format!("{name}.prv"),
            format!("#Paraver (01/01/26 at 00:00):99_ns:0:1:1({threads}:1),0\n{records}"),
        );
        sandbox.write(&format!("{name}.pcf"), Prv::new(1, &[counter]).pcf());
    }
    assert!(sandbox.ok(&["merge", "x.prv", "y.prv"]).err.contains("different thread counts (2 and 4 in all)"));
    assert_eq!(sandbox.rows("SELECT max(confidence) <= 0.05 FROM merged"), "true");
}

#[test]
fn everything_states_the_verdict_in_the_same_words() {
    let sandbox = Sandbox::new();
    let merged = sandbox.ok(&["merge", &sample(1), &sample(2), &sample(3)]).out;
    let lines: Vec<&str> = merged.split("\n\n").find(|block| block.starts_with("Verdict: ")).unwrap().lines().collect();
    assert_eq!(lines.len(), 5);
    assert!(sandbox.ok(&["validate"]).out.starts_with(&lines.join("\n")));
    sandbox.ok(&["report", "-o", "report.html"]);
    assert!(lines.iter().all(|line| sandbox.read("report.html").contains(&format!(">{line}</p>"))));
    sandbox.ok(&["dataset", "--target", "sw_loads / sw_blocks", "-o", "set"]);
    let mut card: Value = serde_json::from_str(&sandbox.read("set/card.json")).unwrap();
    let in_card = card["sources"][0]["verdict"].as_object_mut().unwrap();
    assert_eq!(in_card.remove("text").unwrap(), Value::from(lines.clone()));
    let view: Value =
        serde_json::from_str(&sandbox.ok(&["sql", "--format", "json", "SELECT * FROM verdict"]).out).unwrap();
    assert!(in_card.iter().all(|(column, value)| view[0][column] == *value));
    let reason = view[0]["reason"].as_str().unwrap();
    assert_eq!(lines[0], format!("Verdict: sums_only (rely on totals, not on every burst), because {reason}."));
}

#[test]
fn one_run_or_no_counters_get_no_advice_about_merging() {
    let (sandbox, work) = (Sandbox::new(), varying(1, 1, 5));
    save(&sandbox, "x", &[], &work);
    save(&sandbox, "y", &[], &varying(2, 1, 5));
    for (lake, traces) in [("one", &[sample(1).as_str()][..]), ("bare", &["x.prv", "y.prv"])] {
        let merged = sandbox.ok(&[&["merge", "--lake", lake], traces].concat()).out;
        let said = merged + &sandbox.ok(&["validate", "--lake", lake]).out;
        assert!(
            said.contains("Verdict: measured") && !said.contains("PAPI_TOT_INS") && !said.contains("trust"),
            "{said}"
        );
    }
}

#[test]
fn a_merge_by_the_first_release_is_unchecked_and_has_the_new_views() {
    let sandbox = Sandbox::new();
    assert!(sandbox.program("cp").args(["-R", &project("tests/data/lake-v1"), "lake"]).status().unwrap().success());
    assert_eq!(verdict(&sandbox), "unchecked");
    assert_eq!(sandbox.rows("SELECT counter, run, value FROM readings WHERE rank = 1 ORDER BY 1"), "a,x,2.0 b,y,4.0");
    assert_eq!(sandbox.rows("SELECT a, b FROM consensus ORDER BY rank"), "1.0,3.0 2.0,4.0");
}

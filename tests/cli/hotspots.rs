//! `hotspots`, and the views `metrics` and `clusters`.

use crate::prv::*;
use crate::sandbox::Sandbox;

/// Two runs with another counter each. At site 1 the ranks are even and miss rarely, and at site 2 rank 0 does it all.
fn merged() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, counter, values) in [("x", "PAPI_TOT_CYC", [500, 8000]), ("y", "MISSES", [3, 200])] {
        let mut prv = Prv::new(2, &["PAPI_TOT_INS", counter]);
        for _ in 0..3 {
            (0..2).for_each(|rank| _ = prv.timed(rank, (100, 0), &[1000, values[0]], ALLREDUCE, 1));
            prv.timed(0, (600, 0), &[4000, values[1]], ALLREDUCE, 2).timed(1, (1, 599), &[0, 0], ALLREDUCE, 2);
        }
        prv.save(&sandbox, name);
    }
    sandbox.ok(&["merge", "x.prv", "y.prv"]);
    sandbox
}

#[test]
fn a_site_has_its_time_its_balance_and_the_counters_of_all_runs() {
    let sandbox = merged();
    let figures = "next_site bursts time_share balance critical_path_share ipc misses_pki estimated_share";
    assert_eq!(
        sandbox.columns(&["hotspots"], figures),
        "app.c:2,6,0.7503,0.5008,0.8571,0.5,50,0 app.c:1,4,0.1665,1,0.0952,2,3,0 app.c:1,2,0.0832,1,0.0476,2,3,0"
    );
    assert!(sandbox.ok(&["hotspots"]).out.contains("| MPI_Allreduce at app.c:1 → MPI_Allreduce at app.c:2 | 75.0 "));
    assert_eq!(sandbox.columns(&["hotspots", "--by", "rank"], "rank useful_ns misses_pki"), "0,2100,40.6 1,303,3");
    assert_eq!(
        sandbox.rows("SELECT ipc, misses_pki FROM metrics WHERE seq < 2 ORDER BY rank, seq"),
        "2.0,3.0 0.5,50.0 2.0,3.0 ,"
    );
}

#[test]
fn an_analysis_that_finds_nothing_says_so() {
    let sandbox = merged();
    assert!(sandbox.ok(&["hotspots", "--by", "function"]).out.contains("records no function"));
    assert!(sandbox.ok(&["hotspots", "--by", "node"]).out.contains("does not say on which nodes"));
    let lonely = Prv::new(1, &[]).burst(0, &[], SEND, 1).ingested();
    assert!(lonely.ok(&["hotspots", "--by", "cluster"]).out.contains("No bursts are alike"));
}

#[test]
fn what_is_estimated_says_so() {
    let sandbox = Sandbox::merged();
    let estimated = "SELECT round(sum(CASE origin WHEN 'estimated' THEN useful_ns END)::DOUBLE / sum(useful_ns), 4)
                     FROM merged GROUP BY rank ORDER BY sum(useful_ns) DESC";
    assert_eq!(sandbox.columns(&["hotspots", "--by", "rank"], "estimated_share"), sandbox.rows(estimated));
    assert!(sandbox.ok(&["hotspots"]).out.contains("estimated_%"));
    assert!(sandbox.ok(&["sql", "SELECT * FROM metrics LIMIT 1"]).err.contains("no counter counts instructions"));
}

#[test]
fn a_function_has_its_own_time_counts_once_in_recursion_and_takes_counters_from_every_run() {
    let sandbox = Sandbox::new();
    // F1 runs from 0 to 100, and calls F2 from 10 to 70, which calls itself from 20 to 40.
    let records = "1:0:1:1:1:0:100:1 2:0:1:1:1:0:F:1:A:0:B:0 2:0:1:1:1:10:F:2:A:100:B:1 2:0:1:1:1:20:F:2:A:200:B:20
                   2:0:1:1:1:40:F:0:A:400:B:40 2:0:1:1:1:70:F:0:A:400:B:40 2:0:1:1:1:100:F:0:A:400:B:4";
    by_hand(&sandbox, 1, &records.replace('F', "60000019"));
    for (name, counter) in [("x", "LOADS"), ("y", "STORES")] {
        sandbox.write(&format!("{name}.prv"), sandbox.read("t.prv"));
        sandbox.write(&format!("{name}.pcf"), Prv::new(1, &["PAPI_TOT_INS", counter]).pcf());
    }
    sandbox.ok(&["merge", "x.prv", "y.prv", "--force"]);
    let figures = "function calls inclusive_ns exclusive_ns time_share loads_pki stores_pki";
    assert_eq!(
        sandbox.columns(&["hotspots", "--by", "function"], figures),
        "FUNCTION_2,2,60,60,0.6,100,100 FUNCTION_1,1,100,40,0.4,10,10"
    );
    let late = sandbox.columns(&["hotspots", "--by", "function", "--from", "55"], "inclusive_ns exclusive_ns");
    assert_eq!(late, "45,30 15,15");
}

#[test]
fn three_planted_kinds_of_burst_are_three_clusters() {
    let mut prv = Prv::new(4, &["PAPI_TOT_INS", "PAPI_TOT_CYC"]);
    let mut state = 1u64;
    let mut near = |value: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        value * (950 + (state >> 33) % 100) / 1000
    };
    // Two do the same work at different speeds, and the third holds under 1% of the time.
    let kinds = [(1_000_000, 2_000_000), (1_000_000, 500_000), (20_000, 20_000)];
    for place in 0..6000 {
        let (instructions, cycles) = kinds[place / 4 % 3];
        let values = [near(instructions), near(cycles)];
        prv.timed(place % 4, (values[1], 10), &values, SEND, NO_SITE);
    }
    let sandbox = prv.timed(0, (3000, 10), &[90_000, 3000], SEND, NO_SITE).ingested();
    assert_eq!(sandbox.rows("SELECT count(next_site) FROM bursts"), "0");
    let found = "SELECT seq % 3, cluster, count(*) FROM clusters GROUP BY 1, cluster ORDER BY cluster";
    assert_eq!(sandbox.rows(found), "0,1,2000 1,2,2000 2,3,2000 0,,1");
    assert_eq!(sandbox.columns(&["hotspots", "--by", "cluster"], "cluster bursts"), "1,2000 2,2000 3,2000 ,1");
}

/// Twenty rounds, in which each rank makes its calls, each after so much work and from a line.
fn rounds(ranks: &[&[(u64, u64, u64)]]) -> Prv {
    let mut prv = Prv::new(ranks.len(), &[]);
    for (rank, calls) in ranks.iter().enumerate() {
        prv.timed(rank, (1, 1), &[], INIT, 90);
        calls
            .repeat(20)
            .into_iter()
            .for_each(|(work_ns, call, site)| _ = prv.timed(rank, (work_ns, 1), &[], call, site));
    }
    prv
}

/// `bursts` and `balance` of the rows that hold over a tenth of the time.
fn large_rows(sandbox: &Sandbox) -> String {
    let rows = sandbox.columns(&["hotspots"], "time_share bursts balance");
    let large =
        rows.split(' ').filter_map(|row| row.split_once(',').filter(|(share, _)| share.parse::<f64>().unwrap() > 0.1));
    large.map(|(_, rest)| rest).collect::<Vec<_>>().join(" ")
}

const IN_MAIN: [(u64, &str); 5] = [(1, "main:11"), (2, "main:12"), (3, "main:13"), (4, "main:14"), (5, "main:15")];

#[test]
fn ranks_that_do_the_same_work_and_then_send_or_receive_share_a_row() {
    for (work_ns, expected) in [(1000, "38,1"), (500, "38,0.75")] {
        let ranks = rounds(&[&[(1000, SEND, 1), (1, ALLREDUCE, 5)], &[(work_ns, RECV, 2), (1, ALLREDUCE, 5)]]);
        let sandbox = ranks.ingested_with_sites(&IN_MAIN);
        assert_eq!(large_rows(&sandbox), expected);
        assert!(sandbox.ok(&["hotspots"]).out.contains("MPI_Allreduce at app.c:15 → MPI_"));
        assert!(sandbox.ok(&["hotspots"]).out.contains(" or MPI_"));
    }
    let in_turn = rounds(&[&[(1000, SEND, 1), (1, RECV, 2)], &[(1000, RECV, 3), (1, SEND, 4)]]);
    assert_eq!(large_rows(&in_turn.ingested_with_sites(&IN_MAIN)), "38,1");
}

#[test]
fn work_that_only_one_rank_does_is_an_imbalance() {
    let ranks = rounds(&[&[(1000, SEND, 1), (1, ALLREDUCE, 5)], &[(2, RECV, 2), (1, ALLREDUCE, 5)]]);
    assert_eq!(large_rows(&ranks.ingested_with_sites(&IN_MAIN)), "19,0.501");
}

#[test]
fn different_code_keeps_its_own_rows() {
    let other_lines = rounds(&[&[(1, RECV, 1), (1000, SEND, 2)], &[(1, RECV, 3), (1000, SEND, 4)]]);
    assert_eq!(large_rows(&other_lines.ingested_with_sites(&IN_MAIN)), "20,0.5 20,0.5");
    let one_after_the_other = [(1000, SEND, 1), (1, ALLREDUCE, 5), (1000, RECV, 2), (1, ALLREDUCE, 5)];
    assert_eq!(large_rows(&rounds(&[&one_after_the_other, &one_after_the_other]).ingested()), "40,1 38,1");

    // Each rank is as busy as the other from the same call on, so there is no imbalance.
    let models = rounds(&[&[(1000, SEND, 1), (1, ALLREDUCE, 5)], &[(1000, RECV, 2), (1, ALLREDUCE, 5)]]);
    let in_functions = [(1, "ocean:1 main:11"), (2, "atmosphere:2 main:12"), (5, "main:15")];
    assert_eq!(large_rows(&models.ingested_with_sites(&in_functions)), "19,1 19,1");
}

#[test]
fn a_row_says_how_much_of_its_time_the_cycles_or_the_processor_time_cover() {
    for (counter, busy, sleepy) in [("PAPI_TOT_CYC", 150_000, 30_000), ("CPU_TIME_NS", 50_000, 10_000)] {
        let mut prv = Prv::new(1, &[counter]);
        prv.timed(0, (1, 1), &[1], SEND, 2);
        (0..5)
            .for_each(|_| _ = prv.timed(0, (50_000, 10), &[busy], SEND, 1).timed(0, (100_000, 10), &[sleepy], SEND, 2));
        let sandbox = prv.ingested();
        assert!(sandbox.columns(&["hotspots"], "on_cpu_share").starts_with("0.1 1 "), "{counter}");
        assert!(sandbox.ok(&["hotspots"]).out.contains("CPU time account for only 10% of row 1. "));
    }
    let unknown = Prv::new(1, &["A"]).burst(0, &[1], SEND, 1).ingested();
    assert_eq!(unknown.columns(&["hotspots"], "bursts on_cpu_share"), "1,");
}

#[test]
fn what_is_made_from_a_disputed_counter_is_marked() {
    let sandbox = Sandbox::new();
    for (run, factor) in [("p", 2), ("q", 3)] {
        let mut prv = Prv::new(1, &["WORK", "PAPI_TOT_INS", "PAPI_TOT_CYC"]);
        for burst in 0..40 {
            prv.timed(0, (20_000, 10), &[900 + 70 * burst, factor * (800 + burst), 5000 + burst], ALLREDUCE, 1);
        }
        prv.save(&sandbox, run);
    }
    sandbox.ok(&["ingest", "p.prv", "q.prv"]);
    assert_eq!(sandbox.columns(&["efficiency"], "run disputed"), "p, q,");
    sandbox.ok(&["merge", "--anchor", "WORK"]);
    for (command, heading, columns) in [
        (&["hotspots"][..], "ipc (disputed)", "ipc, papi_tot_cyc_pki, work_pki"),
        (&["efficiency"], "instruction_scaling (disputed)", "instruction_scaling, ipc, ipc_scaling"),
        (&["diff", "p", "q"], "papi_tot_ins_% (disputed)", "papi_tot_ins_change"),
    ] {
        assert!(sandbox.run(command).says(0, &["papi_tot_ins is disputed"]).out.contains(heading), "{command:?}");
        let rows: Vec<serde_json::Value> =
            serde_json::from_str(&sandbox.ok(&[command, &["--format", "json"]].concat()).out).unwrap();
        let mut marked: Vec<&str> = rows[0]["disputed"].as_str().unwrap().split(", ").collect();
        marked.sort_unstable();
        assert_eq!(marked.join(", "), columns);
    }
}

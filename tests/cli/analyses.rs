//! `waits`, `efficiency`, `diff` and `patterns`.

use crate::mpi::Mpi;
use crate::prv::*;
use crate::sandbox::Sandbox;

const BARRIER: u64 = 8;
const REDUCE: u64 = 9;
const SCAN: u64 = 30;
const SCALING: &str = "run speedup computation_scaling global_efficiency ipc_scaling frequency_scaling";
const WAITS: &str = "SELECT kind, rank, wait_ns, cause_rank, cause_seq FROM wait_states ORDER BY seq, rank";

#[test]
fn each_kind_of_waiting_is_charged_to_the_burst_that_caused_it() {
    let (sandbox, mut prv) = (Sandbox::new(), Prv::new(2, &["A"]));
    // In each step both ranks take 100 ns, and one enters the call so much later.
    for (late, by_ns, calls) in
        [(0, 10, [SEND, RECV]), (1, 20, [SEND, RECV]), (0, 30, [BARRIER; 2]), (1, 40, [ALLREDUCE; 2])]
            .into_iter()
            .chain([
                (1, 50, [REDUCE; 2]),
                (0, 60, [BCAST; 2]),
                (0, 70, [SCAN; 2]),
                (1, 80, [SCAN; 2]),
                (1, 85, [BCAST; 2]),
            ])
    {
        for (rank, call) in calls.into_iter().enumerate() {
            let burst_ns = if rank == late { 5 + by_ns } else { 5 };
            prv.timed(rank, (burst_ns, 100 - burst_ns), &[by_ns], call, 1);
        }
        if calls[0] == SEND {
            prv.message(0, 1, 1, 8);
        }
    }
    let flag_root = |line: &str| {
        if line.starts_with("2:0:1:1:") && line.contains(":50100004:") {
            format!("{line}:50100003:1\n")
        } else {
            format!("{line}\n")
        }
    };
    sandbox.write(
        "t.prv",
        prv.text().replace(":50000001:30", ":50000002:30:50100004:1").lines().map(flag_root).collect::<String>(),
    );
    sandbox.write("t.pcf", prv.pcf());
    sandbox.ok(&["ingest", "t.prv"]);
    let expected = "late_sender,1,10,0,0 late_receiver,0,20,1,1 wait_at_barrier,1,30,0,2 wait_at_nxn,0,40,1,3 \
                    early_reduce,0,50,1,4 late_broadcast,1,60,0,5 early_scan,1,70,0,6";
    assert_eq!(sandbox.rows(WAITS), expected);
    insta::assert_snapshot!("waits", sandbox.ok(&["waits", "--estimate"]).out);
}

#[test]
fn a_clock_that_is_off_is_corrected_and_not_counted_as_waiting() {
    let (sandbox, mut prv) = (Sandbox::new(), Prv::new(2, &[]));
    prv.timed(0, (100, 0), &[], BARRIER, 1).timed(1, (9100, 0), &[], BARRIER, 1);
    prv.timed(0, (100, 30), &[], BARRIER, 1).timed(1, (130, 0), &[], BARRIER, 1).save(&sandbox, "t");
    sandbox.ok(&["ingest", "t.prv"]);
    assert!(sandbox.ok(&["waits"]).err.contains("2 collective calls ended before another rank entered; 0 still do"));
    assert_eq!(sandbox.rows("SELECT offset_ns FROM clock_offsets ORDER BY rank"), "9000 0");
    assert_eq!(sandbox.rows(WAITS), "wait_at_barrier,0,30,1,1");
}

#[test]
fn a_message_that_arrives_before_it_is_sent_is_no_waiting() {
    let (sandbox, mut prv) = (Sandbox::new(), Prv::new(2, &[]));
    prv.timed(0, (900, 10), &[], SEND, 1).timed(1, (10, 500), &[], RECV, 1).message(0, 1, 1, 8).save(&sandbox, "t");
    sandbox.ok(&["ingest", "t.prv"]);
    assert_eq!(sandbox.rows(WAITS), "");
    let waits = sandbox.run(&["waits"]).says(0, &["1 messages are left out", "its waiting cannot be seen"]).out;
    assert!(
        waits.contains("Nothing in the trace shows whether a call waited")
            && waits.contains("| MPI_Recv | 1     | 500 ns")
    );
    assert!(sandbox.ok(&["patterns"]).out.contains("no loop to show"));
    assert_eq!(sandbox.columns(&["efficiency"], "serialisation_efficiency transfer_efficiency"), ",");
    assert_eq!(sandbox.columns(&["hotspots", "--by", "rank"], "rank critical_path_share"), "0, 1,");
}

#[test]
fn efficiency_scales_against_the_smallest_run() {
    let (sandbox, counters) = (Sandbox::new(), ["PAPI_TOT_INS", "PAPI_TOT_CYC"]);
    Prv::new(1, &counters).timed(0, (900, 100), &[1800, 900], SEND, 1).save(&sandbox, "one");
    let mut two = Prv::new(2, &counters);
    two.timed(0, (800, 200), &[1200, 1600], SEND, 1).timed(1, (400, 600), &[1200, 800], SEND, 1).save(&sandbox, "two");
    sandbox.ok(&["ingest", "two.prv", "one.prv"]);
    let query =
        "SELECT load_balance, communication_efficiency, ipc, computation_scaling, instruction_scaling, ipc_scaling,
                 frequency_scaling FROM efficiency WHERE run = 'two'";
    assert_eq!(sandbox.rows(query), "0.75,0.8,1.0,0.75,0.75,0.5,2.0");
    assert!(sandbox.ok(&["efficiency"]).out.contains("| parallel_efficiency      | 0.9000  | 0.6000  |"));
    let scaling = "runtime_ns speedup computation_scaling instruction_scaling";
    assert_eq!(sandbox.columns(&["efficiency"], scaling), "1000,1,1,1 1000,1,0.75,0.75");
    assert_eq!(sandbox.columns(&["efficiency", "--weak"], scaling), "1000,1,1,1 1000,2,1.5,1.5");
    assert!(!sandbox.ok(&["efficiency"]).err.contains("different program"));
    Prv::new(2, &[]).burst(0, &[], ALLREDUCE, 2).burst(1, &[], ALLREDUCE, 2).save(&sandbox, "other");
    sandbox.ok(&["ingest", "other.prv"]);
    sandbox.run(&["efficiency"]).says(0, &["no scaling against one for other", "different program"]);
    assert_eq!(sandbox.columns(&["efficiency"], SCALING), "one,1,1,0.9,1,1 other,,,,, two,1,0.75,0.45,0.5,2");
}

#[test]
fn each_program_scales_against_its_own_smallest_run_and_without_evidence_none_does() {
    let lake = |runs: &[(&str, usize, &[u64], u64)]| {
        let sandbox = Sandbox::new();
        for &(name, ranks, calls, site) in runs {
            let mut prv = Prv::new(ranks, &[]);
            for (rank, call) in (0..ranks).flat_map(|rank| calls.iter().map(move |&call| (rank, call))) {
                prv.timed(rank, (400 / ranks as u64, 0), &[], call, site);
            }
            prv.save(&sandbox, name);
            sandbox.ok(&["ingest", &format!("{name}.prv")]);
        }
        sandbox.rows("SELECT run, scaled_against, speedup FROM efficiency ORDER BY run")
    };
    let steps = [ALLREDUCE; 8];
    let two_programs = [("a1", 1, &steps[..], 1), ("a4", 4, &steps, 1), ("b2", 2, &steps, 2), ("b4", 4, &steps, 2)];
    assert_eq!(lake(&two_programs), "a1,a1,1.0 a4,a1,4.0 b2,b2,1.0 b4,b2,2.0");
    let between = |call| [INIT, call, call, call, call, FINALIZE];
    assert_eq!(lake(&[("a", 1, &between(BARRIER), 1), ("b", 2, &between(ALLREDUCE), 1)]), "a,a,1.0 b,,");
    let without_sites = [
        ("a1", 1, &steps[..], NO_SITE),
        ("a2", 2, &steps, NO_SITE),
        ("other_calls", 2, &[BARRIER; 8], NO_SITE),
        ("other_counts", 2, &[ALLREDUCE; 30], NO_SITE),
    ];
    assert_eq!(lake(&without_sites), "a1,a1,1.0 a2,a1,2.0 other_calls,, other_counts,,");
    assert_eq!(lake(&[("a", 1, &[INIT, FINALIZE], NO_SITE), ("b", 2, &[INIT, FINALIZE], NO_SITE)]), "a,a,1.0 b,,");
}

#[test]
#[ignore = "needs MPI"]
fn a_replay_has_no_scaling() {
    let rig = Mpi::Mpich.with("races");
    rig.record("--counters perf:page-faults --repeats 2 --anchor none -- MPIEXEC -n 2 ./races iprobe").says(0, &[]);
    let query =
        "SELECT replay_of IS NULL, speedup, computation_scaling FROM efficiency JOIN runs USING (run) ORDER BY 1";
    assert_eq!(rig.rows(query), "false,, true,1.0,1.0");
}

#[test]
fn diff_ranks_regions_by_gain_and_says_what_bounds_them() {
    let sandbox = Sandbox::new();
    for (name, times, counted) in
        [("reference", [1000, 2000], 100), ("lean", [1000, 500], 50), ("cached", [100, 2000], 100)]
    {
        let mut prv = Prv::new(1, &["A"]);
        (0..10).for_each(|k| _ = prv.timed(0, (times[k % 2], 10), &[counted], ALLREDUCE, 1 + k as u64 % 2));
        prv.save(&sandbox, name);
        sandbox.ok(&["ingest", &format!("{name}.prv")]);
    }
    insta::assert_snapshot!(
        "diff",
        sandbox.ok(&["diff", "reference", "--without-arithmetic", "lean", "--without-memory", "cached"]).out
    );
    assert_eq!(
        sandbox.rows("SELECT run, site, saturation, a_change FROM differences ORDER BY gain_ns DESC LIMIT 1"),
        "lean,app.c:2,0.25,-0.5"
    );
    assert!(!sandbox.path("lake/merged").exists());
    sandbox.refuses(&["diff", "reference", "leen"], "the nearest: lean");
}

#[test]
fn each_burst_knows_its_iteration() {
    let (sandbox, mut prv) = (Sandbox::new(), Prv::new(1, &[]));
    [9, 1, 2, 2, 1, 2, 2, 8].into_iter().for_each(|site| _ = prv.burst(0, &[], SEND, site));
    prv.save(&sandbox, "t");
    sandbox.ok(&["ingest", "t.prv"]);
    assert_eq!(sandbox.rows("SELECT depth, first_seq, length, iterations FROM patterns ORDER BY 1"), "0,1,3,2 1,2,1,2");
    assert_eq!(sandbox.rows("SELECT coalesce(iteration, -1) FROM iterations ORDER BY seq"), "-1 0 0 0 1 1 1 -1");
}

#[test]
fn a_lossless_pack_ingests_to_identical_tables_and_a_damaged_one_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["ingest", &crate::sandbox::sample(1)]);
    sandbox.ok(&["pack", "-o", "run1.pack"]);
    assert_eq!(sandbox.ok(&["ingest", "run1.pack", "--lake", "back"]).err, "");
    assert!(sandbox.tables("back") == sandbox.tables("lake"));
    assert!(sandbox.ok(&["ingest", "run1.pack"]).out.contains("unchanged"));
    let mut bytes = std::fs::read(sandbox.path("run1.pack")).unwrap();
    bytes[2000] ^= 1;
    for damaged in [&bytes[..], &bytes[..10]] {
        sandbox.write("bad.pack", damaged);
        sandbox.refuses(&["ingest", "bad.pack"], "bad.pack: this pack is damaged");
    }
}

#[test]
fn a_rounded_pack_stays_within_its_tolerance_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["ingest", &crate::sandbox::sample(1)]);
    sandbox.ok(&["pack", "-o", "near.pack", "--tolerance", "5%"]);
    assert!(sandbox.ok(&["merge", "near.pack"]).err.contains("rounded by up to 5%"));
    let query =
        "SELECT count(*), max(abs(a.duration_ns - b.duration_ns) / a.duration_ns::DOUBLE) BETWEEN 0.01 AND 0.05,
                   max(abs(a.cpu_time_ns - b.cpu_time_ns) / a.cpu_time_ns::DOUBLE) BETWEEN 0.01 AND 0.05,
                   max(abs(a.end_ns - b.end_ns)) <= 0.05 * (SELECT max(duration_ns) FROM runs)
                 FROM bursts a JOIN bursts b USING (rank, seq, signature) WHERE a.run = 'run1' AND b.run = 'near'";
    assert_eq!(sandbox.rows(query), "1829,true,true,true");
}

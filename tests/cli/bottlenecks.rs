//! `bottlenecks` around `tests/mpi/loops.c`. Verdicts depend on time, and `benches/bottlenecks.py` checks those.

use crate::mpi::{Mpi, Rig};
use crate::sandbox::{BINARY, Outcome, sample};

const OUTPUT: &str = "0.020874751491053677, 0 signals\n";

fn rig(mpi: Mpi, flags: &[&str]) -> Rig {
    let flags = [&["-O2", "-D_GNU_SOURCE", "-rdynamic", "-lm"], flags].concat();
    let rig = mpi.rig();
    rig.compile("mpicc", "loops.c", &flags);
    rig
}

fn vary(rig: &Rig, mode: &str, flags: &str) -> Outcome {
    let words = format!("bottlenecks --run {mode} {flags} -- {} -n 1 ./loops", rig.launcher);
    Outcome::of(rig.program(BINARY).env("MODE", mode).args(words.split_whitespace()))
}

/// The reason of the run's hottest loop, which has no verdict.
fn why_unknown(rig: &Rig, mode: &str) -> String {
    let outcome = vary(rig, mode, "--top 1");
    assert_eq!((outcome.status, outcome.out.as_str()), (Some(0), OUTPUT), "{}", outcome.err);
    rig.rows(&format!("SELECT reason FROM bottlenecks WHERE run = '{mode}' AND verdict = 'unknown'"))
}

#[test]
#[ignore = "needs MPI"]
fn a_loop_is_named_and_varied_and_the_program_runs_once_with_its_own_output() {
    let rig = rig(Mpi::Open, &[]);
    let outcome = vary(&rig, "prints", "--function kernel --function kernal");
    assert_eq!((outcome.status, outcome.out), (Some(0), format!("........{OUTPUT}")), "{}", outcome.err);
    assert_eq!(rig.read("log"), "01234567");
    assert!(outcome.err.contains("kernel (loops.c:27)") && outcome.err.contains("'kernal'; the nearest: kernel"));
    assert_eq!(rig.rows("SELECT function, file, line, module FROM bottlenecks"), "kernel,loops.c,27,loops");
    assert_eq!(
        rig.rows("SELECT variant, changed, kept FROM loop_variants ORDER BY 1"),
        "in_l1,2,0 no_arithmetic,1,0 no_division,1,0 no_memory,2,0 no_reduction,0,0 unchanged,0,0"
    );
    assert_eq!(rig.rows("SELECT saturation > 0 FROM loop_variants WHERE variant = 'unchanged'"), "true");
    assert_eq!(rig.leftovers(), [""; 0]);

    rig.refuses(&["waits"], "only what `bottlenecks` found");
    rig.ok(&["pack", "-o", "loops.pack"]);
    rig.ok(&["ingest", "copy=loops.pack"]);
    assert_eq!(rig.rows("SELECT count(*), count(DISTINCT run) FROM loop_variants"), "12,2");
    rig.ok(&["report", "-o", "alone.html"]);
    rig.ok(&["merge", &sample(1)]);
    rig.ok(&["report", "-o", "beside.html"]);
    for (page, has_timeline) in [("alone.html", false), ("beside.html", true)] {
        let page = rig.read(page);
        assert!(page.contains(">kernel (loops.c:27)<") && page.contains("<h2>Timeline") == has_timeline);
    }
    assert_eq!(rig.ok(&["efficiency", "--format", "csv"]).out.lines().count(), 2);
}

#[test]
#[ignore = "needs MPI"]
fn nothing_that_a_child_does_reaches_the_program_or_its_files() {
    let rig = rig(Mpi::Mpich, &[]);
    assert!(why_unknown(&rig, "maps").contains("writes to shared memory"));
    assert_eq!(std::fs::read(rig.path("log")).unwrap(), [8]);
    assert!(why_unknown(&rig, "remaps").contains("writes to shared memory"));
    assert_eq!(std::fs::read(rig.path("log")).unwrap(), [8]);
    assert!(why_unknown(&rig, "renames").contains("makes system call 82"));
    assert!(rig.path("log").exists() && !rig.path("moved").exists());
    assert!(why_unknown(&rig, "crashes").contains("no_arithmetic a child ends by signal 4"));
    assert!(why_unknown(&rig, "hangs").contains("no_arithmetic a child does not come to the next call in time"));
    assert!(why_unknown(&rig, "full").contains("too little free memory: a child needs"));
    assert_eq!(vary(&rig, "reads", "--function kernel").out, format!("small, {OUTPUT}"));
    vary(&rig, "sleeps", "--function kernel");
    assert_eq!(rig.rows("SELECT run_share < time_share / 2 FROM bottlenecks WHERE run = 'sleeps'"), "true");
    assert_eq!(vary(&rig, "fails", "").status, Some(7));
}

#[test]
#[ignore = "needs MPI"]
fn a_threads_part_of_a_region_is_varied_with_or_without_symbols() {
    for flags in [&["-fopenmp", "-DCELLS=200000"][..], &["-fopenmp", "-DCELLS=200000", "-s"]] {
        let mut rig = rig(Mpi::Mpich, flags);
        rig.set_variable("OMP_NUM_THREADS", "2");
        rig.set_variable("OMP_WAIT_POLICY", "passive");
        let alone = rig.shell("MODE=plain MPIEXEC -n 1 ./loops").out;
        assert_eq!(vary(&rig, "plain", "--top 1").out, alone);
        let varied = "SELECT count(saturation) FROM loop_variants WHERE module = 'loops' AND variant = 'unchanged'";
        assert_eq!(rig.rows(varied), "1", "{}", rig.rows("SELECT reason FROM bottlenecks"));
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_call_that_is_never_made_and_a_branch_on_arithmetic_are_no_obstacle() {
    let rig = rig(Mpi::Mpich, &[]);
    assert_eq!(vary(&rig, "roots", "--function roots").out, OUTPUT);
    assert_eq!(rig.rows("SELECT callees, divisions, vector_bits FROM loops"), "sqrt,1,");
    // Only with a tape can the root go, on which a branch depends.
    let of_root = "SELECT changed, kept, saturation IS NOT NULL FROM loop_variants WHERE variant = 'no_division'";
    assert_eq!(rig.rows(of_root), "1,0,true", "{}", rig.rows("SELECT reason FROM bottlenecks"));

    vary(&rig, "negative", "--function roots");
    let reason = rig.rows("SELECT reason FROM bottlenecks WHERE run = 'negative'");
    assert!(reason.contains("a call inside that is made: sqrt"), "{reason}");
}

#[test]
#[ignore = "needs MPI"]
fn nothing_is_forked_while_an_rdma_card_is_open() {
    let rig = rig(Mpi::Mpich, &[]);
    rig.write("infiniband/uverbs0", "");
    assert!(why_unknown(&rig, "rdma").contains("RDMAV_FORK_SAFE=1"));
    assert_eq!(rig.rows("SELECT count(saturation) FROM loop_variants"), "0");
    assert_eq!(rig.rows("SELECT count(description) FROM bottlenecks"), "1");
}

#[test]
#[ignore = "needs MPI"]
fn the_program_goes_on_at_once_if_burstlake_is_killed() {
    let rig = rig(Mpi::Mpich, &[]);
    // The rank kills it after its start. The limit is far below the time that a rank waits for an answer.
    let line = "MODE=kills timeout 100 sh -c 'sh -c \"export VICTIM=\\$\\$; exec $0 bottlenecks -- MPIEXEC -n 1 ./loops\" | cat' \"$0\"";
    assert_eq!(rig.shell(line).out, OUTPUT);
}

#[test]
#[ignore = "needs MPI"]
fn a_stripped_program_needs_its_unwind_tables_and_another_architecture_is_refused() {
    let hidden = ["-s", "-fvisibility=hidden"];
    let rig = rig(Mpi::Mpich, &hidden);
    vary(&rig, "stripped", "--top 1");
    assert_eq!(rig.rows("SELECT function LIKE 'loops+0x%' AND line IS NULL, module FROM bottlenecks"), "true,loops");

    rig.compile("mpicc", "loops.c", &["-O2", "-D_GNU_SOURCE", "-lm", "-s", "-fno-asynchronous-unwind-tables"]);
    let said = vary(&rig, "boundless", "").err;
    assert!(said.contains("loops: neither a symbol nor .eh_frame gives the bounds of its functions"), "{said}");

    const MACHINE: usize = 18;
    const AARCH64: u8 = 183;
    let mut program = std::fs::read(rig.path("loops")).unwrap();
    program[MACHINE] = AARCH64;
    rig.write("loops", program);
    let outcome = vary(&rig, "foreign", "");
    assert!(outcome.status == Some(1) && outcome.err.contains("can only vary x86-64 code"), "{}", outcome.err);
}

#[test]
#[ignore = "needs MPI"]
fn what_was_measured_is_printed_if_the_lake_cannot_take_it() {
    let rig = rig(Mpi::Mpich, &[]);
    rig.write("job.sh", format!("MODE=plain {} -n 1 ./loops; mkdir lake; touch lake/other", rig.launcher));
    rig.run(&["bottlenecks", "--top", "1", "--", "sh", "job.sh"]).says(1, &["Nothing was stored", "kernel ("]);
}

#[test]
#[ignore = "needs MPI"]
fn hotspots_show_a_verdict_only_for_the_command_that_it_was_measured_on() {
    let mut rig = rig(Mpi::Mpich, &[]);
    vary(&rig, "prints", "--top 1").says(0, &[]);
    rig.set_variable("MODE", "prints");
    let has_verdict = |arguments: &str| {
        rig.record(&format!("--trace --run traced --replace -- MPIEXEC -n 1 ./loops{arguments}")).says(0, &[]);
        crate::samples::hotspots(&rig, "--by loop --run traced")[0]["verdict"].is_string()
    };
    assert_eq!([has_verdict(""), has_verdict(" larger")], [true, false]);
}

//! No old run passes for a new one, and no run on other inputs for a twin.

use crate::mpi::{Mpi, Rig};
use crate::sandbox::Outcome;

const SUMS: &str = "SELECT sum(calls_one), sum(calls_two) FROM merged";

fn record(rig: &Rig, before: &str, flags: &str, command: &str) -> Outcome {
    rig.shell(&format!(r#"{before} "$0" record --anchor none --slots 1 {flags} -- {command}"#))
}

#[test]
#[ignore = "needs MPI"]
fn the_same_command_records_anew_and_resumes_only_with_the_same_build_and_inputs() {
    let rig = Mpi::Mpich.with("inputs");
    rig.write("job.sh", format!("{} -n 1 ./inputs reads", rig.launcher));
    let both = "--counters calls:one,calls:two";
    let changes: [(&str, &dyn Fn(), &str, &str); 4] = [
        ("size has changed", &|| rig.write("size", "2"), "", "8,8"),
        ("standard input has changed", &|| rig.write("typed", "3"), "", "24,24"),
        ("inputs has changed", &|| rig.compile("mpicc", "inputs.c", &["-DBUILD=2"]), "", "48,48"),
        ("the variable SIZE has changed", &|| {}, "SIZE=2", "96,96"),
    ];
    rig.write("size", "1");
    rig.write("typed", "1");
    record(&rig, "SLURM_JOB_ID=1001 SCRATCH=/scratch/1001", "--counters calls:one", "sh job.sh <typed").says(0, &[]);
    record(&rig, "SLURM_JOB_ID=1002 SCRATCH=/scratch/1002", &format!("--resume {both}"), "sh job.sh <typed")
        .says(0, &["1 more run"]);
    record(&rig, "", both, "sh job.sh <typed").says(0, &["take 2 runs"]);
    for (cause, change, before, sums) in changes {
        change();
        record(&rig, before, &format!("--resume {both}"), "sh job.sh <typed").says(1, &[cause, "leave out --resume"]);
        record(&rig, before, both, "sh job.sh <typed").says(0, &[]);
        assert_eq!(rig.rows(SUMS), sums, "{cause}");
    }
    record(&rig, "echo 1 |", both, "sh job.sh").says(0, &[]);
    record(&rig, "echo 2 |", &format!("--resume {both}"), "sh job.sh").says(1, &["through a pipe"]);
}

#[test]
#[ignore = "needs MPI"]
fn a_program_that_changes_its_own_input_is_named_and_its_values_get_no_confidence() {
    let rig = Mpi::Mpich.with("inputs");
    for (how, before) in [
        ("restarts", "rm -f restart;"),
        ("restarts", ""),
        ("early", ""),
        ("fortran", ""),
        ("reopens", ""),
        ("appends", ""),
        ("copies", ""),
    ] {
        rig.write("restart", "1");
        record(&rig, before, "--counters calls:one,calls:two", &format!("MPIEXEC -n 1 ./inputs {how}"))
            .says(0, &["had different inputs", "/restart as the first run did", "Verdict: unreliable"]);
        assert_eq!(rig.rows("SELECT max(confidence) FROM merged"), "0.0", "{how}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn outputs_and_inputs_that_a_script_restores_are_no_change() {
    let rig = Mpi::Mpich.with("inputs");
    rig.write("original", "2");
    rig.write("job.sh", format!("cp -p original restart; {} -n 1 ./inputs restarts; rm restart", rig.launcher));
    for command in ["sh job.sh", "MPIEXEC -n 1 ./inputs overwrites"] {
        let said = record(&rig, "", "--counters calls:one,calls:two", command).says(0, &["Merged 2 runs"]).err;
        assert!(!said.contains("different inputs"), "{said}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_script_that_deletes_its_input_is_not_run_again() {
    let rig = Mpi::Mpich.with("inputs");
    rig.write("size", "5");
    rig.write("job.sh", format!("{} -n 1 ./inputs same >result; rm size", rig.launcher));
    record(&rig, "", "--counters calls:one,calls:two", "sh job.sh").says(1, &["has deleted its input", "/size"]);
    assert_eq!(
        (rig.read("result"), rig.rows("SELECT sum(calls_one) FROM bursts")),
        ("5\n".to_owned(), "20".to_owned())
    );
}

#[test]
#[ignore = "needs MPI"]
fn a_link_that_leads_elsewhere_and_a_change_during_the_run_are_changes() {
    let rig = Mpi::Mpich.with("inputs");
    let flags = "--resume --counters calls:one";
    rig.shell("mv inputs old; echo 1 >small; echo 2 >large; ln -s old app; ln -s small size").says(0, &[]);
    rig.compile("mpicc", "inputs.c", &["-DBUILD=2"]);
    rig.write("job.sh", format!("{} -n 1 ./app same; sh after.sh", rig.launcher));
    for (during, after, cause) in
        [("", "ln -sf large size", "size has"), ("", "ln -sf inputs app", "app has"), ("echo 3 >size", "", "size has")]
    {
        rig.write("after.sh", during);
        record(&rig, "", "--counters calls:one", "sh job.sh").says(0, &[]);
        rig.shell(after).says(0, &[]);
        record(&rig, "", flags, "sh job.sh").says(1, &[cause, "leave out --resume"]);
    }
    record(&rig, "", flags, "sh job.sh --token=abc").says(2, &["--token=xxxxx", "--run"]);
}

#[test]
#[ignore = "needs MPI and mpi4py"]
fn the_source_of_a_python_module_is_an_input() {
    let rig = Mpi::Open.rig();
    rig.write("size.py", "N = 1");
    rig.write("main.py", "import size\nfrom mpi4py import MPI\nMPI.COMM_WORLD.Barrier()");
    rig.shell("python3 -m compileall -q size.py").says(0, &[]);
    record(&rig, "", "--counters perf:faults", "MPIEXEC -n 1 python3 main.py").says(0, &[]);
    rig.write("size.py", "N = 20");
    record(&rig, "", "--resume --counters perf:faults", "MPIEXEC -n 1 python3 main.py")
        .says(1, &["size.py has changed"]);
}

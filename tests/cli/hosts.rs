//! Ranks on other hosts: how the probe gets to them, and how their files get back.

use std::os::unix::fs::FileExt;

use crate::mpi::{Mpi, Rig};
use crate::sandbox::Outcome;

const RECORD_BYTES: usize = 64;

fn ranks_behind_ssh_are_recorded(mpi: Mpi) {
    let mut rig = mpi.with("races");
    // It stands for ssh, which passes on no variable.
    rig.write("agent.sh", "shift; exec env -i PATH=\"$PATH\" HOME=\"$HOME\" sh -c \"$*\"");
    for name in ["OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"] {
        rig.set_variable(name, "sh agent.sh");
    }
    rig.set_variable("OMPI_MCA_if_base_do_not_resolve", "1");
    let recorded = |rig: &Rig, flags: &str| {
        let line =
            format!("--replace --counters perf:faults --repeats 2 -- MPIEXEC {flags} 127.0.0.2 -n 2 ./races workers 3");
        rig.record(&line).says(0, &["Merged 2 runs"]);
    };
    recorded(&rig, "--host");
    recorded(&rig, "-x HOME --host");
    rig.write("site.conf", "mca_base_env_list = A=1:2;HOME\n");
    rig.set_variable("OMPI_MCA_mca_base_param_files", &rig.path("site.conf").display().to_string());
    recorded(&rig, "--host");
    rig.set_variable("OMPI_MCA_mca_base_env_list", "HOME");
    recorded(&rig, "--host");
}

#[test]
#[ignore = "needs MPI"]
fn open_mpi_gives_the_probe_to_ranks_on_other_hosts() {
    ranks_behind_ssh_are_recorded(Mpi::Open);
}

#[test]
#[ignore = "needs the newer MPIs"]
fn open_mpi_5_gives_the_probe_to_ranks_on_other_hosts() {
    ranks_behind_ssh_are_recorded(Mpi::Open5);
}

#[test]
#[ignore = "needs MPI"]
fn slurm_is_told_to_export_the_probe() {
    let mut rig = Mpi::Mpich.rig();
    for (list, exported) in
        [("NONE", "LD_PRELOAD,BURSTLAKE_PROBE\n"), ("A=1", "LD_PRELOAD,BURSTLAKE_PROBE,A=1\n"), ("ALL", "ALL\n")]
    {
        rig.set_variable("SLURM_EXPORT_ENV", list);
        assert_eq!(rig.record("-- printenv SLURM_EXPORT_ENV").out, exported);
    }
}

#[test]
#[ignore = "needs MPI"]
fn ranks_that_do_not_appear_are_named_with_the_cause() {
    let rig = Mpi::Mpich.with("fickle");
    let line = "--counters perf:faults -- MPIEXEC -n 1 ./fickle same : -n 1 env -u LD_PRELOAD ./fickle same";
    rig.record(line).says(1, &["rank 1 left no record", "The recording is kept"]);
    let line = "--counters perf:faults -- MPIEXEC -n 2 env -u LD_PRELOAD ./fickle same";
    rig.record(line).says(1, &["./fickle ran without the probe; its launcher must pass on"]);
    rig.write("alone.c", "int main(void) {}");
    Outcome::of(rig.program("cc").args(["-static", "alone.c", "-o", "alone"])).says(0, &[]);
    rig.record("-- MPIEXEC -n 1 ./alone").says(0, &["./alone is linked statically"]);
    assert!(rig.record("-- env UCX_TLS=none MPIEXEC -n 1 ./fickle same").err.contains("MPI_Init failed"));
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_syncs_each_of_its_files() {
    let mut rig = Mpi::Mpich.with("fickle");
    rig.set_variable("LD_PRELOAD", &rig.library("syncs.c", "libsyncs.so", &[]));
    rig.record("--counters perf:faults -- MPIEXEC -n 2 ./fickle same").says(0, &[]);
    let synced = rig.read("synced");
    for file in ["1.rank", "1.comms", "1.0.log", "1.0.outcomes"] {
        assert!(synced.lines().any(|name| name == file), "{file}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_log_without_its_end_is_never_read_as_whole() {
    let rig = Mpi::Mpich.with("waits");
    rig.write("job.sh", format!("{} -n 2 ./waits; cp -r ${{BURSTLAKE_PROBE#*:}} whole", rig.launcher));
    rig.record("--trace -- sh job.sh").says(0, &[]);
    // A page that has not arrived reads as zeros.
    let ingest_without = |file: &str, from_end: usize, length: usize| {
        rig.shell("rm -rf copy cut; cp -r whole cut").says(0, &[]);
        let bytes = std::fs::read(rig.path(&format!("whole/{file}"))).unwrap();
        let last = bytes.iter().rposition(|&byte| byte != 0).unwrap();
        let cut = std::fs::File::options().write(true).open(rig.path(&format!("cut/{file}"))).unwrap();
        cut.write_all_at(&vec![0; length], (last + 1 - from_end) as u64).unwrap();
        rig.run(&["ingest", "--lake", "copy", "cut"])
    };
    assert_eq!(ingest_without("1.0.log", 0, 1).says(0, &[]).err, "");
    for bytes in [1, 2, 3, 50] {
        ingest_without("1.0.log", bytes, bytes).says(0, &["rank 1 ended well, but the file system has not delivered"]);
    }
    let of_comms = ingest_without("0.comms", RECORD_BYTES, RECORD_BYTES);
    of_comms.says(0, &["rank 0 ended well, but the file system has not delivered"]);
    ingest_without("1.0.log", 300, 64).says(1, &["a part is missing"]);
    let mut log = std::fs::read(rig.path("whole/1.0.log")).unwrap();
    // It is in the time of the first record, from which all later times follow.
    log[4] ^= 0x10;
    rig.write("whole/1.0.log", log);
    rig.run(&["ingest", "--lake", "damaged", "whole"]).says(1, &["1.0.log", "it is damaged"]);
}

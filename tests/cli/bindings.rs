//! `record` sees the same calls through Fortran's bindings and mpi4py, on both MPIs.

use crate::mpi::{Mpi, Rig};
use crate::sandbox::project;

#[track_caller]
fn assert_sees_every_call(rig: &Rig, program: &str) {
    let flags = "--counters perf:page-faults,perf:task-clock --slots 1 --anchor none --run r";
    let outcome = rig.record(&format!("{flags} -- MPIEXEC -n 2 {program}")).says(0, &[]);
    assert!(!outcome.err.contains("replay"), "{}", outcome.err);
    let calls = "SELECT rank, call, bytes_sent, bytes_received FROM mpi_events
                 WHERE run = 'r-2' AND kind <> 'other' ORDER BY rank, seq";
    let expected = "0,MPI_Barrier,0,0 0,MPI_Send,16, 0,MPI_Allreduce,16,16 0,MPI_Barrier,0,0 \
                    1,MPI_Barrier,0,0 1,MPI_Irecv,, 1,MPI_Wait,,16 1,MPI_Allreduce,16,16 1,MPI_Barrier,0,0";
    assert_eq!(rig.rows(calls), expected, "{program}");
}

fn fortran(mpi: Mpi) {
    for binding in ["-DHEADER", "-DMODULE", "-DF08"] {
        let rig = mpi.rig();
        rig.compile("mpifort", "bindings.F90", &[binding, "-fallow-argument-mismatch"]);
        assert_sees_every_call(&rig, "./bindings");
        let sites = "SELECT count(DISTINCT site) FROM mpi_events WHERE site LIKE 'bindings+0x% (bindings.F90:%)'
                     OR site LIKE 'MAIN__+0x% (bindings.F90:%)'";
        assert_eq!(rig.rows(sites), "8", "{binding}: {}", rig.rows("SELECT DISTINCT site FROM mpi_events"));
    }
}

#[test]
#[ignore = "needs MPI with Fortran"]
fn fortran_on_mpich() {
    fortran(Mpi::Mpich);
}

#[test]
#[ignore = "needs MPI with Fortran"]
fn fortran_on_open_mpi() {
    fortran(Mpi::Open);
}

/// A rig in which `python3 bindings.py` uses this MPI.
fn python(mpi: Mpi) -> Rig {
    let mut rig = mpi.rig();
    rig.write("bindings.py", std::fs::read(project("tests/mpi/bindings.py")).unwrap());
    // The wheel wants MPICH under a name that Debian does not give it.
    let debians = format!("/usr/lib/{}-linux-gnu/libmpich.so.12", std::env::consts::ARCH);
    std::os::unix::fs::symlink(debians, rig.path("libmpi.so.12")).unwrap();
    let abi = if mpi == Mpi::Mpich { "mpich" } else { "openmpi" };
    let variables = [("MPI4PY_MPIABI", abi.to_owned()), ("LD_LIBRARY_PATH", rig.path("").display().to_string())];
    rig.sandbox.variables.extend(variables.map(|(name, value)| (name.to_owned(), value)));
    rig
}

#[test]
#[ignore = "needs MPI and mpi4py"]
fn mpi4py_on_both() {
    for rig in [Mpi::Mpich, Mpi::Open].map(python) {
        assert_sees_every_call(&rig, "python3 bindings.py");
    }
}

#[test]
#[ignore = "needs MPI and mpi4py"]
fn mpi4py_on_another_mpi_runs_without_the_probe() {
    for (mpi, other) in [(Mpi::Open, "mpich"), (Mpi::Mpich, "openmpi")] {
        let rig = python(mpi);
        let command = format!("--mpicc mpicc.{other} -- MPIEXEC -n 2 python3 bindings.py");
        rig.record(&command).says(0, &["it uses another MPI"]);
        rig.record(&format!("--counters perf:page-faults {command}")).says(1, &["it uses another MPI"]);
    }
}

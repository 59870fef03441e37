"""The main loop of real programs, recorded here. They are Debian's, and take a few seconds each."""

import os
import shutil
import subprocess

import pytest
from harness import BINARY, PROGRAM_INPUTS

# The ranks talk through shared memory, and the launcher on loopback.
OPEN_MPI = {
    "MPICC": "mpicc.openmpi",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMP_NUM_THREADS": "1",
}
GROMACS_SET_UP = [
    "gmx solvate -cs spc216.gro -box 3.2 3.2 3.2 -o w.gro -p topol.top",
    "gmx grompp -f md.mdp -c w.gro -p topol.top -o md.tpr",
]


@pytest.mark.parametrize(
    ("program", "set_up", "command", "steps"),
    [
        ("lammps", [], "lmp -in in.eam -log none", 100),
        ("gromacs", GROMACS_SET_UP, "gmx_mpi -quiet mdrun -s md.tpr -pin off -reprod -dlb no -notunepme", 200),
    ],
    ids=["lammps", "gromacs"],
)
def test_the_main_loop_is_the_time_step(lake, tmp_path, program, set_up, command, steps):
    folder = shutil.copytree(PROGRAM_INPUTS / program, tmp_path / program, copy_function=shutil.copyfile)
    environment = os.environ | OPEN_MPI | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    launcher = ["mpiexec.openmpi", "--oversubscribe", "-n", "2"]
    record = [BINARY, "record", "--trace", "--lake", lake.path, "--", *launcher, *command.split()]
    for words in [*map(str.split, set_up), record]:
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
    found = [iterations for (iterations,) in lake.rows("SELECT iterations FROM patterns WHERE is_main")]
    assert found == pytest.approx([steps] * 2, abs=1)

"""The main loop, the threads and the functions of real programs. They are Debian's, and take a few seconds each."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter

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
MDRUN = "gmx_mpi -quiet mdrun -s md.tpr -pin off -reprod -dlb no -notunepme"
LAUNCHER = ["mpiexec.openmpi", "--oversubscribe", "--bind-to", "none", "-n", "2"]
# Stands before each of GROMACS's non-bonded kernels, and writes its name at every call.
COUNTER_OF_CALLS = r"""
#include <dlfcn.h>
#include <stdio.h>
typedef void kernel(void *, void *, void *, void *, void *);
#define COUNTS(name) void name(void *a, void *b, void *c, void *d, void *e) { \
    dprintf(2, "called " #name "\n"); \
    ((kernel *)dlsym(RTLD_NEXT, #name))(a, b, c, d, e); \
}
"""


def runner(tmp_path, program, **variables):
    """Gives a copy of the program's inputs, and a function that runs words there and gives what they say."""
    folder = shutil.copytree(PROGRAM_INPUTS / program, tmp_path / program, copy_function=shutil.copyfile)
    environment = os.environ | OPEN_MPI | {"XDG_CACHE_HOME": str(tmp_path / "cache")} | variables

    def run(words):
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    return folder, run


@pytest.mark.parametrize(
    ("program", "set_up", "command", "steps"),
    [
        ("lammps", [], "lmp -in in.eam -log none", 100),
        ("gromacs", GROMACS_SET_UP, MDRUN, 200),
    ],
    ids=["lammps", "gromacs"],
)
def test_the_main_loop_is_the_time_step(lake, tmp_path, program, set_up, command, steps):
    _, run = runner(tmp_path, program)
    record = [BINARY, "record", "--trace", "--lake", lake.path, "--", *LAUNCHER, *command.split()]
    for words in [*map(str.split, set_up), record]:
        run(words)
    found = [iterations for (iterations,) in lake.rows("SELECT iterations FROM patterns WHERE is_main")]
    assert found == pytest.approx([steps] * 2, abs=1)


def count_kernels(folder, run, command):
    """The calls of each kernel by its symbol, as a library of our own sees them."""
    library = re.search(r"=> (\S*libgromacs\S*)", run(["ldd", shutil.which("gmx_mpi")]))[1]
    kernels = re.findall(r" T (_Z\d+nbnxm_kernel_Elec\S+_4xm\S+)", run(["nm", "-D", library]))
    (folder / "counts.c").write_text(COUNTER_OF_CALLS + "".join(f"COUNTS({name})\n" for name in kernels))
    run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "counts.c", "-o", "counts.so"])
    return Counter(re.findall(r"called (\S+)", run([*LAUNCHER, "env", "LD_PRELOAD=./counts.so", *command])))


def test_gromacs_has_all_its_threads_and_computes_what_it_does_alone(lake, tmp_path):
    folder, run = runner(tmp_path, "gromacs", OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive")
    for words in GROMACS_SET_UP:
        run(words.split())
    command = [*MDRUN.split(), "-ntomp", "2"]
    ((kernel, calls),) = count_kernels(folder, run, command).most_common(1)
    alone = (folder / "confout.gro").read_bytes()
    counters = ["--counters", f"calls:{kernel},perf:page-faults", "--anchor", "none", "--slots", "1"]
    run([BINARY, "record", *counters, "--lake", lake.path, "--", *LAUNCHER, *command])
    assert (folder / "confout.gro").read_bytes() == alone
    assert lake.rows("SELECT DISTINCT threads FROM runs") == [(4,)]
    assert lake.rows("SELECT count(*) - count(replay_of) FROM runs") == [(1,)]
    ((column,),) = lake.rows("SELECT DISTINCT column_name FROM counters WHERE name LIKE 'calls:%'")
    assert lake.rows(f"SELECT sum({column}) FROM merged GROUP BY rank, thread") == [(calls / 4,)] * 4


def shares_by_perf(folder, run, command):
    """Each function's share of the program's own samples, which are those outside MPI and the kernel."""
    run(["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "1000", "-o", "perf.data", *LAUNCHER, *command])
    lines = run(
        ["perf", "report", "-i", "perf.data", "--stdio", "-q", "-n", "--dsos", "liblammps.so.0", "--sort", "sym"]
    )
    (folder / "perf.data").unlink()
    samples = {name: int(count) for count, name in re.findall(r"% +(\d+) +\[\.\] (\S+)", lines)}
    return {name: count / sum(samples.values()) for name, count in samples.items()}


def test_lammps_has_the_top_functions_that_perf_finds(lake, tmp_path):
    folder, run = runner(tmp_path, "lammps")
    script = folder / "in.eam"
    script.write_text(re.sub(r"(?m)^run\s.*", "run 1000", script.read_text()))
    command = ["lmp", "-in", "in.eam", "-log", "none"]
    theirs = shares_by_perf(folder, run, command)
    said = run([BINARY, "record", "--trace", "--lake", lake.path, "--", *LAUNCHER, *command])
    rows = json.loads(lake.run("hotspots", "--by", "function", "--format", "json").stdout)
    ours = {row["function"]: row["time_share"] for row in rows}
    top = sorted(theirs, key=theirs.get, reverse=True)[:3]
    # The third has under 1%, like several after it, so chance decides its place.
    assert list(ours)[:2] == top[:2]
    assert top[0] in said
    for name in {*top, *list(ours)[:3]}:
        assert ours.get(name, 0) == pytest.approx(theirs.get(name, 0), abs=0.05)

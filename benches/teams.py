"""Runs programs with OpenMP under `burstlake record`, for the benchmark."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from recorder import OPEN_MPI, ROOT, Recorder

GROMACS_SET_UP = [
    "gmx solvate -cs spc216.gro -box 3.2 3.2 3.2 -o w.gro -p topol.top",
    "gmx grompp -f md.mdp -c w.gro -p topol.top -o md.tpr",
]
MDRUN = "gmx_mpi -quiet mdrun -s md.tpr -ntomp 2 -pin off -reprod -dlb no -notunepme -nsteps 1000"


@dataclass
class TeamCost:
    region_ns: float
    chunk_ns: float


def team_costs(recorder: Recorder, compiler: str, *words: str) -> TeamCost:
    """Of `teams.c`: alone, or under burstlake with these words. Of a run and its replay, the slower counts."""
    subprocess.run(
        [compiler, "-O2", "-g", "-fopenmp", ROOT / "benches" / "teams.c", "-o", "teams"],
        cwd=recorder.folder,
        check=True,
    )
    launcher = [recorder.binary, *words, "--"] if words else []
    tries = [recorder.afresh(*launcher, "./teams").split() for _ in range(recorder.repeats)]
    return TeamCost(*(min(max(map(float, printed[place::2])) for printed in tries) for place in range(2)))


def gromacs_seconds(recorder: Recorder) -> tuple[float, float, float] | None:
    """Its own time for its steps on two ranks of two threads, traced with and without samples, and alone, in turns."""
    inputs = Path(os.environ.get("BURSTLAKE_SHARED", "")) / "programs" / "real" / "gromacs"
    if not inputs.is_dir() or not shutil.which("gmx_mpi"):
        return None
    folder = recorder.folder / "gromacs"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(inputs, folder, copy_function=shutil.copyfile)
    environment = os.environ | {"OMP_WAIT_POLICY": "passive", "OMP_NUM_THREADS": "2", "GMX_MAXBACKUP": "-1"}

    def run(*words: str) -> str:
        return subprocess.run(words, cwd=folder, env=environment, capture_output=True, check=True, text=True).stderr

    def seconds(*before: str) -> float:
        said = run(*before, *OPEN_MPI.split(), "--bind-to", "none", "-n", "2", *MDRUN.split())
        return float(re.findall(r"Time: +\S+ +(\S+)", said)[0])

    for command in GROMACS_SET_UP:
        run(*command.split())
    record = [recorder.binary, "record", "--trace", "--replace", "--mpicc", "mpicc.openmpi"]
    turns = [
        (seconds(*record, "--"), seconds(*record, "--no-sampling", "--"), seconds()) for _ in range(recorder.repeats)
    ]
    sampled, traced, alone = map(min, zip(*turns, strict=True))
    return sampled, traced, alone

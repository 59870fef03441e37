"""Runs Debian's LAMMPS under `burstlake record`, for the benchmark."""

import os
import re
import shutil
import statistics
import subprocess
from pathlib import Path

from recorder import OPEN_MPI, Recorder

STEPS = 400
# The cost is smaller than the noise of a single run.
TURNS_PER_REPEAT = 5


def sampled_and_plain_seconds(recorder: Recorder) -> tuple[float, float] | None:
    """Its own time for its steps on two ranks, traced with and without samples: the medians of runs in turns."""
    script = Path(os.environ.get("BURSTLAKE_SHARED", "")) / "programs" / "real" / "lammps" / "in.eam"
    if not script.is_file() or not shutil.which("lmp"):
        return None
    (recorder.folder / "in.eam").write_text(re.sub(r"(?m)^run\s.*", f"run {STEPS}", script.read_text()))

    def seconds(*flags: str) -> float:
        record = [recorder.binary, "record", "--trace", "--replace", "--mpicc", "mpicc.openmpi", *flags, "--"]
        command = [*record, *OPEN_MPI.split(), "-n", "2", "lmp", "-in", "in.eam", "-log", "none"]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, cwd=recorder.folder, env=environment, capture_output=True, check=True, text=True)
        return float(re.findall(r"Loop time of (\S+)", done.stdout)[0])

    turns = [(seconds(), seconds("--no-sampling")) for _ in range(TURNS_PER_REPEAT * recorder.repeats)]
    return statistics.median(sampled for sampled, _ in turns), statistics.median(plain for _, plain in turns)

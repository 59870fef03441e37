"""Runs Debian's LAMMPS, alone and under `burstlake record`, for the benchmark."""

import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from recorder import OPEN_MPI, Recorder

STEPS = 400
# The costs are smaller than the noise of a single run.
TURNS_PER_REPEAT = 5
COMMAND = [*OPEN_MPI.split(), "-n", "2", "lmp", "-in", "in.eam", "-log", "none"]
TWO_RUNS = ["--counters", "perf:page-faults,perf:minor-faults", "--anchor", "perf:task-clock", "--slots", "2"]


@dataclass
class Seconds:
    whole_command: float
    # By its own clock.
    steps: float


@dataclass
class Lammps:
    recorder: Recorder

    @classmethod
    def find(cls, recorder: Recorder) -> "Lammps | None":
        script = Path(os.environ.get("BURSTLAKE_SHARED", "")) / "programs" / "real" / "lammps" / "in.eam"
        if not script.is_file() or not shutil.which("lmp"):
            return None
        (recorder.folder / "in.eam").write_text(re.sub(r"(?m)^run\s.*", f"run {STEPS}", script.read_text()))
        return cls(recorder)

    def run(self, *launcher: str, runs: int = 1) -> Seconds:
        shutil.rmtree(self.recorder.folder / "lake", ignore_errors=True)
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        start = time.perf_counter()
        done = subprocess.run(
            [*launcher, *COMMAND], cwd=self.recorder.folder, env=environment, capture_output=True, check=True, text=True
        )
        seconds = time.perf_counter() - start
        loops = re.findall(r"Loop time of (\S+)", done.stdout)
        if len(loops) != runs:
            raise SystemExit(f"LAMMPS ran {len(loops)} times, not {runs}")
        return Seconds(seconds, float(loops[0]))

    def record(self, *flags: str, runs: int = 1) -> Seconds:
        return self.run(self.recorder.binary, "record", "--mpicc", "mpicc.openmpi", *flags, "--", runs=runs)

    def in_turns(self, *ways: Callable[[], float]) -> list[float]:
        """The median of each way. So the turn that compiles the probe does not count."""
        turns = [[way() for way in ways] for _ in range(TURNS_PER_REPEAT * self.recorder.repeats)]
        return [statistics.median(seconds) for seconds in zip(*turns, strict=True)]

    def sampled_and_plain_steps(self) -> list[float]:
        return self.in_turns(
            lambda: self.record("--trace").steps, lambda: self.record("--trace", "--no-sampling").steps
        )

    def bare_traced_and_counted(self) -> list[float]:
        """The last is of two runs with their merge."""
        return self.in_turns(
            lambda: self.run().whole_command,
            lambda: self.record("--trace").whole_command,
            lambda: self.record(*TWO_RUNS, runs=2).whole_command,
        )

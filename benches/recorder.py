"""Runs MPI programs under `burstlake record`, for the benchmark."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# These need no PMU.
FOUR_COUNTERS = "perf:task-clock,perf:page-faults,perf:minor-faults,perf:major-faults"
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
# On one host, however few cores it has.
OPEN_MPI = (
    "mpirun.openmpi --allow-run-as-root --oversubscribe --mca mpi_yield_when_idle 1 "
    "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
)


@dataclass
class CallCost:
    ns: float
    # Resident at the end.
    kib: float


@dataclass
class Recorder:
    binary: str
    mpicc: str
    folder: Path
    repeats: int

    @classmethod
    def find(cls, binary: str, folder: Path, repeats: int) -> "Recorder | None":
        mpicc = shutil.which("mpicc.mpich") or shutil.which("mpicc")
        if not mpicc:
            return None
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([mpicc, "-O2", "-g", ROOT / "benches" / "calls.c", "-o", folder / "calls"], check=True)
        return cls(binary, mpicc, folder, repeats)

    def output(self, *command: str) -> str:
        return subprocess.run(command, capture_output=True, check=True, cwd=self.folder, text=True).stdout

    def afresh(self, *command: str) -> str:
        shutil.rmtree(self.folder / "lake", ignore_errors=True)
        return self.output(*command)

    def calls(self, count: int, *words: str) -> CallCost:
        """Of `calls.c`: alone, or under burstlake with these words."""
        launcher = [self.binary, *words, "--mpicc", self.mpicc, "--"] if words else []
        runs = [self.afresh(*launcher, "./calls", str(count)).split() for _ in range(self.repeats)]
        return CallCost(min(float(ns) for ns, _ in runs), min(float(kib) for _, kib in runs))

    def log_bytes(self, calls: int, *flags: str) -> int:
        """The size of all that the probe writes for so many calls of `calls.c`."""
        script = f'./calls {calls} >/dev/null && cat "${{BURSTLAKE_PROBE#*:}}"/0.* | wc -c'
        return int(self.afresh(self.binary, "record", *flags, "--mpicc", self.mpicc, "--", "sh", "-c", script))

    def programs(self) -> dict[str, list[str]]:
        """The last words of `record` for a program that does nothing but call, and for one that polls a lot."""
        programs = {"calls.c": ["--mpicc", self.mpicc, "--", "./calls", "400000"]}
        if HPCC_INPUT.exists():
            shutil.copy(HPCC_INPUT, self.folder / "hpccinf.txt")
            programs["hpcc"] = ["--mpicc", "mpicc.openmpi", "--", *OPEN_MPI.split(), "-n", "4", "hpcc"]
        else:
            print("skipped: the replay of hpcc, because Debian's package is not installed")
        return programs

    def replayed_and_free_seconds(self, words: list[str]) -> tuple[float, float]:
        record = [self.binary, "record", "--counters", FOUR_COUNTERS, "--anchor", "none"]
        self.afresh(*record, "--repeats", str(self.repeats + 1), "--replay-clocks", *words)
        replayed = self.shortest_seconds("replay_of IS NOT NULL")
        self.afresh(*record, "--repeats", str(self.repeats), "--no-replay", *words)
        return replayed, self.shortest_seconds("replay_of IS NULL")

    def shortest_seconds(self, condition: str) -> float:
        query = f"SELECT count(*), min(duration_ns) / 1e9 FROM runs WHERE {condition}"
        count, seconds = self.output(self.binary, "sql", "--format", "csv", query).splitlines()[-1].split(",")
        if int(count) != self.repeats:
            raise SystemExit(f"a replay failed: {count} of {self.repeats} runs have {condition}")
        return float(seconds)

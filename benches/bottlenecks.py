"""Checks the verdicts of `burstlake bottlenecks`, as an ordinary user. They depend on time, so run it alone.

usage: python3 benches/bottlenecks.py [--bin PATH] [--shared DIR] [kernels] [others] [hpcc]

It needs Open MPI with its Fortran compiler, and hpcc. `kernels` needs ../shared.
"""

import argparse
import csv
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OWN = ROOT / "benches" / "loops"
KERNELS = {
    "triad": ["memory"],
    "divsqrt": ["compute"],
    "reduction": ["compute"],
    "decay": ["compute"],
    "converge_mpi": ["compute"],
    "short_burst": ["compute", "unknown"],
    "escape": ["unknown"],
    "inner_converge": ["unknown"],
}
LEVELS = [["-O2"], ["-O3", "-march=native"]]
PLACINGS = [["-fPIE", "-pie"], ["-fno-PIE", "-no-pie"]]
SOURCE_VARIANTS = {"no_arithmetic": "HAND_LS", "no_memory": "HAND_FP"}
MAX_DIFFERENCE = 0.2
# A kernel's output begins with its quickest step. A quick run can meet a disturbance in all of them.
TIMINGS = 3
# Its STREAM arrays then take 128 MB.
HPCC_SIZE = 4000
# Another machine's work on the same core can slow one measurement by half, so a case that misses is measured again.
ATTEMPTS = 5
NOBODY = 65534
LOOPBACK_ONLY = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}

COVERAGE = """
    SELECT round(100 * sum(time_share), 1) AS percent, verdict,
        regexp_replace(reason, '[:;].*| is between.*', '') AS reason
    FROM bottlenecks GROUP BY 2, 3 ORDER BY 1 DESC"""

Row = dict[str, str]


@dataclass
class Bench:
    work: Path
    shared: Path
    misses: int = 0
    failed_cases: int = 0

    def run(self, *command: str | Path) -> str:
        settings = {"HOME": str(self.work), "XDG_CACHE_HOME": str(self.work), "MPICC": "mpicc.openmpi"}
        user = NOBODY if os.geteuid() == 0 else None
        environment = {**os.environ, **LOOPBACK_ONLY, **settings}
        done = subprocess.run(
            command, cwd=self.work, env=environment, user=user, group=user, text=True, capture_output=True, check=False
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stderr}")
        return done.stdout

    def compile(self, compiler: str, *words: str | Path) -> None:
        subprocess.run([f"{compiler}.openmpi", "-g", *words], cwd=self.work, check=True)

    def launch(self, program: str, ranks: int = 1) -> list[str]:
        return ["mpiexec.openmpi", "-n", str(ranks), program]

    def vary(self, command: Sequence[str], *flags: str) -> str:
        return self.run("./burstlake", "bottlenecks", "--run", "varied", "--replace", *flags, "--", *command)

    def rows(self, query: str) -> list[Row]:
        return list(csv.DictReader(self.run("./burstlake", "sql", "--format", "csv", query).splitlines()))

    def check(self, name: str, holds: bool, figures: str) -> None:
        self.misses += not holds
        print(f"{'ok    ' if holds else 'MISSED'} {name}: {figures}", flush=True)

    def attempt(self, case: Callable[[], None]) -> None:
        for attempt in range(ATTEMPTS):
            if attempt:
                print("       that case again:")
            self.misses = 0
            case()
            if not self.misses:
                return
        self.failed_cases += 1

    def check_verdict(self, name: str, function: str, expected: Sequence[str]) -> None:
        loops = self.rows(f"SELECT * FROM bottlenecks WHERE function LIKE '%{function}' ORDER BY time_share DESC")
        hottest = loops[0] if loops else {"verdict": "no loop", "reason": "none was sampled"}
        self.check(name, hottest["verdict"] in expected, f"{hottest['verdict']} ({hottest['reason']})")

    def kernels(self) -> None:
        for kernel, level, placing in itertools.product(KERNELS, LEVELS, PLACINGS):
            self.attempt(partial(self.kernel, kernel, level, placing))

    def kernel(self, kernel: str, level: Sequence[str], placing: Sequence[str]) -> None:
        source = self.shared / "programs" / "kernels" / f"{kernel}.c"
        flags = [*level, *placing, "-fno-math-errno", str(source), "-lm"]
        name = f"{kernel} {level[0]} {placing[1]}"
        self.compile("mpicc", "-DWITH_MPI", *flags, "-o", "kernel")
        is_solver = kernel == "converge_mpi"
        command = self.launch("./kernel", 2 if is_solver else 1)
        plain, varied = self.run(*command), self.vary(command)
        self.check_verdict(name, "kernel", KERNELS[kernel])
        # The others begin with a time.
        if is_solver:
            require(plain == varied and varied.startswith("26 steps"), plain, varied)
        else:
            require(plain.split()[1:] == varied.split()[1:], plain, varied)
        if "HAND_LS" in source.read_text() and KERNELS[kernel] in (["memory"], ["compute"]):
            self.compare_with_sources(name, flags)

    def compare_with_sources(self, name: str, flags: Sequence[str]) -> None:
        hottest = "SELECT address FROM bottlenecks WHERE function = 'kernel' ORDER BY time_share DESC LIMIT 1"
        rows = self.rows(f"SELECT variant, saturation FROM loop_variants WHERE address = ({hottest})")
        saturations = {row["variant"]: float(row["saturation"] or "nan") for row in rows}
        original_ns = self.step_ns(flags)
        for variant, macro in SOURCE_VARIANTS.items():
            by_hand = self.step_ns([f"-D{macro}", *flags]) / original_ns
            own = saturations.get(variant, float("nan"))
            self.check(f"{name}, {variant}", abs(own - by_hand) <= MAX_DIFFERENCE, f"{own:.2f}, source {by_hand:.2f}")

    def step_ns(self, flags: Sequence[str]) -> float:
        # A tiny loop that happens to cross a cache line takes twice as long, which says nothing of its instructions.
        self.compile("mpicc", *flags, "-falign-loops=64", "-o", "by_hand")
        return min(float(self.run("./by_hand").split()[0]) for _ in range(TIMINGS))

    def others(self) -> None:
        for level in LEVELS:
            self.compile("mpif90", *level, "-fno-inline", OWN / "sweep.f90", "-o", "sweep")
            self.compile("mpicc", *level, "-shared", "-fPIC", OWN / "library.c", "-o", "libloops.so")
            self.compile("mpicc", *level, OWN / "caller.c", "-L.", "-lloops", "-Wl,-rpath,$ORIGIN", "-o", "caller")
            self.attempt(partial(self.other, "./sweep", level[0], {"stream": "memory", "divide": "compute"}))
            self.attempt(partial(self.other, "./caller", level[0], {"horner": "compute", "scatter": "memory"}))

    def other(self, program: str, level: str, verdicts: Mapping[str, str]) -> None:
        plain, varied = self.run(*self.launch(program)), self.vary(self.launch(program))
        require(plain == varied, plain, varied)
        for function, verdict in verdicts.items():
            self.check_verdict(f"{program} {level}, {function}", function, [verdict])

    def hpcc(self) -> None:
        settings = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
        for label, value in (("Ns", HPCC_SIZE), ("Ps", 1), ("Qs", 1)):
            settings = re.sub(rf"^\d+(?= +{label}$)", str(value), settings, flags=re.MULTILINE)
        (self.work / "hpccinf.txt").write_text(settings)
        self.vary(self.launch("hpcc"), "--top", "30")
        streams = self.stream_loops()
        loops = {int(row["address"]): row for row in self.rows("SELECT * FROM bottlenecks WHERE module = 'hpcc'")}
        verdicts = [row["verdict"] for address, row in loops.items() if address in streams]
        self.check("hpcc, STREAM's scale, add and triad", verdicts == ["memory"] * 3, ", ".join(verdicts))
        self.check("hpcc, output", "Success=1" in (self.work / "hpccoutf.txt").read_text(), "its own checks")
        for row in self.rows(COVERAGE):
            print(f"       {row['percent']}% {row['verdict']}: {row['reason']}")

    def stream_loops(self) -> range:
        """The addresses of the stripped function that prints STREAM's results, with the kernels inlined."""
        program = shutil.which("hpcc") or "hpcc"
        label = Path(program).read_bytes().index(b"Function      Rate (GB/s)")
        use = re.search(rf"^ +(\w+):.*# {label:x} ", self.run("objdump", "-d", program), flags=re.MULTILINE)
        address = int(use[1], 16) if use else 0
        bounds = re.findall(r"pc=(\w+)\.\.(\w+)", self.run("readelf", "--debug-dump=frames,no-follow-links", program))
        functions = [range(int(start, 16), int(end, 16)) for start, end in bounds]
        return next((function for function in functions if address in function), range(0))


def require(is_same: bool, plain: str, varied: str) -> None:
    """No disturbance excuses another output."""
    if not is_same or not plain:
        sys.exit(f"the program printed\n{varied}and without the tool\n{plain}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bin", type=Path, default=ROOT / "target" / "release" / "burstlake")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("cases", nargs="*", default=["kernels", "others", "hpcc"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        os.chmod(work, 0o777)
        # An ordinary user may not be allowed into the binary's folder.
        shutil.copy(arguments.bin, Path(work, "burstlake"))
        bench = Bench(Path(work), arguments.shared.resolve())
        cases: dict[str, Callable[[], None]] = {
            "kernels": bench.kernels,
            "others": bench.others,
            "hpcc": partial(bench.attempt, bench.hpcc),
        }
        for case in arguments.cases:
            cases[case]()
    sys.exit(f"{bench.failed_cases} cases missed" if bench.failed_cases else 0)


if __name__ == "__main__":
    main()

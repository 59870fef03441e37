"""Counts the verdicts of `burstlake bottlenecks`, as an ordinary user. They depend on time, so run it alone.

usage: python3 benches/bottlenecks.py [--bin PATH] [--rounds N] [kernels] [two-builds] [others] [hpcc] [sources]

It fails on a wrong verdict, or if no loop gets a verdict at all. It needs Open MPI with its Fortran compiler, and hpcc.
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
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OWN = ROOT / "benches" / "loops"
KERNEL_SOURCES = ROOT / "benches" / "kernels"
UNKNOWN = "unknown"
# The right verdicts. No variant removes what `levels` waits for. The last two stop by their own results,
# so no variant does the same work.
KERNELS = {
    "triad": "memory",
    "divsqrt": "compute",
    "reduction": "compute",
    "decay": "compute",
    "converge_mpi": "compute",
    "short_burst": "compute",
    "levels": UNKNOWN,
    "escape": UNKNOWN,
    "inner_converge": UNKNOWN,
}
WITH_SOURCE_VARIANTS = ["triad", "divsqrt", "reduction"]
# Scale, add and triad. Its copy is in libc.
STREAM_LOOPS = 3
LEVELS = [["-O2"], ["-O3", "-march=native"]]
PLACINGS = [["-fPIE", "-pie"], ["-fno-PIE", "-no-pie"]]
SOURCE_VARIANTS = {"no_arithmetic": "HAND_LS", "no_memory": "HAND_FP"}
MAX_DIFFERENCE = 0.2
# A kernel's output begins with its quickest step. A quick run can meet a disturbance in all of them.
TIMINGS = 3
# Its STREAM arrays then take 128 MB.
HPCC_SIZE = 4000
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
    # How often each loop got each verdict.
    verdicts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    wrong: int = 0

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

    def count(self, loop: str, build: str, row: Row, right: str) -> None:
        verdict = row["verdict"]
        is_wrong = verdict not in (right, UNKNOWN)
        self.wrong += is_wrong
        self.verdicts[loop][verdict] += 1
        print(f"{'WRONG' if is_wrong else '     '} {loop} {build}: {verdict} ({row['reason']})", flush=True)

    def hottest_loop(self, function: str) -> Row:
        loops = self.rows(f"SELECT * FROM bottlenecks WHERE function LIKE '%{function}' ORDER BY time_share DESC")
        return loops[0] if loops else {"verdict": "no loop", "reason": "none was sampled"}

    def kernel_flags(self, kernel: str, build: Sequence[str]) -> list[str]:
        return [*build, "-fno-math-errno", str(KERNEL_SOURCES / f"{kernel}.c"), "-lm"]

    def kernels(self, builds: Sequence[tuple[list[str], list[str]]]) -> None:
        for kernel, (level, placing) in itertools.product(KERNELS, builds):
            self.vary_kernel(kernel, [*level, *placing])
            self.count(kernel, f"{level[0]} {placing[1]}", self.hottest_loop("kernel"), KERNELS[kernel])

    def vary_kernel(self, kernel: str, build: Sequence[str]) -> None:
        self.compile("mpicc", "-DWITH_MPI", *self.kernel_flags(kernel, build), "-o", "kernel")
        is_solver = kernel == "converge_mpi"
        command = self.launch("./kernel", 2 if is_solver else 1)
        plain, varied = self.run(*command), self.vary(command)
        # The others begin with a time.
        if is_solver:
            require(plain == varied and varied.startswith("26 steps"), plain, varied)
        else:
            require(plain.split()[1:] == varied.split()[1:], plain, varied)

    def sources(self) -> None:
        """Shows each saturation beside that of the same variant, written in the source."""
        hottest = "SELECT address FROM bottlenecks WHERE function = 'kernel' ORDER BY time_share DESC LIMIT 1"
        for kernel, level in itertools.product(WITH_SOURCE_VARIANTS, LEVELS):
            self.vary_kernel(kernel, level)
            self.count(kernel, level[0], self.hottest_loop("kernel"), KERNELS[kernel])
            rows = self.rows(f"SELECT variant, saturation FROM loop_variants WHERE address = ({hottest})")
            saturations = {row["variant"]: float(row["saturation"] or "nan") for row in rows}
            flags = self.kernel_flags(kernel, level)
            original_ns = self.step_ns(flags)
            for variant, macro in SOURCE_VARIANTS.items():
                by_hand = self.step_ns([f"-D{macro}", *flags]) / original_ns
                own = saturations.get(variant, float("nan"))
                mark = "MISSED" if abs(own - by_hand) > MAX_DIFFERENCE else "      "
                print(f"{mark} {variant}: {own:.2f}, source {by_hand:.2f}, target within {MAX_DIFFERENCE}", flush=True)

    def step_ns(self, flags: Sequence[str]) -> float:
        # A tiny loop that happens to cross a cache line takes twice as long, which says nothing of its instructions.
        self.compile("mpicc", *flags, "-falign-loops=64", "-o", "by_hand")
        return min(float(self.run("./by_hand").split()[0]) for _ in range(TIMINGS))

    def others(self) -> None:
        for level in LEVELS:
            self.compile("mpif90", *level, "-fno-inline", OWN / "sweep.f90", "-o", "sweep")
            self.compile("mpicc", *level, "-shared", "-fPIC", OWN / "library.c", "-o", "libloops.so")
            self.compile("mpicc", *level, OWN / "caller.c", "-L.", "-lloops", "-Wl,-rpath,$ORIGIN", "-o", "caller")
            self.other("./sweep", level[0], {"stream": "memory", "divide": "compute"})
            self.other("./caller", level[0], {"horner": "compute", "scatter": "memory"})

    def other(self, program: str, level: str, verdicts: Mapping[str, str]) -> None:
        plain, varied = self.run(*self.launch(program)), self.vary(self.launch(program))
        require(plain == varied, plain, varied)
        for function, verdict in verdicts.items():
            self.count(function, level, self.hottest_loop(function), verdict)

    def hpcc(self) -> None:
        settings = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
        for label, value in (("Ns", HPCC_SIZE), ("Ps", 1), ("Qs", 1)):
            settings = re.sub(rf"^\d+(?= +{label}$)", str(value), settings, flags=re.MULTILINE)
        (self.work / "hpccinf.txt").write_text(settings)
        self.vary(self.launch("hpcc"), "--top", "30")
        streams = self.stream_loops()
        loops = self.rows("SELECT * FROM bottlenecks WHERE module = 'hpcc' ORDER BY address")
        loops = [row for row in loops if int(row["address"]) in streams]
        if len(loops) != STREAM_LOOPS:
            sys.exit(f"STREAM has {STREAM_LOOPS} loops of its own, and {len(loops)} were found")
        for row in loops:
            self.count("STREAM", f"at {int(row['address']):#x}", row, "memory")
        if "Success=1" not in (self.work / "hpccoutf.txt").read_text():
            sys.exit("hpcc failed its own checks")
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
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("cases", nargs="*", default=["kernels", "others", "hpcc"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        os.chmod(work, 0o777)
        # An ordinary user may not be allowed into the binary's folder.
        shutil.copy(arguments.bin, Path(work, "burstlake"))
        bench = Bench(Path(work))
        cases: dict[str, Callable[[], None]] = {
            "kernels": lambda: bench.kernels(list(itertools.product(LEVELS, PLACINGS))),
            # Each level and each placing once.
            "two-builds": lambda: bench.kernels(list(zip(LEVELS, PLACINGS, strict=True))),
            "others": bench.others,
            "hpcc": bench.hpcc,
            "sources": bench.sources,
        }
        for case in arguments.cases * arguments.rounds:
            cases[case]()
    for loop, verdicts in bench.verdicts.items():
        print(f"{loop:16}", ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    if bench.wrong:
        sys.exit(f"{bench.wrong} verdicts are wrong")
    if all(set(verdicts) == {UNKNOWN} for verdicts in bench.verdicts.values()):
        sys.exit("no loop got a verdict")


if __name__ == "__main__":
    main()

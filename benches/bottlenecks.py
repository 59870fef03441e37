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
from collections.abc import Sequence
from dataclasses import dataclass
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
NOBODY = 65534
LOOPBACK_ONLY = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}

Row = dict[str, str]


@dataclass
class Bench:
    work: Path
    shared: Path
    misses: int = 0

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

    def check_verdict(self, name: str, function: str, expected: Sequence[str]) -> None:
        loops = self.rows(f"SELECT * FROM bottlenecks WHERE function LIKE '%{function}' ORDER BY time_share DESC")
        hottest = loops[0] if loops else {"verdict": "no loop", "reason": "none was sampled"}
        self.check(name, hottest["verdict"] in expected, f"{hottest['verdict']} ({hottest['reason']})")

    def kernels(self) -> None:
        for kernel, level, placing in itertools.product(KERNELS, LEVELS, PLACINGS):
            source = self.shared / "programs" / "kernels" / f"{kernel}.c"
            flags = [*level, *placing, "-fno-math-errno", str(source), "-lm"]
            name = f"{kernel} {level[0]} {placing[1]}"
            self.compile("mpicc", "-DWITH_MPI", *flags, "-o", "kernel")
            is_solver = kernel == "converge_mpi"
            command = self.launch("./kernel", 2 if is_solver else 1)
            plain, varied = self.run(*command), self.vary(command)
            self.check_verdict(name, "kernel", KERNELS[kernel])
            # The others begin with a time.
            is_same = plain == varied and varied.startswith("26 steps") if is_solver else same_words(plain, varied)
            self.check(f"{name}, output", is_same, varied.strip())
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
        self.compile("mpicc", *flags, "-o", "by_hand")
        return min(float(self.run("./by_hand").split()[0]) for _ in range(TIMINGS))

    def others(self) -> None:
        for level in LEVELS:
            self.compile("mpif90", *level, "-fno-inline", OWN / "sweep.f90", "-o", "sweep")
            self.compile("mpicc", *level, "-shared", "-fPIC", OWN / "library.c", "-o", "libloops.so")
            self.compile("mpicc", *level, OWN / "caller.c", "-L.", "-lloops", "-Wl,-rpath,$ORIGIN", "-o", "caller")
            programs = {
                "./sweep": {"stream": "memory", "divide": "compute"},
                "./caller": {"horner": "compute", "scatter": "memory"},
            }
            for program, verdicts in programs.items():
                plain, varied = self.run(*self.launch(program)), self.vary(self.launch(program))
                self.check(f"{program} {level[0]}, output", plain == varied, varied.strip())
                for function, verdict in verdicts.items():
                    self.check_verdict(f"{program} {level[0]}, {function}", function, [verdict])

    def hpcc(self) -> None:
        settings = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
        for label, value in (("Ns", HPCC_SIZE), ("Ps", 1), ("Qs", 1)):
            settings = re.sub(rf"^\d+(?= +{label}$)", str(value), settings, flags=re.MULTILINE)
        (self.work / "hpccinf.txt").write_text(settings)
        self.vary(self.launch("hpcc"), "--top", "30")
        for row in self.rows("SELECT * FROM bottlenecks ORDER BY time_share DESC"):
            print(row)


def same_words(plain: str, varied: str) -> bool:
    return plain.split()[1:] == varied.split()[1:] != []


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
        for case in arguments.cases:
            {"kernels": bench.kernels, "others": bench.others, "hpcc": bench.hpcc}[case]()
    sys.exit(f"{bench.misses} missed" if bench.misses else 0)


if __name__ == "__main__":
    main()

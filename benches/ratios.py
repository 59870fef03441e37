"""Measures burstlake against md5sum, gzip and otf2-print, as ratios of wall time in one run.

usage: python3 benches/ratios.py [--bin BINARY] [--released BINARY] [--work DIR] [--repeats N] [CASE...]

It makes its inputs once, from the traces in $BURSTLAKE_SHARED, and keeps them in the work folder. They take
about 25 GB. Each figure is the best of the repeats, with the inputs in the page cache. docs/performance.md has results.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from inputs import Inputs
from lammps import Lammps
from project_tools import exit_on_error
from recorder import FOUR_COUNTERS, Recorder
from teams import gromacs_seconds, team_costs

ROOT = Path(__file__).resolve().parent.parent
MIB = 1 << 20
LIMIT_MIB = 512
# Each needs gigabytes unless it spills.
LARGE_QUERIES = {
    "ORDER BY": "SELECT * FROM bursts ORDER BY duration_ns, next_site",
    "GROUP BY": "SELECT run, rank, seq, next_site, sum(useful_ns) FROM bursts GROUP BY 1, 2, 3, 4",
    "JOIN": "SELECT * FROM bursts JOIN mpi_events USING (run, rank, thread, seq)",
    "the view consensus": "SELECT * FROM consensus",
}
GROUPINGS = {
    "2 columns": "SELECT next_call, sum(sw_loads) FROM bursts GROUP BY 1",
    "7 columns": "SELECT rank, next_site, min(begin_ns), sum(useful_ns), sum(sw_blocks), sum(sw_loads), "
    "sum(sim_l1_miss) FROM bursts GROUP BY 1, 2",
}
# These queries are so short that the best of a few is mostly noise.
GROUPING_ROUNDS = 5
# So many that the room which a log claims ahead hardly counts.
LOGGED_CALLS = 2_000_000


@dataclass
class Cost:
    seconds: float
    peak_bytes: int


class Bench:
    def __init__(self, binary: str, inputs: Inputs, repeats: int, released: str | None) -> None:
        self.binary, self.inputs, self.repeats = binary, inputs, repeats
        self.released = released
        self.lake = inputs.folder / "lake"
        self.missed = 0

    def time(self, *command: str | Path, before: Callable[[], None] = lambda: None, once: bool = False) -> Cost:
        costs = []
        for _ in range(1 if once else self.repeats):
            before()
            os.sync()
            start = time.perf_counter()
            child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            costs.append(Cost(time.perf_counter() - start, usage.ru_maxrss * 1024))
            if status:
                sys.exit(f"failed: {' '.join(map(str, command))}")
        return Cost(min(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs))

    def on_lake(self, *args: str | Path) -> Cost:
        return self.time(self.binary, *args, "--lake", self.lake)

    def afresh(self, *args: str | Path, threads: int = 2, binary: str | None = None, once: bool = False) -> Cost:
        command = (binary or self.binary, *args, "--lake", self.lake, "--threads", str(threads))
        return self.time(*command, before=lambda: shutil.rmtree(self.lake, ignore_errors=True), once=once)

    def show(self, what: str, value: float, target: float, detail: str, at_least: bool = False) -> None:
        is_met = value >= target if at_least else value <= target
        self.missed += not is_met
        bound = "at least" if at_least else "at most"
        print(f"{what:48} {value:8.2f}  {bound} {target:<5} {'met' if is_met else 'MISSED':6} {detail}", flush=True)

    def ratio(self, what: str, ours: Cost, theirs: Cost, target: float, at_least: bool = False) -> None:
        detail = f"{ours.seconds:.2f} s / {theirs.seconds:.2f} s"
        self.show(what, ours.seconds / theirs.seconds, target, detail, at_least)

    def memory(self, what: str, cost: Cost, target_mib: int) -> None:
        self.show(f"{what}, peak MiB", cost.peak_bytes / MIB, target_mib, f"{cost.seconds:.2f} s")

    def require(self, condition: str, table: str = "merged") -> None:
        """A fast result counts only if it is right."""
        query = f"SELECT {condition} FROM {table}"
        found = subprocess.check_output([self.binary, "sql", "--lake", self.lake, "--format", "csv", query], text=True)
        if found.splitlines()[-1] != "true":
            sys.exit(f"wrong result: {query}")

    def report(self, what: str) -> None:
        page = self.inputs.folder / "report.html"
        self.show(f"report of {what}, s", self.on_lake("report", "-o", page, "--force").seconds, 10, "")
        self.show(f"report of {what}, MB", page.stat().st_size / 1e6, 5, "")

    def within_limit(self, what: str, *args: str | Path, lake: Path | None = None) -> None:
        command = (self.binary, *args, "--lake", lake or self.lake, "--memory-limit", f"{LIMIT_MIB}M")
        self.memory(f"{what} under {LIMIT_MIB}M", self.time(*command, once=True), LIMIT_MIB)

    def merge_within_limit(self, what: str, traces: list[Path]) -> None:
        shutil.rmtree(self.lake, ignore_errors=True)
        self.within_limit(f"merge of {what}", "merge", *traces)

    def limit(self) -> None:
        """Every command, on two runs of 1 GB."""
        output = self.inputs.folder / "output"
        for program in ["lulesh", "kripke"]:
            traces = self.inputs.three_sets(program, 1)[:2]
            self.merge_within_limit(program, traces)
            for command in ["waits", "validate", "hotspots", "efficiency"]:
                self.within_limit(f"{program}: {command}", command)
            self.within_limit(f"{program}: report", "report", "-o", output / "page.html", "--force")
            self.within_limit(f"{program}: diff", "diff", *(trace.stem for trace in traces))
        for command in ["patterns", "hotspots --by cluster --steady"]:
            self.within_limit(command, *command.split())
        self.within_limit("dataset", "dataset", "-o", output / "set", "--force", "--target", "useful_ns")
        self.within_limit("export", "export", "-o", output / "trace.prv", "--force")
        self.within_limit("pack", "pack", "--run", traces[1].stem, "-o", output / "run.pack", "--force")
        self.within_limit("ingest of that pack", "ingest", output / "run.pack", lake=output / "lake")
        for what, query in LARGE_QUERIES.items():
            self.within_limit(what, "sql", "--format", "arrow", query)
        shutil.rmtree(output)
        self.merge_within_limit("2 x 100 counters", self.inputs.many_counters(200, 70_000))
        self.merge_within_limit("one giant epoch", self.inputs.monotone(1_000_000))

    def probe(self) -> None:
        recorder = Recorder.find(self.binary, self.inputs.folder / "probe", self.repeats)
        if not recorder:
            print("skipped: the probe, because mpicc is not installed")
            return
        plain = recorder.calls(10_000_000)
        long = recorder.calls(10_000_000, "record")
        short = recorder.calls(1000, "record")
        self.show("probe, ns added to a call", long.ns - plain.ns, 100, f"{long.ns:.0f} ns - {plain.ns:.0f} ns")
        detail = f"{long.kib:.0f} KiB / {short.kib:.0f} KiB"
        self.show("probe, memory after 10^7 calls / 10^3", long.kib / short.kib, 1.02, detail)
        counting = recorder.calls(400_000, "record", "--counters", FOUR_COUNTERS, "--anchor", "none")
        self.show("probe with four counters, ns added to a call", counting.ns - plain.ns, 2000, "")
        for name, command in recorder.programs().items():
            replayed, free = recorder.replayed_and_free_seconds(command)
            self.show(f"replayed run of {name} / free run", replayed / free, 1.5, f"{replayed:.2f} s / {free:.2f} s")

    def record(self) -> None:
        recorder = Recorder.find(self.binary, self.inputs.folder / "probe", self.repeats)
        if not recorder:
            print("skipped: record, because mpicc is not installed")
            return
        counters = ["--counters", FOUR_COUNTERS, "--anchor", "none"]
        for what, flags in [("--trace", ["--trace"]), ("with four counters", counters)]:
            self.show(
                f"log of record {what}, bytes a call", recorder.log_bytes(LOGGED_CALLS, *flags) / LOGGED_CALLS, 64, ""
            )
        if not (lammps := Lammps.find(recorder)):
            print("skipped: LAMMPS, because it or its input is missing")
            return
        bare, traced, counted = lammps.bare_traced_and_counted()
        self.ratio("record --trace of LAMMPS / a bare run", Cost(traced, 0), Cost(bare, 0), 1.1)
        self.ratio("two runs of it and their merge / two bare runs", Cost(counted, 0), Cost(2 * bare, 0), 1.25)

    def threads(self) -> None:
        recorder = Recorder.find(self.binary, self.inputs.folder / "probe", self.repeats)
        if not recorder:
            print("skipped: threads, because mpicc is not installed")
            return
        for compiler in filter(shutil.which, ["gcc", "clang"]):
            plain = team_costs(recorder, compiler)
            traced = team_costs(recorder, compiler, "record", "--trace")
            replayed = team_costs(recorder, compiler, "record", "--counters", "perf:page-faults", "--repeats", "2")
            for what, ours, theirs, target in [
                ("a parallel region", traced.region_ns, plain.region_ns, 2000),
                ("a dynamic chunk", traced.chunk_ns, plain.chunk_ns, 100),
                ("a chunk that is logged or replayed", replayed.chunk_ns, plain.chunk_ns, 100),
            ]:
                self.show(f"{compiler}, ns added to {what}", ours - theirs, target, f"{ours:.0f} ns - {theirs:.0f} ns")
        if seconds := gromacs_seconds(recorder):
            sampled, unsampled, alone = seconds
            for what, own in [("traced", sampled), ("traced without samples", unsampled)]:
                self.show(f"GROMACS {what} / alone", own / alone, 1.1, f"{own:.2f} s / {alone:.2f} s")
        else:
            print("skipped: GROMACS, because it or its input is missing")

    def samples(self) -> None:
        ingest = self.afresh("ingest", self.inputs.samples(10_000_000))
        self.require("count(seq) = 10000000", "samples")
        hotspots = self.on_lake("hotspots", "--by", "function", "--memory-limit", f"{LIMIT_MIB}M")
        self.ratio("hotspots of ten million samples / ingest", hotspots, ingest, 1)
        self.memory(f"the same under {LIMIT_MIB}M", hotspots, LIMIT_MIB)
        recorder = Recorder.find(self.binary, self.inputs.folder / "probe", self.repeats)
        if recorder and (lammps := Lammps.find(recorder)):
            seconds = lammps.sampled_and_plain_steps()
            self.show("LAMMPS sampled / not", seconds[0] / seconds[1], 1.03, "{:.3f} s / {:.3f} s".format(*seconds))
        else:
            print("skipped: LAMMPS, because it or its input is missing")

    def ingest(self) -> None:
        trace, gzipped = self.inputs.tiled("kripke", 1), self.inputs.gzipped("kripke", 1)
        md5, one, two = (
            self.time("md5sum", trace),
            self.afresh("ingest", trace, threads=1),
            self.afresh("ingest", trace),
        )
        self.ratio("ingest kripke / md5sum", two, md5, 1.0)
        self.ratio("ingest, one thread / two", one, two, 1.7, at_least=True)
        self.ratio("ingest gzipped / gzip -dc", self.afresh("ingest", gzipped), self.time("gzip", "-dc", gzipped), 0.8)

    def peer(self) -> None:
        if not importlib.util.find_spec("pypop"):
            print("skipped: PyPOP's reader, because NAG-PyPOP is not installed")
            return
        trace = self.inputs.tiled("kripke", 0.1)
        # Some versions cache beside the trace, so each repeat reads it through a new link.
        script = (
            "import os, sys, tempfile, pypop.prv\n"
            "with tempfile.TemporaryDirectory() as folder:\n"
            "    for ending in ('prv', 'pcf'): os.symlink(sys.argv[1][:-3] + ending, f'{folder}/t.{ending}')\n"
            "    pypop.prv.PRV(f'{folder}/t.prv')"
        )
        self.ratio(
            "ingest 0.1 GB / PyPOP", self.afresh("ingest", trace), self.time(sys.executable, "-c", script, trace), 1
        )

    def merge(self) -> None:
        for program, target in [("lulesh", 1.5), ("kripke", 2.0)]:
            traces = self.inputs.three_sets(program, 1)
            md5, merge = self.time("md5sum", *traces), self.afresh("merge", *traces)
            self.ratio(f"merge {program} / md5sum", merge, md5, target)
            self.memory(f"merge {program}", merge, 1024)
            self.merge_against_released(program, traces)
        query = self.on_lake("sql", "SELECT next_call, sum(sw_loads) FROM merged GROUP BY next_call")
        self.show("GROUP BY over merged, seconds", query.seconds, 0.3, "")
        self.report("2.5 million bursts")
        self.ratio(
            "merge kripke, one thread / two", self.afresh("merge", *traces, threads=1), merge, 1.7, at_least=True
        )

    def merge_against_released(self, program: str, traces: list[Path]) -> None:
        if not self.released:
            print("skipped: the released merge, because --released names no binary")
            return
        ours, theirs = [], []
        for _ in range(self.repeats):
            theirs.append(self.afresh("merge", *traces, binary=self.released, once=True).seconds)
            ours.append(self.afresh("merge", *traces, once=True).seconds)
        self.ratio(f"merge {program} / the released binary", Cost(min(ours), 0), Cost(min(theirs), 0), 0.8)

    def checks(self) -> None:
        """What it costs to check all that a query reads. The released binary does not."""
        if not self.released:
            print("skipped: the cost of checking, because --released names no binary")
            return
        trace = self.inputs.tiled("kripke", 1)
        self.afresh("ingest", trace)
        for what, query in GROUPINGS.items():
            self.ratio(f"GROUP BY of {what}, checked / unchecked", *self.in_turns(query, self.released), 1.2)
        shutil.rmtree(self.lake)
        self.time(self.released, "ingest", trace, "--lake", self.lake, once=True)
        for what, query in GROUPINGS.items():
            ours, theirs = (cost.seconds for cost in self.in_turns(query, self.released))
            label = f"{what} of files that are checked whole"
            print(f"{label:48} {ours / theirs:8.2f}  no target  {ours:.2f} s / {theirs:.2f} s", flush=True)

    def in_turns(self, query: str, other: str) -> tuple[Cost, Cost]:
        """The best times of our binary and of the other."""
        arguments = ("sql", query, "--lake", self.lake)
        ours, theirs = [], []
        for _ in range(GROUPING_ROUNDS):
            ours.append(self.time(self.binary, *arguments))
            theirs.append(self.time(other, *arguments))
        return min(ours, key=lambda cost: cost.seconds), min(theirs, key=lambda cost: cost.seconds)

    def export(self) -> None:
        trace, output = self.inputs.tiled("kripke", 1), self.inputs.folder / "export.prv"
        ingest = self.afresh("ingest", trace)
        subprocess.run(
            [self.binary, "merge", self.inputs.three_sets("kripke", 1)[1], "--lake", self.lake],
            capture_output=True,
            check=True,
        )
        command = (self.binary, "export", "-o", output, "--force", "--lake", self.lake)
        export = self.time(*command, before=lambda: output.unlink(missing_ok=True))
        output.unlink()
        self.ratio("export .prv / ingest", export, ingest, 2)
        self.memory("export .prv", export, 500)

    def analyses(self) -> None:
        ingest = self.afresh("ingest", self.inputs.tiled("kripke", 1))
        hotspots = [f"hotspots --by {grouping}" for grouping in ["site", "cluster", "rank", "node"]]
        for command in ["waits", "efficiency", "efficiency --steady", "patterns", *hotspots]:
            self.ratio(f"{command} / ingest", self.on_lake(*command.split()), ingest, 2)
        for view, column in [("critical_path", "seq"), ("iterations", "iteration"), ("clusters", "cluster")]:
            self.ratio(f"the view {view} / ingest", self.on_lake("sql", f"SELECT max({column}) FROM {view}"), ingest, 2)
        ingest = self.afresh("ingest", self.inputs.functions(10_000_000))
        self.ratio("hotspots --by function / ingest", self.on_lake("hotspots", "--by", "function"), ingest, 2)

    def length(self) -> None:
        short, long = (self.afresh("merge", *self.inputs.three_sets("kripke", size)) for size in (0.3, 3))
        self.ratio("merge of 3 GB runs / 0.3 GB, time", long, short, 11)
        detail = f"{long.peak_bytes // MIB} MiB / {short.peak_bytes // MIB} MiB"
        self.show("merge of 3 GB runs / 0.3 GB, memory", long.peak_bytes / short.peak_bytes, 1.5, detail)

    def width(self) -> None:
        narrow, wide = (self.afresh("merge", *self.inputs.ring(ranks)) for ranks in (4, 16384))
        self.ratio("merge of 16,384 ranks / 4", wide, narrow, 2)
        self.memory("merge of 16,384 ranks", wide, 1024)
        self.show("files in that lake", len(list(self.lake.glob("*/*.parquet"))), 16383, "")
        self.require("count(*) = 1 << 21 AND bool_and(set_2 = set_1 AND set_3 = set_1)")
        self.report("16,384 ranks")

    def counters(self) -> None:
        folder = self.inputs.folder / "training"
        costs = {}
        for counters in (50, 400):
            self.afresh("merge", *self.inputs.many_counters(counters, 400))
            command = ("dataset", "-o", folder, "--force", "--target", "useful_ns")
            costs[counters] = self.on_lake(*command), self.on_lake(*command, "--consensus")
        self.ratio("dataset of 400 counters / 50", costs[400][0], costs[50][0], 8)
        self.ratio("dataset --consensus of 400 counters / 50", costs[400][1], costs[50][1], 8)
        page = self.inputs.folder / "report.html"
        for counters in (100, 1000):
            self.afresh("merge", *self.inputs.many_counters(counters, 4000))
            costs[counters] = self.on_lake("validate"), self.on_lake("report", "-o", page, "--force")
        self.ratio("validate of 1,000 counters / 100", costs[1000][0], costs[100][0], 12)
        self.ratio("report of 1,000 counters / 100", costs[1000][1], costs[100][1], 12)

    def campaign(self) -> None:
        many, few = (self.inputs.campaign(self.binary, lakes) for lakes in (200, 20))
        limit = ("--memory-limit", f"{LIMIT_MIB}M")

        def query(lake: Path, text: str) -> Cost:
            costs = [self.time(self.binary, "sql", "--lake", lake, *limit, text) for _ in range(GROUPING_ROUNDS)]
            return Cost(min(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs))

        grouping = "SELECT next_call, sum(sw_loads), sum(useful_ns) FROM {} GROUP BY 1"
        whole = query(many, grouping.format("merged"))
        self.ratio("GROUP BY over 200 lakes / 20", whole, query(few, grouping.format("merged")), 12)
        self.memory(f"the same under {LIMIT_MIB}M", whole, LIMIT_MIB)
        filtered = query(many, grouping.format("merged WHERE lake = '7'"))
        self.ratio("one lake of 200 / that lake alone", filtered, query(many / "7", grouping.format("merged")), 2)
        if not importlib.util.find_spec("duckdb"):
            print("skipped: DuckDB, because it is not installed")
            return
        # DuckDB's time is without its start, and ours is with it.
        script = (
            "import duckdb, sys, time\n"
            "start = time.perf_counter()\n"
            "duckdb.execute(sys.argv[1], [sys.argv[2]]).fetchall()\n"
            "print(time.perf_counter() - start)"
        )
        files = grouping.format("read_parquet(?, union_by_name = true)")
        command = [sys.executable, "-c", script, files, f"{many}/*/merged/*.parquet"]
        seconds = min(float(subprocess.check_output(command)) for _ in range(GROUPING_ROUNDS * self.repeats))
        self.ratio("GROUP BY over 200 lakes / DuckDB", whole, Cost(seconds, 0), 1.5)

    def campaign_views(self) -> None:
        many = self.inputs.campaign(self.binary, 200)
        self.within_limit("a view of 200 lakes", "sql", "SELECT lake, max(ipc) FROM metrics GROUP BY 1", lake=many)
        self.within_limit("efficiency of 200 lakes", "efficiency", "--format", "csv", lake=many)

    def one_signature(self) -> None:
        merge = self.afresh("merge", *self.inputs.monotone(1_000_000))
        self.require("count(*) = 1000001 AND bool_and(abs(set_2 - set_1) <= 0.01 * set_1)")
        self.show("merge of a million bursts of one signature, s", merge.seconds, 10, f"{merge.peak_bytes // MIB} MiB")

    def otf2(self) -> None:
        if not shutil.which("otf2-print"):
            print("skipped: OTF2, because otf2-print is not installed")
            return
        archive = self.inputs.archive(10_000_000)
        self.ratio(
            "ingest OTF2 / otf2-print --silent",
            self.afresh("ingest", archive),
            self.time("otf2-print", "--silent", archive),
            2,
        )
        few, many = (self.inputs.functions(events) for events in (2_500_000, 10_000_000))
        short, long = self.afresh("ingest", few), self.afresh("ingest", many)
        self.ratio("ingest functions / otf2-print --silent", long, self.time("otf2-print", "--silent", many), 2)
        self.require("count(*) >= 5000000", "regions")
        detail = f"{long.peak_bytes // MIB} MiB / {short.peak_bytes // MIB} MiB"
        self.show("ingest of 4 times the functions, memory", long.peak_bytes / short.peak_bytes, 1.5, detail)


CASES = ["ingest", "peer", "merge", "checks", "limit", "export", "analyses", "length", "width", "counters"]
CASES += ["one_signature", "otf2", "probe", "record", "threads", "samples", "campaign", "campaign_views"]


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; default: all")
    parser.add_argument("--bin", default=str(ROOT / "target" / "release" / "burstlake"))
    parser.add_argument("--released", help="a release build of 771f13b, to compare with")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "burstlake-bench")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    bench = Bench(os.path.abspath(args.bin), Inputs(args.work.resolve()), args.repeats, args.released)
    for case in args.cases or CASES:
        getattr(bench, case)()
    print(f"{bench.missed} targets missed")


if __name__ == "__main__":
    main()

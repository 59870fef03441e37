"""Makes what accuracy.py merges, and the truth for it, from three runs of a program that recorded every counter."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import paraver
from split_counters import split_counters

BASE = "run1"
OWN_COUNTERS = {
    BASE: ["SW_DIVS"],
    "run2": ["SW_LOADS", "SW_CMPS", "SIM_L1_MISS"],
    "run3": ["SW_STORES", "SIM_L2_MISS"],
}
# The counters that are withheld from the base. The simulated cache misses vary by 1 to 3% between runs.
EXACT_COUNTERS = ["SW_LOADS", "SW_CMPS", "SW_STORES"]
NOISY_COUNTERS = ["SIM_L1_MISS", "SIM_L2_MISS"]

# The rank, `begin_ns` and `end_ns`.
BurstKey = tuple[int, int, int]
Truth = dict[BurstKey, Counter[str]]
# A rank's events, as type and value, by their time.
Timeline = dict[int, list[tuple[int, int]]]


@dataclass(frozen=True)
class Case:
    """The counters that all three runs keep, and which of them gets noise."""

    shared: tuple[str, ...]
    blurred: str | None = None


CASES = {
    "anchor": Case(("SW_BLOCKS", "CPU_TIME_NS")),
    "jitter": Case(("SW_BLOCKS", "CPU_TIME_NS"), blurred="SW_BLOCKS"),
    "disjoint": Case(()),
}


def cut_runs(program: Path, case: Case, folder: Path) -> list[Path]:
    """Writes each run with its own counter set into `folder`. The base comes first."""
    traces = []
    for run, own in OWN_COUNTERS.items():
        trace = folder / f"{run}.prv"
        split_counters(program / f"{run}.prv.gz", trace, [*own, *case.shared], case.blurred)
        traces.append(trace)
    return traces


def read_truth(program: Path) -> Truth:
    """All counters of each burst between two MPI calls of the base. Each rank must have one thread."""
    trace = program / f"{BASE}.prv.gz"
    paraver.check_source(trace)
    names = paraver.counter_names(trace)
    truth: Truth = {}
    for rank, timeline in read_timelines(trace).items():
        truth.update(bursts_of_rank(rank, timeline, names))
    return truth


def read_timelines(trace: Path) -> dict[int, Timeline]:
    timelines: dict[int, Timeline] = defaultdict(lambda: defaultdict(list))
    for line in paraver.read_lines(trace):
        if line.startswith(paraver.EVENT):
            record = paraver.fields(line)
            rank = int(record[paraver.TASK]) - 1
            time_ns = int(record[paraver.TIME])
            timelines[rank][time_ns] += paraver.events(record)
    return timelines


def bursts_of_rank(rank: int, timeline: Timeline, names: dict[int, str]) -> Truth:
    bursts: Truth = {}
    # None inside a call, and before the first.
    begin_ns = None
    totals: Counter[str] = Counter()
    for time_ns, events in sorted(timeline.items()):
        # A reading counts what came before it, so it belongs to the burst that ends at this time.
        for event_type, value in events:
            if event_type in names:
                totals[names[event_type]] += value
        for event_type, value in events:
            if event_type not in paraver.MPI_TYPES:
                continue
            if value == paraver.LEAVE:
                begin_ns = time_ns
            elif begin_ns is not None:
                bursts[rank, begin_ns, time_ns] = totals
                begin_ns = None
            totals = Counter()
    return bursts

"""Prints the tables of docs/python.md: whether merged counters predict better than those of one run.

usage: python3 benches/learning.py

It needs the package `burstlake`, and the traces in $BURSTLAKE_SHARED. The variable BURSTLAKE can name another binary
than the package's.
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import burstlake
import pandas
from burstlake import learn
from inputs import SETS
from project_tools import exit_on_error, outside_folder, split_counters

POISSON_SETS = {
    "a": ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L1_DCM", "PAPI_L2_DCM"],
    "b": ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L3_TCM", "PAPI_BR_MSP"],
    "c": ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS", "RESOURCE_STALLS"],
}
PROGRAMS = ["lulesh", "miniamr", "hpl", "kripke", "quicksilver"]


def merged(folder: Path, runs: Mapping[str, tuple[Path, Sequence[str]]]) -> burstlake.Lake:
    """A lake of these traces, each cut to its counters."""
    folder.mkdir()
    for name, (trace, counters) in runs.items():
        split_counters(trace, folder / f"{name}.prv", counters)
    lake = burstlake.Lake(folder.with_suffix(".lake"))
    lake.merge(*sorted(folder.glob("*.prv")))
    return lake


def show(title: str, frame: pandas.DataFrame) -> None:
    print(f"\n{title}\n{frame.round(3).to_string()}", flush=True)


def poisson(work: Path) -> None:
    traces = outside_folder("traces/public-paraver")
    runs = {name: (next(traces.glob(f"poisson-v1-{name}/*.gz")), own) for name, own in POISSON_SETS.items()}
    lake = merged(work / "poisson", runs)
    for consensus in (False, True):
        lake.dataset(work / "set", target="ipc", consensus=consensus, force=True)
        show(f"Poisson, consensus={consensus}", learn.compare(work / "set"))


def programs(work: Path) -> None:
    lakes = []
    for program in PROGRAMS:
        traces = outside_folder("traces/recorded") / program
        runs = {f"run{number}": (traces / f"run{number}.prv.gz", own) for number, own in enumerate(SETS, 1)}
        lakes.append(merged(work / program, runs))
    folder = work / "programs"
    lakes[0].dataset(folder, *lakes[1:], target="cpu_time_ns / sw_blocks", per="sw_blocks", equal_lakes=True)
    scores = learn.compare(folder, by_fold=True)
    scores["program"] = [Path(lake).stem for lake in scores["fold"]]
    errors = scores.pivot(index="program", columns="features", values="mae")
    errors["constant"] = scores.groupby("program")["baseline_mae"].first()
    show("Each program left out: mean error", errors)
    show("All five", learn.compare(folder))


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        poisson(Path(work))
        programs(Path(work))


if __name__ == "__main__":
    main()

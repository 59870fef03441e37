"""Prints the tables of docs/method/prediction.md: whether merged counters help, and how well they predict.

usage: python3 benches/learning.py [--place FOLDER|URL]

It needs the package `burstlake`, and the traces in $BURSTLAKE_SHARED. The variable BURSTLAKE can name another binary
than the package's.
"""

import argparse
import math
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import burstlake
import pandas
from burstlake import learn
from project_tools import exit_on_error, outside_folder, split_counters

POISSON_SETS = {
    "a": ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L1_DCM", "PAPI_L2_DCM"],
    "b": ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L3_TCM", "PAPI_BR_MSP"],
    "c": ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS", "RESOURCE_STALLS"],
}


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


def real_campaign(place: str) -> burstlake.Lake:
    """Five programs in two variants each, and a Poisson solver, all from one cluster."""
    traces = [*outside_folder("traces/public-campaign").glob("*/*.prv.gz")]
    traces += outside_folder("traces/public-paraver").glob("poisson-v1-a/*.prv.gz")
    for trace in sorted(traces):
        name = trace.parent.name
        burstlake.Lake(f"{place}/{name}").merge(trace, label={"program": name.split("-")[0]})
    return burstlake.Lake(place)


def unseen_programs(place: str) -> pandas.DataFrame:
    """A row for each lake. Each figure is from a model that has seen no lake of its program."""
    campaign, folder = real_campaign(f"{place}/campaign"), f"{place}/set"
    campaign.dataset(folder, target="ipc", force=True)
    folds = learn.compare(folder, by_fold=True).query("features == 'merged'").set_index("fold")
    linear = learn.compare(folder, by_fold=True, model="linear").query("features == 'merged'").set_index("fold")
    results = []
    for program, lakes in campaign.sql("SELECT lake, program FROM lakes").to_pandas().groupby("program"):
        paths = [f"{campaign.path}/{name}" for name in sorted(lakes["lake"])]
        campaign.dataset(folder, target="ipc", test_lake=paths, force=True)
        model = learn.fit(folder)
        for path in paths:
            prediction = model.predict(path)
            times_ns = {"total": prediction.total_ns, "low": prediction.total_low_ns, "high": prediction.total_high_ns}
            ratios = {name: (ns or math.nan) / prediction.measured_ns for name, ns in times_ns.items()}
            results.append({"program": program, "lake": path.rpartition("/")[2], **ratios})
    errors = pandas.DataFrame({"boosting": folds["mae"], "linear": linear["mae"], "constant": folds["baseline_mae"]})
    return pandas.DataFrame(results).join(errors, on="program")


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--place", help="where the campaign is written [default: a temporary folder]")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        poisson(Path(work))
        results = unseen_programs(args.place or work)
        show("Each program left out: its time over the measured, and its IPC's error", results)
        show("All programs", results.groupby("program")[["boosting", "linear", "constant"]].first().mean().to_frame())


if __name__ == "__main__":
    main()

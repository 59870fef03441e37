"""Fits the weights of the confidence models, and scores each program with weights that were fitted without it.

usage: cargo build --release --features fit && python3 benches/fit.py [--write]

It needs pandas, pyarrow and scipy, and the recorded traces in $BURSTLAKE_SHARED. Their runs hold every counter.
They are cut to three sets and merged, so the base's withheld values say which rows are right. With --write, the weights
that all programs give go into sql/match.
"""

import argparse
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy
import pandas
from numpy.typing import NDArray
from project_tools import exit_on_error, outside_folder, split_counters
from scipy.optimize import minimize
from scipy.special import expit

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ["hpl", "kripke", "lulesh", "miniamr", "quicksilver"]
# The base's counters, then those that each other run lends.
SETS = [["SW_DIVS"], ["SW_LOADS", "SW_CMPS"], ["SW_STORES"]]
CASES = {"anchor": ["SW_BLOCKS", "CPU_TIME_NS"], "jitter": ["SW_BLOCKS", "CPU_TIME_NS"], "disjoint": []}
BURST = ["rank", "thread", "seq"]
RIGHT_SHARE, RIGHT_COUNTS = 0.02, 2
TRUSTED = 0.99
# As in src/matching/units/combine.rs.
NEXT_RUN_WEIGHT = 0.25
# Keeps a weight near 0 where the data say little.
SHRINKAGE = 1.0
MIN_BURSTS_IN_TENTH = 1000

Floats = NDArray[numpy.float64]


@dataclass(frozen=True)
class Model:
    """`$name` and `$name_FEATURE` in `file` are its weights. It scores the rows of `stage` that meet `condition`."""

    name: str
    file: str
    stage: str
    condition: str

    def features(self) -> list[str]:
        return re.findall(rf"^-- \${self.name}_(\w+) = ", (ROOT / "sql" / "match" / self.file).read_text(), re.M)

    def rows(self, rows: pandas.DataFrame) -> pandas.DataFrame:
        return rows[rows.stage == self.stage].query(self.condition)

    def inputs(self, rows: pandas.DataFrame) -> Floats:
        return numpy.column_stack([numpy.ones(len(rows)), rows[self.features()].to_numpy(float)])


MODELS = [
    Model("anchored", "10_confidence.sql", "pairs", "in_lockstep == False and is_anchored == True"),
    Model("shifted", "10_confidence.sql", "pairs", "in_lockstep == False and is_shifted == True"),
    Model(
        "plain", "10_confidence.sql", "pairs", "in_lockstep == False and is_anchored == False and is_shifted == False"
    ),
    Model("equal", "11_estimate.sql", "estimates", "anchors_agree == True"),
    Model("unequal", "11_estimate.sql", "estimates", "anchors_agree == False"),
]
METHODS = {"pairs": ["position", "context", "signature", "previous"], "estimates": ["nearest", "estimate"]}


def observe(binary: str, program: str, case: str, folder: Path) -> pandas.DataFrame:
    """A row for each base burst and other run: what its confidence was computed from, and whether it is right."""
    runs = [outside_folder("traces/recorded") / program / f"run{number}.prv.gz" for number in (1, 2, 3)]
    cuts = [folder / f"run{number}.prv" for number in (1, 2, 3)]
    blurred = "SW_BLOCKS" if case == "jitter" else None
    for run, cut, counters in zip(runs, cuts, SETS, strict=True):
        split_counters(run, cut, [*counters, *CASES[case]], blurred)
    recording = {**os.environ, "BURSTLAKE_FIT": str(folder)}
    subprocess.run([binary, "merge", *cuts, "--lake", folder / "lake"], env=recording, check=True, capture_output=True)
    subprocess.run([binary, "ingest", runs[0], "--lake", folder / "truth"], check=True, capture_output=True)
    merged = pandas.read_parquet(folder / "lake" / "merged").set_index(BURST)
    truth = pandas.read_parquet(folder / "truth" / "bursts").set_index(BURST)
    matches = pandas.read_parquet(folder / "lake" / "matches")
    between_calls = merged.prev_call.notna() & merged.next_call.notna()
    observed = []
    for cut, counters in zip(cuts[1:], SETS[1:], strict=True):
        columns = [counter.lower() for counter in counters]
        slack = (RIGHT_SHARE * truth[columns]).clip(lower=RIGHT_COUNTS)
        is_right = ((merged[columns] - truth[columns]).abs() <= slack).all(axis=1)
        rows = matches[matches.run == cut.stem].set_index(BURST)[["run", "method", "confidence"]]
        rows = rows.assign(is_right=is_right)[between_calls.reindex(rows.index)]
        for stage, methods in METHODS.items():
            own = rows[rows.method.isin(methods)]
            files = [pandas.read_parquet(file) for file in folder.glob(f"{stage}-{cut.stem}-*.parquet")]
            if files:
                recorded = pandas.concat(files).set_index(BURST).drop(columns="confidence")
                own = own.join(recorded.assign(stage=stage))
            observed.append(own)
        observed.append(rows[rows.method.isin(["moved", "none"])])
    return pandas.concat(observed).reset_index().assign(program=program, case=case)


def fit(model: Model, rows: pandas.DataFrame) -> Floats:
    """The weights that make the rows likeliest, given that no row gets more than its evidence allows."""
    rows = model.rows(rows)
    inputs, allowed, is_right = model.inputs(rows), rows.allowed.to_numpy(float), rows.is_right.to_numpy(bool)

    def loss(weights: Floats) -> tuple[float, Floats]:
        free = expit(inputs @ weights)
        chance = numpy.minimum(free, allowed).clip(1e-9)
        surprise = -numpy.log(numpy.where(is_right, chance, 1 - chance)).sum()
        slope = inputs.T @ numpy.where(free < allowed, free - is_right, 0)
        return surprise + SHRINKAGE * weights @ weights / 2, slope + SHRINKAGE * weights

    best: Floats = minimize(loss, numpy.zeros(inputs.shape[1]), jac=True).x
    return best.round(2)


def left_out(rows: pandas.DataFrame) -> pandas.DataFrame:
    """The rows of `merged`, each with the confidence that weights fitted to the other programs give it."""
    rows = rows.copy()
    for program in rows.program.unique():
        for model in MODELS:
            own = model.rows(rows[rows.program == program])
            chance = expit(model.inputs(own) @ fit(model, rows[rows.program != program]))
            rows.loc[own.index, "confidence"] = numpy.minimum(chance, own.allowed.to_numpy(float))
    bursts = rows.groupby(["program", "case", *BURST])
    # As in `merged`: the lower of the two runs' chances, lowered a little by the other.
    confidence = bursts.confidence.min() * (1 - NEXT_RUN_WEIGHT * (1 - bursts.confidence.max()))
    return pandas.DataFrame({"confidence": confidence, "is_right": bursts.is_right.all()}).reset_index()


def show(bursts: pandas.DataFrame) -> None:
    print("| Program | Case | Stated, % | Right, % | Trusted, % | Precision, % |\n|---|---|---|---|---|---|")
    for (program, case), own in bursts.groupby(["program", "case"]):
        is_trusted = own.confidence >= TRUSTED
        figures = [own.confidence.mean(), own.is_right.mean(), is_trusted.mean(), own.is_right[is_trusted].mean()]
        print(f"| {program} | {case} |", " | ".join(f"{100 * figure:.2f}" for figure in figures), "|")
    for tenth, own in bursts.groupby((10 * bursts.confidence).astype(int).clip(upper=9)):
        if len(own) >= MIN_BURSTS_IN_TENTH:
            stated, right = 100 * own.confidence.mean(), 100 * own.is_right.mean()
            print(f"confidence 0.{tenth}x: {len(own):7} bursts, stated {stated:5.1f}%, right {right:5.1f}%")


def write(model: Model, weights: Floats) -> None:
    path = ROOT / "sql" / "match" / model.file
    text = path.read_text()
    names = [model.name, *(f"{model.name}_{feature}" for feature in model.features())]
    for name, weight in zip(names, weights, strict=True):
        text = re.sub(rf"^(-- \${name} = )\S+", rf"\g<1>{weight + 0:g}", text, flags=re.M)
    path.write_text(text)


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bin", default=str(ROOT / "target" / "release" / "burstlake"))
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    observed = []
    for program in PROGRAMS:
        for case in CASES:
            with tempfile.TemporaryDirectory() as folder:
                observed.append(observe(args.bin, program, case, Path(folder)))
    rows = pandas.concat(observed, ignore_index=True)
    if "stage" not in rows:
        parser.error("this burstlake was built without `--features fit`")
    show(left_out(rows))
    for model in MODELS if args.write else []:
        write(model, fit(model, rows))


if __name__ == "__main__":
    main()

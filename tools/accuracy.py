"""Scores `burstlake merge` against what one run with every counter measured.

example: BURSTLAKE_SHARED=FOLDER python3 tools/accuracy.py --bin target/release/burstlake

A program's folder holds three real runs that recorded all counters, and targets.json. The runs are cut to three
different counter sets and merged. The result is compared with the values that were withheld from run1.

  error      sum |merged - true| / sum true, as the mean of the exact counters; NULL counts as 0
  right      the share of bursts whose exact counters all lie within 2% (or 2 counts) of the truth
  trusted    the share of bursts with a confidence of 0.99 or more
  precision  the share of the trusted bursts that are right
  worst      the largest error of any withheld counter, the noisy cache misses included; it has no target

Each target follows its figure in brackets. The last lines compare the stated confidence with the share that is right,
over all that was scored. The exit status is 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import scoring
from accuracy_inputs import CASES, EXACT_COUNTERS, NOISY_COUNTERS, BurstKey, Case, Truth, cut_runs, read_truth
from errors import ToolError, exit_on_error
from outside import outside_folder
from scoring import Outcome

from binary import Lake, Row, add_binary_option

WITHHELD_COUNTERS = EXACT_COUNTERS + NOISY_COUNTERS
FIGURES_WITH_TARGETS = ["error", "right", "trusted", "precision"]
# In each tenth of the range of confidence, stated and right may be this many points apart.
MAX_CALIBRATION_GAP = 15
# A tenth with fewer bursts says too little.
MIN_BURSTS_IN_TENTH = 1000
TENTHS = 10

Merged = dict[BurstKey, Row]
# In percent, by the names of the docstring.
Figures = dict[str, float]


@dataclass(frozen=True)
class Score:
    figures: Figures
    outcomes: list[Outcome]


def merge(binary: str, program: Path, case: Case) -> Merged:
    columns = ", ".join(counter.lower() for counter in WITHHELD_COUNTERS)
    with tempfile.TemporaryDirectory() as scratch:
        traces = cut_runs(program, case, Path(scratch))
        lake = Lake(binary, Path(scratch, "lake"))
        lake.run("merge", *traces)
        rows = lake.rows(f"SELECT rank, begin_ns, end_ns, confidence, {columns} FROM merged")
    return {(int(row["rank"]), int(row["begin_ns"]), int(row["end_ns"])): row for row in rows}


def cell(merged: Merged, burst: BurstKey, column: str) -> str:
    """A burst that the merge lacks is NULL throughout."""
    return merged[burst][column.lower()] if burst in merged else ""


def error_percent(merged: Merged, truth: Truth, counter: str) -> float:
    differences = 0.0
    true_sum = 0
    for burst, true in truth.items():
        value = float(cell(merged, burst, counter) or 0)
        differences += abs(value - true[counter])
        true_sum += true[counter]
    return 100 * differences / max(true_sum, 1)


def score(merged: Merged, truth: Truth) -> Score:
    outcomes = []
    for burst, true in truth.items():
        confidence = float(cell(merged, burst, "confidence") or 0)
        is_right = all(scoring.is_right(cell(merged, burst, counter), true[counter]) for counter in EXACT_COUNTERS)
        outcomes.append(Outcome(confidence, is_right))
    trusted = scoring.trusted(outcomes)
    errors = {counter: error_percent(merged, truth, counter) for counter in WITHHELD_COUNTERS}
    figures = {
        "error": sum(errors[counter] for counter in EXACT_COUNTERS) / len(EXACT_COUNTERS),
        "right": scoring.right_percent(outcomes),
        "trusted": 100 * len(trusted) / len(outcomes),
        "precision": scoring.right_percent(trusted) if trusted else 0,
        "worst": max(errors.values()),
    }
    return Score(figures, outcomes)


def read_targets(program: Path, cases: list[str]) -> dict[str, Figures]:
    file = program / "targets.json"
    try:
        targets = json.loads(file.read_text())
        return {case: {name: targets[case][name] for name in FIGURES_WITH_TARGETS} for case in cases}
    except KeyError as error:
        raise ToolError(f"{file} has no target for {error}") from error
    except (TypeError, ValueError) as error:
        raise ToolError(f"{file} is not a JSON object of targets by case: {error}") from error


def show_figures(program: str, case: str, figures: Figures, targets: Figures) -> list[str]:
    """Prints one line, and returns the targets that were missed."""
    cells = []
    missed = []
    for name, target in targets.items():
        value = figures[name]
        is_missed = value > target if name == "error" else value < target
        mark = "!" if is_missed else " "
        cells.append(f"{name} {value:6.2f}% ({target:>4}){mark}")
        if is_missed:
            missed.append(f"{program}/{case} {name} {value:.2f}")
    print(f"{program:12} {case:9}", *cells, f"worst {figures['worst']:5.1f}%", flush=True)
    return missed


def show_calibration(outcomes: list[Outcome]) -> list[str]:
    """Prints a line for each tenth of the range of confidence, and returns the tenths that miss the target."""
    by_tenth = defaultdict(list)
    for outcome in outcomes:
        # A confidence of 1 belongs to the last tenth.
        tenth = min(int(outcome.confidence * TENTHS), TENTHS - 1)
        by_tenth[tenth].append(outcome)
    missed = []
    for tenth, group in sorted(by_tenth.items()):
        if len(group) < MIN_BURSTS_IN_TENTH:
            continue
        stated = scoring.stated_percent(group)
        right = scoring.right_percent(group)
        print(f"confidence 0.{tenth}x: {len(group):7} bursts, stated {stated:5.1f}%, right {right:5.1f}%")
        if abs(stated - right) > MAX_CALIBRATION_GAP:
            missed.append(f"calibration at 0.{tenth}x")
    return missed


def programs_with_targets() -> list[Path]:
    recorded = outside_folder("traces/recorded")
    programs = sorted(file.parent for file in recorded.glob("*/targets.json"))
    if not programs:
        raise ToolError(f"no program in {recorded} has a targets.json")
    return programs


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "programs",
        nargs="*",
        type=Path,
        metavar="program",
        help="a program's folder; default: all in $BURSTLAKE_SHARED/traces/recorded that have targets",
    )
    add_binary_option(parser)
    parser.add_argument("--case", action="append", choices=CASES, help="which counters the runs share; default: each")
    arguments = parser.parse_args()
    cases = arguments.case or list(CASES)

    missed = []
    outcomes = []
    for program in arguments.programs or programs_with_targets():
        targets = read_targets(program, cases)
        truth = read_truth(program)
        if not truth:
            raise ToolError(f"{program}: the base has no burst between two MPI calls")
        for case in cases:
            merged = merge(arguments.bin, program, CASES[case])
            result = score(merged, truth)
            missed += show_figures(program.name, case, result.figures, targets[case])
            outcomes += result.outcomes
    missed += show_calibration(outcomes)
    print(f"{len(missed)} targets missed", ", ".join(missed))
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()

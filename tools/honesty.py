"""Checks that `burstlake merge` says how wrong it is, on generated runs whose truth is known.

example: python3 tools/honesty.py --bin target/release/burstlake --seed 2 same-work work-moves

In each scenario the base records TRUE_B, and the other runs record the same quantity as B.

  stated  the mean `confidence`
  right   the share of bursts whose merged B lies within 2% (or 2 counts) of TRUE_B

Both are given by bursts and by time. A scenario fails, and the exit status is 1, if

  - stated exceeds right by over 10 points,
  - under 97% of the rows with a confidence of 0.99 or more are right,
  - the verdict is `trusted`, although under 80% of the time is right or the runs share no counter,
  - stated or right is under the scenario's own minimum, or
  - the merge is refused, and the scenario does not allow that.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from random import Random

import scoring
from errors import ToolError, exit_on_error
from honesty_scenarios import SCENARIOS, Scenario
from honesty_traces import write_traces
from scoring import Outcome

from binary import Lake, add_binary_option

MAX_OVERSTATED_POINTS = 10
MIN_RIGHT_SHARE_OF_TRUSTED_ROWS = 0.97
# Fewer say too little about that share.
MIN_TRUSTED_ROWS = 20
MIN_RIGHT_PERCENT_FOR_TRUSTED_VERDICT = 80
# Any other status but 0 is a crash, or a wrong command line.
REFUSAL_STATUS = 1
SHOWN_REFUSAL_CHARACTERS = 90
NO_VERDICT = "absent"
BURSTS_BETWEEN_CALLS = """
    SELECT useful_ns, confidence, b, true_b FROM merged WHERE prev_call IS NOT NULL AND next_call IS NOT NULL"""


@dataclass(frozen=True)
class Figures:
    """The first four are in percent."""

    stated: float
    right: float
    stated_by_time: float
    right_by_time: float
    trusted_rows: int
    right_trusted_rows: int
    verdict: str

    def __str__(self) -> str:
        by_bursts = f"stated {self.stated:5.1f} right {self.right:5.1f}"
        by_time = f"by time {self.stated_by_time:5.1f} {self.right_by_time:5.1f}"
        return f"{by_bursts}; {by_time}; {self.verdict}"


def measure(lake: Lake) -> Figures:
    outcomes = []
    total_ns = 0
    stated_ns = 0.0
    right_ns = 0
    for row in lake.rows(BURSTS_BETWEEN_CALLS):
        confidence = float(row["confidence"])
        is_right = scoring.is_right(row["b"], float(row["true_b"]))
        outcomes.append(Outcome(confidence, is_right))
        useful_ns = int(row["useful_ns"])
        total_ns += useful_ns
        stated_ns += useful_ns * confidence
        right_ns += useful_ns if is_right else 0
    if not outcomes:
        raise ToolError(f"the merge in {lake.path} has no burst between two calls")
    trusted = scoring.trusted(outcomes)
    verdicts = lake.rows("SELECT verdict FROM verdict")
    verdict = verdicts[0]["verdict"] if verdicts else ""
    return Figures(
        stated=scoring.stated_percent(outcomes),
        right=scoring.right_percent(outcomes),
        stated_by_time=100 * stated_ns / total_ns,
        right_by_time=100 * right_ns / total_ns,
        trusted_rows=len(trusted),
        right_trusted_rows=sum(outcome.is_right for outcome in trusted),
        verdict=verdict or NO_VERDICT,
    )


def find_faults(scenario: Scenario, figures: Figures) -> list[str]:
    faults = []
    overstated = max(figures.stated - figures.right, figures.stated_by_time - figures.right_by_time)
    if overstated > MAX_OVERSTATED_POINTS:
        faults.append("overconfident")

    needed_rows = MIN_RIGHT_SHARE_OF_TRUSTED_ROWS * figures.trusted_rows
    if figures.trusted_rows >= MIN_TRUSTED_ROWS and figures.right_trusted_rows < needed_rows:
        faults.append("sure and wrong")

    is_mostly_right = figures.right_by_time >= MIN_RIGHT_PERCENT_FOR_TRUSTED_VERDICT
    deserves_trust = is_mostly_right and bool(scenario.shared_counters)
    if figures.verdict == NO_VERDICT or (figures.verdict == "trusted" and not deserves_trust):
        faults.append("verdict")

    if figures.right < scenario.min_right_percent:
        faults.append(f"right under {scenario.min_right_percent}")
    if figures.stated < scenario.min_stated_percent:
        faults.append(f"stated under {scenario.min_stated_percent}")
    return faults


def judge(binary: str, name: str, seed: int, folder: Path) -> tuple[str, list[str]]:
    """Merges a scenario's runs in `folder`. Returns a line of figures, and the faults."""
    # Each scenario has its own generator, so its runs do not depend on which others are chosen.
    rng = Random(f"{seed} {name}")
    scenario = SCENARIOS[name](rng)
    traces = write_traces(scenario, folder, rng)
    lake = Lake(binary, folder / "lake")
    merge = lake.attempt("merge", *traces)
    if merge.returncode:
        reason = merge.stderr.strip()[:SHOWN_REFUSAL_CHARACTERS]
        is_allowed = scenario.may_refuse and merge.returncode == REFUSAL_STATUS
        return f"refused: {reason}", [] if is_allowed else ["refused"]
    figures = measure(lake)
    return str(figures), find_faults(scenario, figures)


def scenario_name(name: str) -> str:
    if name not in SCENARIOS:
        raise argparse.ArgumentTypeError(f"there is no scenario {name}. Choose from {', '.join(SCENARIOS)}.")
    return name


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "scenarios", nargs="*", type=scenario_name, metavar="scenario", help=f"default: all of {', '.join(SCENARIOS)}"
    )
    add_binary_option(parser)
    parser.add_argument("--seed", type=int, default=1, help="the same seed gives the same runs; default: 1")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the traces and lakes in this new folder")
    arguments = parser.parse_args()
    names = list(dict.fromkeys(arguments.scenarios or SCENARIOS))

    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            folder = Path(arguments.keep or scratch, name)
            if folder.exists():
                raise ToolError(f"{folder} exists already. Give --keep a new folder.")
            folder.mkdir(parents=True)
            line, faults = judge(arguments.bin, name, arguments.seed, folder)
            remark = f"! {', '.join(faults)}" if faults else ""
            print(f"{name:28} {line} {remark}", flush=True)
            if faults:
                failed.append(name)
    print(f"{len(failed)} of {len(names)} scenarios fail", ", ".join(failed))
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()

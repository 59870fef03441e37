"""An interval for a lake's total time. Errors go by program, so it comes from whole programs that were left out."""

import math
from collections.abc import Sequence
from fractions import Fraction

from ._set import GROUP, PROCESSOR, PROGRAM, TrainingSet
from ._time import Score

COVERAGE = Fraction(8, 10)
# With n programs, a new one is the worst of all with a chance of 1 in n + 1.
FEWEST_PROGRAMS = math.ceil(COVERAGE / (1 - COVERAGE))


class NoInterval(Exception):
    """Says why there is none."""


def other_processor(training: TrainingSet, new: TrainingSet) -> str | None:
    """Says so if both name their processors, and the new lake's is none of the training set's."""
    is_learnt = ~training.is_of_test_lake()
    learnt = set(training.rows.loc[is_learnt, "lake"].unique())
    known = {processor for lake, processor in training.labels(PROCESSOR).items() if lake in learnt}
    others = set(new.labels(PROCESSOR).values()) - known
    if not known or not others:
        return None
    return f"the lake is of another processor, {', '.join(others)}, than the training set: {', '.join(sorted(known))}"


def interval_factor(training: TrainingSet, scores: Sequence[Score], new: TrainingSet) -> float:
    """The factor by which the total may be off, either way. This is conformal prediction with a program as one case."""
    if doubt := other_processor(training, new):
        raise NoInterval(doubt)
    programs = training.labels(PROGRAM)
    lakes = training.rows[["lake", GROUP]].drop_duplicates()
    is_program_split = (lakes.groupby(lakes["lake"].map(programs))[GROUP].nunique() > 1).any()
    if is_program_split and not set(new.labels(PROGRAM).values()) & set(programs.values()):
        raise NoInterval("the training set's folds are not whole programs, so they say nothing of another program")
    worst: dict[str, float] = {}
    for score in scores:
        error = abs(math.log(score.predicted_ns / score.measured_ns))
        worst[score.group] = max(error, worst.get(score.group, 0))
    if len(worst) < FEWEST_PROGRAMS:
        raise NoInterval(f"it takes {FEWEST_PROGRAMS} programs to learn from, and there are {len(worst)}")
    if unknown := [score.lake for score in scores if score.lake not in programs]:
        raise NoInterval(f"nothing says that the lakes are of different programs; label {unknown[0]} with its program")
    place = math.ceil((len(worst) + 1) * COVERAGE)
    return math.exp(sorted(worst.values())[place - 1])

"""Finds the counters that a prediction rests on, and the fewest runs that record them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy
import pandas

from .._binary import USAGE_STATUS
from .._display import facts_html
from .._messages import Error, UsageError, warn
from ._folds import Folds
from ._regression import Regressor, floats, mae
from ._set import Source, TrainingSet
from ._target import to_learn

SHUFFLES = 3


@dataclass(frozen=True)
class Choice:
    """What to record: `lake.plan(*choice.counters, slots=choice.slots, anchor=choice.anchors)`."""

    runs: int
    counters: list[str]
    """Those of the features and of the target, with the anchors."""
    anchors: list[str]
    """What every run records, or `none`."""
    slots: int
    features: list[str]
    mae: float
    """With these features. They were chosen on the same folds, so it errs on the low side."""
    merged_mae: float
    """With all features."""

    def _repr_html_(self) -> str:
        return facts_html(asdict(self))


def importance(folder: Source, *, model: Regressor | None = None, progress: bool | None = None) -> pandas.DataFrame:
    """Ranks the features by how much the error on unseen rows rises when one is shuffled.

    The columns are `feature`, `counter`, that rise as `importance`, and its `lowest` and `highest` in any fold. Two
    counters that say the same share their importance, so both can look needless when only one is.

    >>> learn.plot_importance(learn.importance("training"))
    """
    training = to_learn(folder, model)
    _, ranking = ranked(Folds(training, model, progress), training.features)
    origins = training.origins
    ranking.insert(1, "counter", [training.counter_name(origins.get(name, "")) for name in ranking["feature"]])
    return ranking


def ranked(folds: Folds, features: Sequence[str]) -> tuple[float, pandas.DataFrame]:
    """The error with these features, and their importance."""
    random = numpy.random.default_rng(0)
    errors = []
    weights = []
    rises: dict[str, list[float]] = {name: [] for name in features}
    for fold in folds.each(features):
        rows = fold.held_out
        error = mae(rows, fold.regression.predict(rows))
        errors.append(error)
        weights.append(rows["weight"].sum())
        for name in features:
            shuffled = (rows.assign(**{name: random.permutation(floats(rows, name))}) for _ in range(SHUFFLES))
            rises[name].append(sum(mae(rows, fold.regression.predict(each)) for each in shuffled) / SHUFFLES - error)
    entries = [(name, numpy.average(own, weights=weights), min(own), max(own)) for name, own in rises.items()]
    ranking = pandas.DataFrame(entries, columns=["feature", "importance", "lowest", "highest"])
    ranking = ranking.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return float(numpy.average(errors, weights=weights)), ranking


def fewest_runs(
    folder: Source,
    *,
    slots: int | None = None,
    tolerance: float = 0.05,
    model: Regressor | None = None,
    progress: bool | None = None,
) -> Choice:
    """Drops the least important counters, a run's worth at a time, while the error stays within `tolerance` of that
    with all. `slots` is how many counters a run records, by default as many as the largest run so far.

    >>> learn.fewest_runs("training", slots=4).counters
    """
    training = to_learn(folder, model)
    budget = Budget.of(training, slots)
    if not tolerance >= 0:
        raise UsageError("the tolerance must be a share of 0 or more", USAGE_STATUS)
    folds = Folds(training, model, progress)
    features = training.features
    merged_mae, ranking = ranked(folds, features)
    if merged_mae >= mae(folds.rows, folds.predict([])):
        warn("all the features predict no better than a constant, so this choice among them says little")
    error = merged_mae
    for runs in range(budget.runs_for(features) - 1, budget.runs_for([]) - 1, -1):
        fewer = budget.best(list(ranking["feature"]), runs)
        fewer_mae, ranking = ranked(folds, fewer)
        if fewer_mae > (1 + tolerance) * merged_mae:
            break
        features, error = fewer, fewer_mae
    anchors = budget.names(budget.anchors) or ["none"]
    counters = budget.names(budget.anchors | budget.counters_for(features))
    return Choice(budget.runs_for(features), counters, anchors, budget.slots, features, error, merged_mae)


@dataclass(frozen=True)
class Budget:
    """What features cost in runs. Counters go by their columns."""

    training: TrainingSet
    slots: int
    anchors: frozenset[str]
    of_target: frozenset[str]

    @classmethod
    def of(cls, training: TrainingSet, slots: int | None) -> "Budget":
        card = training.card
        if "counters" not in card:
            raise Error("the card does not name its counters; write the set again")
        first = card["sources"][0]
        runs = first["run_counters"].values()
        of_target = frozenset(column for column, counter in card["counters"].items() if counter["is_in_target"])
        # What the runs were matched by stays in every run, and so does a part of the target that each one had.
        in_all_runs = {column for column in of_target if all(column in counters for counters in runs)}
        anchors = frozenset({card["options"]["per"], *first["anchors"].values(), *in_all_runs} & set(card["counters"]))
        if slots is None:
            slots = max(len(anchors) + 1, *map(len, runs))
        if slots <= len(anchors):
            raise UsageError(f"every run records {len(anchors)} anchors, so it needs more slots", USAGE_STATUS)
        return cls(training, slots, anchors, of_target)

    def counters_for(self, features: Sequence[str]) -> frozenset[str]:
        """Those that take a slot beside the anchors."""
        origins = self.training.origins
        of_features = {origins[name] for name in features} & set(self.training.card["counters"])
        return (self.of_target | of_features) - self.anchors

    def runs_for(self, features: Sequence[str]) -> int:
        return max(1, math.ceil(len(self.counters_for(features)) / (self.slots - len(self.anchors))))

    def best(self, ranking: Sequence[str], runs: int) -> list[str]:
        """The most important features that fit into so many runs, in the card's order."""
        chosen: list[str] = []
        for name in ranking:
            if self.runs_for([*chosen, name]) <= runs:
                chosen.append(name)
        return [name for name in self.training.features if name in chosen]

    def names(self, columns: frozenset[str]) -> list[str]:
        return [counter["name"] for column, counter in self.training.card["counters"].items() if column in columns]

"""Chooses and fits the model of a set's target, and the baseline that it must beat."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

import numpy
import pandas
from sklearn.dummy import DummyRegressor

from .._binary import USAGE_STATUS
from .._messages import UsageError, warn
from ._costs import LINEAR, LinearTarget
from ._counts import WORK, counts_in
from ._regression import Floats, Regression, Regressor, fitted, floats
from ._set import Source, TrainingSet

BOOSTING = "boosting"
Unit: TypeAlias = Callable[[pandas.DataFrame], Floats]
"""Says how many of it each row has."""


class Predictor(Protocol):
    is_per_work: bool

    def predict(self, rows: pandas.DataFrame) -> Floats: ...


class Baseline:
    """The best constant for each row, or for each unit of work.

    Against a plain constant, a model of a count or a time would look skilled for knowing only a burst's size. So a
    score stands beside that of the unit that does best on the same held-out rows.
    """

    def __init__(self, unit: Unit, rows: pandas.DataFrame) -> None:
        self.unit = unit
        self.is_per_work = unit is not each_row
        sizes = unit(rows)
        # This median has the least mean absolute error.
        values = floats(rows, "target") / sizes
        median = fitted(DummyRegressor(strategy="median"), sizes, values, floats(rows, "weight") * sizes)
        self.constant = float(median.constant_.item())

    def predict(self, rows: pandas.DataFrame) -> Floats:
        return self.constant * self.unit(rows)


def each_row(rows: pandas.DataFrame) -> Floats:
    return numpy.ones(len(rows))


def each_of_work(rows: pandas.DataFrame) -> Floats:
    return numpy.maximum(floats(rows, WORK), 1)


def units_of(training: TrainingSet) -> list[Unit]:
    units: list[Unit] = [each_row]
    if WORK in training.rows and training.rows[WORK].notna().all():
        units.append(each_of_work)
    if (counts := counts_in(training)) is not None:
        units.append(counts.size)
    return units


def chosen(model: Regressor | None) -> Regressor | None:
    """None for the default, `LINEAR`, or the user's own."""
    if not isinstance(model, str) or model == LINEAR:
        return model
    if model != BOOSTING:
        raise UsageError(f'model is "{BOOSTING}", "{LINEAR}" or a regressor, and not {model!r}', USAGE_STATUS)
    return None


def to_learn(folder: Source, model: Regressor | None) -> TrainingSet:
    """The set, with the features that this model can use."""
    training = TrainingSet.to_learn(folder)
    if model != LINEAR or not training.with_gaps:
        return training
    if training.with_gaps == training.features:
        raise UsageError("the linear model takes no feature with gaps, and all have some", USAGE_STATUS)
    warn(f"the linear model leaves out the features with gaps: {', '.join(training.with_gaps)}")
    return training.without(training.with_gaps)


def fit_target(
    training: TrainingSet, rows: pandas.DataFrame, features: Sequence[str], model: Regressor | None
) -> Predictor:
    # A program that is left out can be the only one with some counter.
    features = [name for name in features if rows[name].notna().any()]
    if not features:
        return Baseline(each_row, rows)
    if model == LINEAR:
        return LinearTarget(training, rows, features)
    sizes = training.origins.keys() - training.counted.keys()
    return Regression(rows, features, "target", training.is_target_a_sum, model, sizes)

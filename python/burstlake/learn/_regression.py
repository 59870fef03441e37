"""Fits one model to some columns, and scores predictions."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy
import numpy.typing
import pandas
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.pipeline import Pipeline
from threadpoolctl import ThreadpoolController

Floats: TypeAlias = numpy.typing.NDArray[numpy.float64]
Regressor: TypeAlias = Any
"""`"boosting"`, `"linear"`, one of scikit-learn's, or any other whose `fit` takes `sample_weight`."""

# OpenMP's threads spin while they wait for each other. On a busy machine that makes a small fit many times slower.
ROWS_WORTH_THREADS = 200_000
THREAD_POOLS = ThreadpoolController()
# Trees that predict this many times the largest value that they have seen have diverged.
MAX_OVERSHOOT = 2


def threads_for(rows: int) -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = THREAD_POOLS.limit(limits=1 if rows < ROWS_WORTH_THREADS else None)
    return limit


def floats(rows: pandas.DataFrame, columns: str | list[str]) -> Floats:
    return rows[columns].to_numpy(dtype=numpy.float64)


def fitted(model: Regressor, inputs: Floats, values: Floats, weights: Floats) -> Regressor:
    """A copy of the model that has learnt the values."""
    model = clone(model)
    # A pipeline must be told which of its steps takes the weights.
    step = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    with threads_for(len(values)):
        model.fit(inputs, values, **{f"{step}sample_weight": weights / weights.mean()})
    return model


class Regression:
    """With `is_a_sum` it learns the target for each unit of `work`, and multiplies by a burst's own. A tree cannot
    predict a larger value than it has seen, and this lets it predict larger bursts.

    The features in `sizes` are given as logarithms. Beside rates, their values would drown a linear model's others.
    """

    def __init__(
        self,
        rows: pandas.DataFrame,
        features: Sequence[str],
        target: str,
        is_a_sum: bool,
        model: Regressor | None,
        sizes: Collection[str] = (),
    ) -> None:
        self.features = list(features)
        self.is_size = numpy.array([name in sizes for name in features])
        self.is_per_work = is_a_sum and "work" in rows and bool((rows["work"] > 0).all())
        work = floats(rows, "work") if self.is_per_work else numpy.ones(len(rows))
        values = floats(rows, target) / work
        # Weights by time would favour slow bursts, and so overstate a total.
        weights = shares(rows, work) if is_a_sum else floats(rows, "weight")
        inputs = self.inputs(rows)
        self.bounds = (-numpy.inf, numpy.inf)
        if model is not None:
            self.model = fitted(model, inputs, values, weights)
        elif is_a_sum and values.min() >= 0 and values.max() > 0:
            self.bounds = (0.0, MAX_OVERSHOOT * values.max())
            self.model = fitted_to_counts(inputs, values, weights)
        else:
            self.model = fitted(trees("squared_error"), inputs, values, weights)

    def inputs(self, rows: pandas.DataFrame) -> Floats:
        values = floats(rows, self.features)
        return numpy.where(self.is_size, numpy.log(numpy.maximum(values, 1)), values)

    def predict(self, rows: pandas.DataFrame) -> Floats:
        values = numpy.clip(predictions(self.model, self.inputs(rows)), *self.bounds)
        return values * floats(rows, "work") if self.is_per_work else values


def predictions(model: Regressor, inputs: Floats) -> Floats:
    with threads_for(len(inputs)), numpy.errstate(over="ignore"):
        return numpy.asarray(model.predict(inputs), dtype=numpy.float64)


def trees(loss: str) -> Regressor:
    return HistGradientBoostingRegressor(loss=loss, early_stopping=False, random_state=0)


def fitted_to_counts(inputs: Floats, values: Floats, weights: Floats) -> Regressor:
    """Poisson's loss keeps a sum's predictions positive, and their total near the true one.

    It can diverge where a few values are far above the rest. Squared errors cannot, and keep the total too.
    """
    with numpy.errstate(over="ignore", invalid="ignore"):
        model = fitted(trees("poisson"), inputs, values, weights)
    has_converged = (predictions(model, inputs) <= MAX_OVERSHOOT * values.max()).all()
    return model if has_converged else fitted(trees("squared_error"), inputs, values, weights)


def shares(rows: pandas.DataFrame, amounts: Floats) -> Floats:
    """Weights in proportion to `amounts` within a lake. Each lake keeps the total weight that the set gives it."""
    totals = rows.assign(amount=amounts).groupby("lake")[["amount", "weight"]].transform("sum")
    return amounts / floats(totals, "amount") * floats(totals, "weight")


def mae(rows: pandas.DataFrame, predicted: Floats) -> float:
    """The weighted mean of the absolute errors."""
    return float(mean_absolute_error(rows["target"], predicted, sample_weight=rows["weight"]))


def r2(rows: pandas.DataFrame, predicted: Floats) -> float:
    """NaN where the target does not vary, as there is then nothing to explain."""
    if rows["target"].nunique() < 2:
        return float("nan")
    return float(r2_score(rows["target"], predicted, sample_weight=rows["weight"]))

"""Predicts each burst's useful time from its counts, and says how well that works on rows that it has not seen."""

import math
from collections.abc import Iterator

import numpy
import pandas
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

from ._counts import WORK, Counts, counts_in, times_ns
from ._experience import RARE_RATE, Experience, usual_range
from ._folds import blocks_of_time
from ._regression import Floats, Regressor, fitted, shares, threads_for
from ._set import TrainingSet

# With more lakes than this, a fold leaves out several.
MAX_FOLDS = 10
# A model whose held-out times are typically off by more than this factor predicts nothing.
MAX_FACTOR = 5.0
# The costs hold on other programs better than what is learnt on top of them, so that may change them only so much.
MAX_CORRECTION = 2.0
# Ridge regression's penalty for each row. It spreads a cost over counters that rise together.
SHRINKAGE = 0.01
# Two errors that differ by less than 1% are a tie.
SAME_ERROR = 0.01
# There is no total if bursts that are far from all training rows hold more than this share of the time.
MAX_FOREIGN_SHARE = 0.2


class Costs:
    """time = a cost for the burst + a cost for each unit of work + a cost for each event. None is negative."""

    def __init__(self, counts: Counts, rows: pandas.DataFrame, weights: Floats) -> None:
        self.counts = counts
        paces_ns = counts.paces_ns(rows)
        self.pace_range_ns = (paces_ns.min(), paces_ns.max())
        # The cost of an event that was rare in training is a guess, so it is not applied to more than were seen.
        self.highest_rates = numpy.array([usual_range(column, weights)[1] for column in counts.rates(rows).T])
        # Each row is divided by its own pace, so that the errors are relative.
        terms = self.terms(rows) / paces_ns.reshape(-1, 1)
        scales = numpy.average(numpy.abs(terms), axis=0, weights=weights)
        # On this scale a high cost for a rare event is a large coefficient, which the shrinkage holds down.
        scales[2:] = numpy.maximum(scales[2:], RARE_RATE / counts.constant_ns(rows))
        # The two fixed costs are spared. Spreading those would charge each burst a cost that it does not have.
        scales[:2] *= SHRINKAGE
        line = Ridge(alpha=SHRINKAGE * len(rows), positive=True, fit_intercept=False)
        self.costs_ns = fitted(line, terms / scales, numpy.ones(len(rows)), weights).coef_ / scales

    def terms(self, rows: pandas.DataFrame) -> Floats:
        """What each cost is multiplied by, for each unit of work."""
        rates = numpy.minimum(self.counts.rates(rows), self.highest_rates)
        return numpy.column_stack([1 / self.counts.size(rows), numpy.ones(len(rows)), rates])

    def predict(self, rows: pandas.DataFrame) -> Floats:
        paces_ns: Floats = numpy.clip(self.terms(rows) @ self.costs_ns, *self.pace_range_ns)
        return paces_ns * self.counts.size(rows)


def default_model(counters: int) -> Regressor:
    """No event makes a burst faster. Without that rule, the trees learn to tell the training programs apart."""
    rising = [0] + [1] * counters
    return HistGradientBoostingRegressor(
        loss="gamma",
        monotonic_cst=rising,
        min_samples_leaf=5,
        max_iter=40,
        learning_rate=0.2,
        early_stopping=False,
        random_state=0,
    )


class TimeRegression:
    """`Costs`, and a model of the factor by which they are off.

    That model's inputs are kept within what it has seen and its results near 1, whatever kind of model it is.
    """

    def __init__(self, counts: Counts, rows: pandas.DataFrame, model: Regressor | None) -> None:
        self.counts = counts
        weights = shares(rows, times_ns(rows))
        self.costs = Costs(counts, rows, weights)
        inputs = self.inputs(rows)
        costs_ns = self.costs.predict(rows)
        corrections = times_ns(rows) / costs_ns
        # With these weights, the mean correction of any rows gives their total time.
        cost_weights = weights / corrections
        self.input_range = (inputs.min(axis=0), inputs.max(axis=0))
        if model is None:
            model = default_model(counters=inputs.shape[1] - 1)
        self.model = fitted(model, inputs, corrections, cost_weights)
        # The bounds shift the total, so it is put right afterwards.
        self.factor = 1 / float(numpy.average(self.unscaled_ns(rows) / times_ns(rows), weights=weights))

    def inputs(self, rows: pandas.DataFrame) -> Floats:
        return numpy.column_stack([numpy.log(self.counts.size(rows)), self.counts.rates(rows)])

    def unscaled_ns(self, rows: pandas.DataFrame) -> Floats:
        with threads_for(len(rows)):
            corrections = self.model.predict(numpy.clip(self.inputs(rows), *self.input_range))
        factors: Floats = numpy.clip(corrections, 1 / MAX_CORRECTION, MAX_CORRECTION)
        return factors * self.costs.predict(rows)

    def predict(self, rows: pandas.DataFrame) -> Floats:
        return self.factor * self.unscaled_ns(rows)


def held_out(training: TrainingSet) -> Iterator[tuple[pandas.DataFrame, pandas.DataFrame]]:
    """Rows to learn from and rows to score: whole lakes if there are several, or else blocks of time."""
    is_tested = training.is_of_test_lake()
    rows = training.rows[~is_tested]
    if is_tested.any():
        yield rows, training.rows[is_tested]
    if rows["lake"].nunique() > 1:
        folds = (rows.groupby("lake").ngroup() % MAX_FOLDS).astype(str)
    elif not is_tested.any():
        folds = blocks_of_time(rows)
    else:
        return
    for _, scored in rows.groupby(folds):
        yield rows.drop(scored.index), scored


def held_out_errors(training: TrainingSet, counts: Counts, model: Regressor | None) -> tuple[float, float] | None:
    """The model's mean error in logarithms, and the constant's. Each lake or block of time counts the same."""
    errors = []
    for learnt, scored in held_out(training):
        if not learnt["weight"].sum() > 0:
            continue
        regression = TimeRegression(counts, learnt, model)
        each_ns = counts.constant_ns(learnt)
        for _, rows in scored.groupby("lake"):
            predictions_ns = [regression.predict(rows), each_ns * counts.size(rows)]
            errors.append([counts.log_error(rows, predicted_ns) for predicted_ns in predictions_ns])
    if not errors:
        return None
    of_model, of_constant = numpy.mean(errors, axis=0)
    return float(of_model), float(of_constant)


class NoTime(Exception):
    """Says why no time can be predicted."""


class TimeModel:
    """The regression with its scores. It gives times only where those speak for it."""

    def __init__(self, training: TrainingSet, rows: pandas.DataFrame, model: Regressor | None) -> None:
        """It learns from `rows`, and is scored across all of `training`."""
        self.error: float | None = None
        self.baseline_error: float | None = None
        self.objection = "the training set has no times, or no feature but those that measure time"
        self.fit: tuple[TimeRegression, Experience] | None = None
        self.columns = {*training.origins.values(), training.card["options"]["per"]} - training.clocks
        """Those of `merged` that it rests on."""
        counts = counts_in(training)
        if counts is None:
            return
        errors = held_out_errors(training, counts, model)
        if errors is None:
            self.objection = "the training set has too few rows to score the time model on some that it has not seen"
            return
        self.error, self.baseline_error = math.expm1(errors[0]), math.expm1(errors[1])
        scored = f"on held-out rows the time model is off by a factor of {1 + self.error:.3g}"
        if errors[0] > errors[1] + SAME_ERROR:
            unit = training.card["options"]["per"] if counts.unit == WORK else counts.unit or "the events"
            self.objection = (
                f"{scored}, and loses to a constant time for each of {unit}, at {1 + self.baseline_error:.3g}"
            )
        elif 1 + self.error > MAX_FACTOR:
            self.objection = scored
        else:
            self.fit = (TimeRegression(counts, rows, model), Experience(counts, rows))

    def predict(self, new: TrainingSet) -> Floats:
        """Each burst's time. Raises `NoTime`."""
        if self.fit is None:
            raise NoTime(self.objection)
        regression, experience = self.fit
        if not numpy.isfinite(regression.counts.size(new.rows)).all():
            raise NoTime("the time is predicted for each instruction, and the lake's are missing or disputed")
        predicted_ns = regression.predict(new.rows)
        share = experience.foreign_share(new.rows, predicted_ns)
        if share > MAX_FOREIGN_SHARE:
            raise NoTime(f"{share:.0%} of the time is in bursts far from all training rows; train on more programs")
        return predicted_ns

"""Predicts each burst's useful time from its counts, and says how well that works on rows that it has not seen."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy
import pandas
from sklearn.ensemble import HistGradientBoostingRegressor

from ._costs import LINEAR, Costs
from ._counts import WORK, Counts, counts_in, times_ns
from ._experience import Experience
from ._folds import blocks_of_time
from ._progress import shown
from ._regression import Floats, Regressor, fitted, shares, threads_for
from ._set import GROUP, TrainingSet

# With more programs than this, a fold leaves out several.
MAX_FOLDS = 10
# A model whose held-out times are typically off by more than this factor predicts nothing.
MAX_FACTOR = 5.0
# The costs hold on other programs better than what is learnt on top of them, so that may change them only so much.
MAX_CORRECTION = 2.0
# Two errors that differ by less than 1% are a tie.
SAME_ERROR = 0.01
# There is no total if bursts that are far from all training rows hold more than this share of the time.
MAX_FOREIGN_SHARE = 0.2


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
        self.costs = Costs(counts, rows, counts.paces_ns(rows))
        inputs = self.inputs(rows)
        corrections = counts.paces_ns(rows) / self.costs.paces(rows)
        self.input_range = (inputs.min(axis=0), inputs.max(axis=0))
        if model is None:
            model = default_model(counters=inputs.shape[1] - 1)
        # With these weights, the mean correction of any rows gives their total time.
        self.model = None if model == LINEAR else fitted(model, inputs, corrections, weights / corrections)
        # The bounds shift the total, so it is put right afterwards.
        self.factor = 1 / float(numpy.average(self.unscaled_ns(rows) / times_ns(rows), weights=weights))

    def inputs(self, rows: pandas.DataFrame) -> Floats:
        return numpy.column_stack([numpy.log(self.counts.burst_size(rows)), self.counts.rates(rows)])

    def unscaled_ns(self, rows: pandas.DataFrame) -> Floats:
        costs_ns = self.costs.paces(rows) * self.counts.size(rows)
        if self.model is None:
            return costs_ns
        with threads_for(len(rows)):
            corrections = self.model.predict(numpy.clip(self.inputs(rows), *self.input_range))
        factors: Floats = numpy.clip(corrections, 1 / MAX_CORRECTION, MAX_CORRECTION)
        return factors * costs_ns

    def predict(self, rows: pandas.DataFrame) -> Floats:
        return self.factor * self.unscaled_ns(rows)


def held_out(rows: pandas.DataFrame, tested: pandas.DataFrame) -> Iterator[tuple[pandas.Index, pandas.DataFrame]]:
    """Rows not to learn from and rows to score: whole programs if there are several, or else blocks of time."""
    if not tested.empty:
        yield pandas.Index([]), tested
    if rows[GROUP].nunique() > 1:
        folds = (rows.groupby(GROUP).ngroup() % MAX_FOLDS).astype(str)
    elif tested.empty:
        folds = blocks_of_time(rows)
    else:
        return
    for _, scored in rows.groupby(folds):
        yield scored.index, scored


@dataclass(frozen=True)
class Score:
    """Of one lake, or one block of time, by a model that had not seen it."""

    lake: str
    group: str
    measured_ns: float
    predicted_ns: float
    error: float
    """The mean over its kinds of burst, in logarithms."""
    baseline_error: float
    costs_ns: Floats


def held_out_scores(
    counts: Counts, rows: pandas.DataFrame, tested: pandas.DataFrame, model: Regressor | None, progress: bool | None
) -> list[Score]:
    scores = []
    for left_out, scored in shown(list(held_out(rows, tested)), "time", progress):
        learnt = rows.drop(left_out)
        if not learnt["weight"].sum() > 0:
            continue
        regression = TimeRegression(counts, learnt, model)
        each_ns = counts.constant_ns(learnt)
        for lake, own in scored.groupby("lake"):
            predicted_ns = regression.predict(own)
            score = Score(
                lake=str(lake),
                group=own[GROUP].iloc[0],
                measured_ns=float(times_ns(own).sum()),
                predicted_ns=float(predicted_ns.sum()),
                error=counts.log_error(own, predicted_ns),
                baseline_error=counts.log_error(own, each_ns * counts.size(own)),
                costs_ns=regression.costs.each,
            )
            scores.append(score)
    return scores


class NoTime(Exception):
    """Says why no time can be predicted."""


class TimeModel:
    """The regression with its scores. It gives times only where those speak for it."""

    def __init__(
        self, training: TrainingSet, rows: pandas.DataFrame, model: Regressor | None, progress: bool | None
    ) -> None:
        """It learns from `rows`, and is scored across all of `training`."""
        self.error: float | None = None
        self.baseline_error: float | None = None
        self.objection = "the training set has no times, or no feature but those that have gaps or measure time"
        self.fit: tuple[TimeRegression, Experience] | None = None
        origins = training.without(training.with_gaps).origins
        self.columns = {*origins.values(), training.card["options"]["per"]} - training.clocks
        """Those of `merged` that it rests on."""
        self.scores: list[Score] = []
        """Those of `rows` alone, so that nothing in the test split vouches for its own prediction."""
        counts = counts_in(training)
        if counts is None:
            return
        is_tested = training.is_of_test_lake()
        others, tested = training.rows[~is_tested], training.rows[is_tested]
        scores = held_out_scores(counts, others, tested, model, progress)
        if not scores:
            self.objection = "the training set has too few rows to score the time model on some that it has not seen"
            return
        if len(others) == len(rows):
            self.scores = [score for score in scores if score.lake not in set(tested["lake"].unique())]
        else:
            self.scores = held_out_scores(counts, rows, tested.head(0), model, progress)
        errors = numpy.mean([(score.error, score.baseline_error) for score in scores], axis=0)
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
            regression = TimeRegression(counts, rows, model)
            self.fit = (regression, Experience(counts, rows, regression.costs.of_events))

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

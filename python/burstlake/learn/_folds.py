"""Cross-validation that never puts neighbouring bursts, which are near copies, on both sides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy
import pandas

from .._messages import Error, warn
from ._progress import shown
from ._regression import Floats, Regressor, mae
from ._set import GROUP, TrainingSet
from ._target import Baseline, Predictor, Unit, chosen, fit_target, units_of

TIME_FOLDS = 4
# The default model splits no group of fewer than 40 rows.
FEW_ROWS = 200


@dataclass(frozen=True)
class Fold:
    name: str
    held_out: pandas.DataFrame
    regression: Predictor


class Folds:
    """Each program is left out in turn, or if there is only one, each block of time. Test lakes take no part."""

    def __init__(self, training: TrainingSet, model: Regressor | None, progress: bool | None) -> None:
        self.training = training
        self.model = chosen(model)
        self.progress = progress
        self.rows = training.rows[~training.is_of_test_lake()].reset_index(drop=True)
        has_programs = self.rows[GROUP].nunique() > 1
        self.names = self.rows[GROUP] if has_programs else blocks_of_time(self.rows)
        if self.names.nunique() < 2 or not (self.rows["weight"].groupby(self.names).sum() > 0).all():
            raise Error(
                f"{len(self.rows)} rows are too few, or hold too little time, to learn from some and score others"
            )
        if len(self.rows) < FEW_ROWS:
            warn(f"{len(self.rows)} rows are too few for the scores to mean much")

    def fit(self, rows: pandas.DataFrame, features: Sequence[str]) -> Predictor:
        """Without features it is the baseline."""
        return fit_target(self.training, rows, features, self.model) if features else Baseline(self.best_unit, rows)

    @cached_property
    def best_unit(self) -> Unit:
        def error(unit: Unit) -> float:
            predicted = numpy.empty(len(self.rows))
            for _, held_out in self.rows.groupby(self.names):
                predicted[held_out.index] = Baseline(unit, self.rows.drop(held_out.index)).predict(held_out)
            return mae(self.rows, predicted)

        return min(units_of(self.training), key=error)

    def each(self, features: Sequence[str]) -> Iterator[Fold]:
        title = f"{len(features)} features" if features else "baseline"
        for name in shown(sorted(self.names.unique()), title, self.progress):
            held_out = self.rows[self.names == name]
            yield Fold(str(name), held_out, self.fit(self.rows.drop(held_out.index), features))

    def predict(self, features: Sequence[str]) -> Floats:
        """For each of `rows`, what a model says that has not seen its fold."""
        predicted = numpy.empty(len(self.rows))
        for fold in self.each(features):
            predicted[fold.held_out.index] = fold.regression.predict(fold.held_out)
        return predicted


def blocks_of_time(rows: pandas.DataFrame) -> "pandas.Series[str]":
    """Each has about as many rows, and spans all ranks."""
    # The first release wrote no times. There, a burst's place in its thread stands in.
    times = rows["begin_ns"] if "begin_ns" in rows else rows.groupby(["rank", "thread"])["seq"].rank(pct=True)
    earlier_rows = times.rank(method="min") - 1
    blocks = (earlier_rows * TIME_FOLDS // len(rows)).astype(int) + 1
    return "time " + blocks.astype(str)

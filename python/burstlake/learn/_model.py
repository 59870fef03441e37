"""Fits a model to a training set, and predicts the bursts of other lakes."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pandas

from .._binary import USAGE_STATUS, Option, PathLike
from .._lake import Lake
from .._messages import Error, UsageError, warn
from ._regression import Floats, Regression, Regressor, mae
from ._set import CARD, TrainingSet
from ._time import NoTime, TimeModel

# A prediction gets a warning if bursts unlike all training rows hold this share of its time.
MUCH_UNSEEN = 0.2
FILTERS = ("min_duration", "min_confidence", "no_estimated", "where", "from_", "to", "iterations", "steady", "step")
TIME_BETWEEN_CALLS = "SELECT sum(useful_ns::DOUBLE) FROM merged WHERE prev_call IS NOT NULL AND next_call IS NOT NULL"


@dataclass(frozen=True)
class Prediction:
    """The times are useful time, summed over all threads, of the bursts that pass the training set's filters."""

    bursts: pandas.DataFrame = field(repr=False)
    """The rows of `dataset --like`, with `predicted` for the target, `predicted_ns`, and `is_unseen`, which says that a
    feature lies outside its range in the training rows."""
    total_ns: float | None
    """The predicted time. It is None, and a warning says why, if the time model loses to a constant time for each
    instruction on held-out rows, or if the bursts are far from all that it has seen. `predicted_ns` is NaN then."""
    measured_ns: float
    """What the same bursts took."""
    coverage: float
    """Their share of the whole lake's useful time between calls."""


class Model:
    """What `fit` gives. It can be pickled."""

    def __init__(self, training: TrainingSet, model: Regressor | None) -> None:
        is_test = training.rows["#split"] == "test"
        rows = training.rows[~is_test]
        if not rows["weight"].sum() > 0:
            raise Error("no row outside the test split has a target and a weight, so there is nothing to learn from")
        self.features = training.features
        self.test_mae: float | None = None
        """The error on the test split, if there is one."""
        self.baseline_mae: float | None = None
        """That of the best constant."""
        self._card = training.card
        self._doubts = training.doubts()
        self._lowest = rows[self.features].min()
        self._highest = rows[self.features].max()
        self._target = Regression(rows, self.features, "target", training.is_target_a_sum, model)
        self._time = TimeModel(training, rows, model)
        self.time_error = self._time.error
        """How far the times of held-out rows are typically off: 0.25 is a factor of 1.25. None if it is unknown."""
        self.time_baseline_error = self._time.baseline_error
        """That of a constant time for each instruction."""
        self._asked_disputes = training.disputed

        test = training.rows[is_test]
        if test["weight"].sum() > 0:
            constant = Regression(rows, [], "target", False, None)
            self.test_mae = mae(test, self._target.predict(test))
            self.baseline_mae = mae(test, constant.predict(test))
            if self.test_mae >= self.baseline_mae:
                self._doubt(f"on its test split the model is no better than a constant: {self._errors()}")

    def __repr__(self) -> str:
        tested = "untested" if self.test_mae is None else self._errors()
        unit = f" for each of {self._card['options']['per']}" if self._target.is_per_work else ""
        time = "" if self.time_error is None else f"; times off by a factor of {1 + self.time_error:.3g}"
        return f"<Model of {self._card['options']['target']}{unit} from {len(self.features)} features: {tested}{time}>"

    def _errors(self) -> str:
        return f"mean error {self.test_mae:.3g}, against {self.baseline_mae:.3g}"

    def _doubt(self, doubt: str) -> None:
        self._doubts.append(doubt)
        warn(doubt)

    def predict(self, lake: PathLike, **options: Option) -> Prediction:
        """Predicts the bursts of a merged lake, which needs the features' counters, and not the target's.

        `options` are the filters and the window of `dataset --like`.
        """
        for name in options:
            if name not in FILTERS:
                raise UsageError(f"predict takes no {name}, only {', '.join(FILTERS)}", USAGE_STATUS)
        lake = lake if isinstance(lake, Lake) else Lake(lake)
        for doubt in self._doubts:
            warn(f"of the training set: {doubt}")
        with tempfile.TemporaryDirectory() as folder:
            card = Path(folder, CARD)
            card.write_text(json.dumps(self._card), encoding="utf-8")
            lake.dataset(Path(folder, "new"), like=card, **options)
            new = TrainingSet.read(Path(folder, "new"))

        bursts = new.rows.drop(columns="#split")
        values = bursts[self.features]
        bursts["predicted"] = self._target.predict(bursts)
        predicted_ns = self._times_ns(new)
        bursts["predicted_ns"] = float("nan") if predicted_ns is None else predicted_ns
        bursts["is_unseen"] = (values.lt(self._lowest) | values.gt(self._highest)).any(axis="columns")
        measured_ns = float(bursts["useful_ns"].sum())
        unseen_ns = float(bursts.loc[bursts["is_unseen"], "useful_ns"].sum())
        if unseen_ns > MUCH_UNSEEN * measured_ns:
            share = unseen_ns / measured_ns
            warn(f"{share:.0%} of the time is in bursts with a feature outside its range in the training rows")
        total_ns = None if predicted_ns is None else float(predicted_ns.sum())
        return Prediction(bursts, total_ns, measured_ns, coverage(new, lake))

    def _times_ns(self, new: TrainingSet) -> Floats | None:
        disputed = sorted((new.disputed - self._asked_disputes) & self._time.columns)
        try:
            if disputed:
                raise NoTime(f"the lake's runs disagree on {', '.join(disputed)}")
            return self._time.predict(new)
        except NoTime as cause:
            warn(f"total_ns is None: {cause}")
            return None


def coverage(new: TrainingSet, lake: Lake) -> float:
    """The card's shares are of the window alone, and this is of the whole lake."""
    [source] = new.card["sources"]
    if source["window"] is None:
        return float(source["kept_share_between_calls"])
    whole_ns: float = lake.sql(TIME_BETWEEN_CALLS)[0][0].as_py()
    return min(float(new.rows["useful_ns"].sum()) / max(whole_ns, 1), 1.0)


def fit(folder: PathLike, *, model: Regressor | None = None) -> Model:
    """Fits a model to all rows outside the test split, and scores it on that. The default is gradient boosting."""
    return Model(TrainingSet.read_to_learn(folder), model)

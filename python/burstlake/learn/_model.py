"""Fits a model to a training set, and predicts the bursts of other lakes."""

import os
import pickle
import tempfile
from pathlib import Path

import pandas

from .. import __version__
from .._binary import PathLike, Value
from .._display import facts_html
from .._keywords import flags_among
from .._lake import Lake
from .._messages import Error, warn
from ._costs import cost_table
from ._interval import NoInterval, interval_factor, other_processor
from ._new_lake import NewLake
from ._prediction import Prediction
from ._regression import Floats, Regressor, mae
from ._set import GROUP, SPLIT, Source, TrainingSet
from ._target import Baseline, chosen, fit_target, to_learn, units_of
from ._time import NoTime, TimeModel

# A prediction gets a warning if bursts unlike all training rows hold this share of its time.
MUCH_UNSEEN = 0.2
FILE_TITLE = b"burstlake model "


class Model:
    """What `fit` gives. It holds its training rows, to learn again if a lake lacks a counter.

    >>> model = learn.fit("training")
    >>> model.costs
    >>> model.predict("lakes/new").total_ns
    """

    def __init__(self, training: TrainingSet, model: Regressor | None, progress: bool | None) -> None:
        is_test = training.rows[SPLIT] == "test"
        rows = training.rows[~is_test]
        if not rows["weight"].sum() > 0:
            raise Error("no row outside the test split has a target and a weight, so there is nothing to learn from")
        self.features = training.features
        self.test_mae: float | None = None
        """The error on the test split, if there is one."""
        self.baseline_mae: float | None = None
        """That of the best constant, or constant for each unit of work."""
        self._training = training
        self._kind = model
        self._doubts = training.doubts()
        self._lowest = rows[self.features].min()
        self._highest = rows[self.features].max()
        self._target = fit_target(training, rows, self.features, model)
        self._time = TimeModel(training, rows, model, progress)
        self.time_error = self._time.error
        """How far the times of held-out rows are typically off: 0.25 is a factor of 1.25. None if it is unknown."""
        self.time_baseline_error = self._time.baseline_error
        """That of a constant time for each instruction."""

        test = training.rows[is_test]
        if test["weight"].sum() > 0:
            self.test_mae = mae(test, self._target.predict(test))
            self.baseline_mae = min(mae(test, Baseline(unit, rows).predict(test)) for unit in units_of(training))
            if self.test_mae >= self.baseline_mae:
                self._doubts.append(f"on its test split the model is no better than a constant: {self._errors()}")
                warn(self._doubts[-1])

    def __repr__(self) -> str:
        options = self._training.card["options"]
        tested = "untested" if self.test_mae is None else self._errors()
        unit = f" for each of {options['per']}" if self._target.is_per_work and options["per"] else ""
        time = "" if self.time_error is None else f"; times off by a factor of {1 + self.time_error:.3g}"
        return f"<Model of {options['target']}{unit} from {len(self.features)} features: {tested}{time}>"

    def _repr_html_(self) -> str:
        scores = {
            name: getattr(self, name) for name in ["test_mae", "baseline_mae", "time_error", "time_baseline_error"]
        }
        return facts_html(
            {"target": self._training.card["options"]["target"], "features": ", ".join(self.features), **scores}
        )

    def _errors(self) -> str:
        return f"mean error {self.test_mae:.3g}, against {self.baseline_mae:.3g}"

    @property
    def held_out_times(self) -> pandas.DataFrame:
        """Each training lake's `measured_ns`, and the `predicted_ns` of a model that had not seen its `group`."""
        totals = [(each.lake, each.group, each.measured_ns, each.predicted_ns) for each in self._time.scores]
        frame = pandas.DataFrame(totals, columns=["lake", "group", "measured_ns", "predicted_ns"])
        return frame.groupby(["lake", "group"], as_index=False).sum()

    @property
    def costs(self) -> pandas.DataFrame:
        """What one `event` costs in the linear model, beside a burst and a unit of work.

        `ns` comes with its `lowest_ns` and `highest_ns` in any fold. If those are far apart, the programs disagree on
        it, or other counters rise with it and share its cost. For a target such as `ipc`, `cycles` has the same.
        A counter that some rows lack has no cost. It raises `Error` if the time model fails on held-out rows.
        """
        if self._time.fit is None or not self._time.scores:
            raise Error(f"there are no costs: {self._time.objection}")
        return cost_table(self._training, [score.costs_ns for score in self._time.scores])

    def predict(
        self,
        lake: PathLike,
        *,
        min_duration: Value | None = None,
        min_confidence: float | None = None,
        no_estimated: bool = False,
        where: str | None = None,
        from_: Value | None = None,
        to: Value | None = None,
        iterations: str | range | None = None,
        steady: bool = False,
        step: str | None = None,
    ) -> Prediction:
        """Predicts the bursts of a merged lake. The keywords are the filters and the window of `dataset --like`.

        The lake needs none of the target's counters. If it lacks some of the features', a model without them is used.

        >>> model.predict("s3://bucket/campaign/lulesh", steady=True)
        """
        filters = flags_among(locals(), Model.predict)
        new = NewLake.read(lake if isinstance(lake, Lake) else Lake(lake), self._training, filters)
        if not new.lacking:
            return self._predict(new)
        narrower = Model(self._training.without(new.lacking), self._kind, progress=None)
        warn(f"the lake lacks {', '.join(new.lacking)}, so this is the prediction of {narrower!r}")
        return narrower._predict(new)

    def _predict(self, new: NewLake) -> Prediction:
        for doubt in self._doubts:
            warn(f"of the training set: {doubt}")
        if difference := other_processor(self._training, new.rows):
            warn(f"{difference}. A model hardly carries over from one processor to another")
        bursts = new.rows.rows.drop(columns=[SPLIT, GROUP])
        values = bursts[self.features]
        bursts["predicted"] = self._target.predict(bursts)
        predicted_ns = self._times_ns(new.rows)
        bursts["predicted_ns"] = float("nan") if predicted_ns is None else predicted_ns
        bursts["is_unseen"] = (values.lt(self._lowest) | values.gt(self._highest)).any(axis="columns")
        measured_ns = float(bursts["useful_ns"].sum())
        unseen_ns = float(bursts.loc[bursts["is_unseen"], "useful_ns"].sum())
        if unseen_ns > MUCH_UNSEEN * measured_ns:
            share = unseen_ns / measured_ns
            warn(f"{share:.0%} of the time is in bursts with a feature outside its range in the training rows")
        if predicted_ns is None:
            return Prediction(bursts, None, measured_ns, new.coverage, None, None, "there is no total")
        total_ns = float(predicted_ns.sum())
        try:
            factor = interval_factor(self._training, self._time.scores, new.rows)
        except NoInterval as cause:
            return Prediction(bursts, total_ns, measured_ns, new.coverage, None, None, str(cause))
        return Prediction(bursts, total_ns, measured_ns, new.coverage, total_ns / factor, total_ns * factor, None)

    def _times_ns(self, new: TrainingSet) -> Floats | None:
        disputed = sorted((new.disputed - self._training.disputed) & self._time.columns)
        try:
            if disputed:
                raise NoTime(f"the lake's runs disagree on {', '.join(disputed)}")
            return self._time.predict(new)
        except NoTime as cause:
            warn(f"total_ns is None: {cause}")
            return None

    def save(self, path: PathLike) -> None:
        """Writes the model, with its training rows, to a local file that this version of burstlake can `load`.

        >>> model.save("ipc.model")
        """
        target = Path(os.path.expanduser(path))
        try:
            # A failure leaves the file that was there.
            with tempfile.TemporaryDirectory(dir=target.parent) as folder:
                draft = Path(folder, target.name)
                draft.write_bytes(FILE_TITLE + __version__.encode() + b"\n" + pickle.dumps(self))
                draft.replace(target)
        except OSError as cause:
            raise Error(f"cannot write {path}: {cause.strerror}") from cause

    @staticmethod
    def load(path: PathLike) -> "Model":
        """Reads what `save` wrote. The file is a pickle, which can run code: load only files that you trust.

        >>> model = learn.Model.load("ipc.model")
        """
        try:
            title, _, pickled = Path(os.path.expanduser(path)).read_bytes().partition(b"\n")
        except OSError as cause:
            raise Error(f"cannot read {path}: {cause.strerror}") from cause
        if not title.startswith(FILE_TITLE):
            raise Error(f"{path} is no model that `Model.save` wrote")
        version = title.removeprefix(FILE_TITLE).decode(errors="replace")
        if version != __version__:
            raise Error(f"{path} is from burstlake {version}, and this is {__version__}; fit the model again")
        try:
            model: Model = pickle.loads(pickled)
        except Exception as cause:
            raise Error(f"{path} is damaged, or needs other versions of its packages: {cause}") from cause
        return model


def fit(folder: Source, *, model: Regressor | None = None, progress: bool | None = None) -> Model:
    """Fits a model to all rows outside the test split, and scores it on that.

    `model` is `"boosting"`, which is the default, `"linear"`, or a regressor that takes sample weights.

    >>> model = learn.fit("s3://bucket/training", model="linear")
    """
    return Model(to_learn(folder, model), chosen(model), progress)

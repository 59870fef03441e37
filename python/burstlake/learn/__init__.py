"""Learns from the sets that `Lake.dataset` writes: whether the merge helped, which counters matter, and predictions.

Every score is weighted by the column `weight`, and comes from rows that the model did not see. Where lakes have the
label `program`, whole programs are left out.

>>> learn.compare("training")
>>> learn.fit("training").predict("lakes/new")
"""

from ._compare import compare, held_out
from ._counters import Choice, fewest_runs, importance
from ._model import Model, fit
from ._plots import plot_importance, plot_predictions
from ._prediction import Prediction
from ._set import TrainingSet, read

__all__ = [
    "Choice",
    "Model",
    "Prediction",
    "TrainingSet",
    "compare",
    "fewest_runs",
    "fit",
    "held_out",
    "importance",
    "plot_importance",
    "plot_predictions",
    "read",
]

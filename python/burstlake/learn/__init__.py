"""Learns from the folders that `Lake.dataset` writes: whether the merge helped, which counters matter, and predictions.

Every score is weighted by the column `weight`, and comes from rows that the model did not see.
"""

from ._compare import compare
from ._counters import Choice, fewest_runs, importance
from ._model import Model, Prediction, fit

__all__ = ["Choice", "Model", "Prediction", "compare", "fewest_runs", "fit", "importance"]

"""Draws predictions and importance. Names from traces and labels are never read as formulas."""

from typing import TYPE_CHECKING

import numpy
import pandas

from .._binary import USAGE_STATUS
from .._messages import UsageError
from ._prediction import Prediction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 20_000
# Values that span this factor get logarithmic axes.
WIDE_RANGE = 100
MOST_NAMES_IN_LEGEND = 10
SMALLEST_AREA = 4
LARGEST_AREA = 120


def axes(given: "Axes | None") -> "Axes":
    # Matplotlib takes a second to load, which only those who draw should pay.
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1] if given is None else given


def plot_predictions(rows: pandas.DataFrame | Prediction, *, ax: "Axes | None" = None) -> "Axes":
    """The predicted target against the measured one, for a `Prediction` or the rows of `held_out`.

    A point's area shows its weight, and its colour its fold. Of more than 20,000 rows a sample is drawn.

    >>> learn.plot_predictions(learn.held_out("training")).figure.savefig("predictions.png")
    """
    frame = rows.bursts if isinstance(rows, Prediction) else rows
    frame = frame.dropna(subset=["target", "predicted"])
    if frame.empty:
        raise UsageError("no row has a measured target to hold its prediction against", USAGE_STATUS)
    if len(frame) > MOST_POINTS:
        frame = frame.sample(MOST_POINTS, random_state=0)
    ax = axes(ax)
    points = {}
    for name, own in frame.groupby("fold" if "fold" in frame else "lake"):
        areas = SMALLEST_AREA + LARGEST_AREA * own["weight"] / frame["weight"].max()
        points[str(name)] = ax.scatter(own["target"], own["predicted"], s=areas, alpha=0.5, linewidths=0)
    values = frame[["target", "predicted"]].to_numpy()
    ends = [values.min(), values.max()]
    ax.plot(ends, ends, color="grey", linewidth=1)
    if ends[0] > 0 and ends[1] > WIDE_RANGE * ends[0]:
        ax.set(xscale="log", yscale="log")
    ax.set(xlabel="measured", ylabel="predicted")
    if 1 < len(points) <= MOST_NAMES_IN_LEGEND:
        for text in ax.legend(list(points.values()), list(points)).get_texts():
            text.set_parse_math(False)
    return ax


def plot_importance(ranking: pandas.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """A bar for each row of `importance`, with a line from its lowest to its highest in any fold.

    >>> learn.plot_importance(learn.importance("training"))
    """
    ax = axes(ax)
    places = -numpy.arange(len(ranking))
    ax.barh(places, ranking["importance"])
    ax.hlines(places, ranking["lowest"], ranking["highest"], color="black", linewidth=1)
    ax.set_yticks(places, list(ranking["feature"]), parse_math=False)
    ax.set(xlabel="rise in the mean error when shuffled")
    return ax

"""What a model says of a lake."""

from dataclasses import dataclass, field, fields

import pandas

from .._display import facts_html


@dataclass(frozen=True)
class Prediction:
    """The times are useful time, summed over all threads, of the bursts that pass the training set's filters.

    >>> prediction = model.predict("lakes/new")
    >>> prediction.total_low_ns, prediction.total_ns, prediction.total_high_ns
    """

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
    total_low_ns: float | None
    total_high_ns: float | None
    """The interval holds the true total of about 8 in 10 programs that are like those of the training set."""
    why_no_interval: str | None

    def _repr_html_(self) -> str:
        return facts_html({each.name: getattr(self, each.name) for each in fields(self) if each.repr})

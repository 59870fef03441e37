"""Says which bursts are far from all training rows. No held-out score speaks for a prediction of those."""

import numpy
import pandas
from sklearn.linear_model import LinearRegression

from ._counts import Counts, times_ns
from ._regression import Floats, shares
from ._set import GROUP

# A burst is foreign if a rate lies outside the training rows' range by this factor, which its time can then be off by.
FOREIGN_FACTOR = 3.0
# One program gives no evidence of how a model does on other programs, so it must be much nearer.
FOREIGN_FACTOR_OF_ONE_PROGRAM = 1.5
# A range leaves out this share of the time at each end.
OUTLIERS = 0.01
# Events that are rarer than this for each unit of work hardly cost time, so their ratios mean little.
RARE_RATE = 1e-3
# A fixed cost for each burst does not matter in bursts this long, so they all count as equally large.
LONG_BURST_NS = 1e7


class Experience:
    """A burst is held against the training rows of about its size, since a small burst's time is mostly overhead."""

    def __init__(self, counts: Counts, rows: pandas.DataFrame, event_costs_ns: Floats) -> None:
        self.counts = counts
        has_programs = rows[GROUP].nunique() > 1
        self.reach = numpy.log(FOREIGN_FACTOR if has_programs else FOREIGN_FACTOR_OF_ONE_PROGRAM)
        self.largest_size = LONG_BURST_NS / counts.constant_ns(rows)
        weights = shares(rows, times_ns(rows))
        self.size_effect = size_effect(counts, rows, weights)
        classes = self.size_classes(rows)
        rates = self.log_rates(rows)
        event_shares = counts.rates(rows) @ event_costs_ns / counts.paces_ns(rows)
        self.ranges: dict[int, tuple[Floats, Floats]] = {}
        """For each class of size, the lowest and the highest rates in it and in its neighbours."""
        for own in {int(seen) + step for seen in numpy.unique(classes) for step in (-1, 0, 1)}:
            is_near = numpy.abs(classes - own) <= 1
            ends = numpy.array([usual_range(column, weights[is_near]) for column in rates[is_near].T])
            # Where events hold little of some bursts' time, having fewer cannot make a burst much faster than those.
            if has_programs and usual_range(event_shares[is_near], weights[is_near])[0] < 1 - 1 / FOREIGN_FACTOR:
                ends[:, 0] = -numpy.inf
            self.ranges[own] = (ends[:, 0], ends[:, 1])

    def size_classes(self, rows: pandas.DataFrame) -> Floats:
        """From one class to the next, size alone changes the time for each unit of work by half the reach."""
        size = numpy.minimum(self.counts.burst_size(rows), self.largest_size)
        classes: Floats = numpy.round(2 * self.size_effect * numpy.log(size) / self.reach)
        return classes

    def log_rates(self, rows: pandas.DataFrame) -> Floats:
        return numpy.log(numpy.abs(self.counts.rates(rows)) + RARE_RATE)

    def foreign_share(self, rows: pandas.DataFrame, predicted_ns: Floats) -> float:
        """Of the measured or of the predicted time, whichever is more."""
        classes = self.size_classes(rows)
        rates = self.log_rates(rows)
        is_foreign = numpy.ones(len(rows), dtype=bool)
        for own, (lowest, highest) in self.ranges.items():
            own_rates = rates[classes == own]
            distances = numpy.maximum(lowest - own_rates, own_rates - highest)
            is_foreign[classes == own] = (distances > self.reach).any(axis=1)
        return max(float(numpy.average(is_foreign, weights=times)) for times in (times_ns(rows), predicted_ns))


def size_effect(counts: Counts, rows: pandas.DataFrame, weights: Floats) -> float:
    """From 0, if the time grows in proportion to the work, to 1, if every burst takes the same time."""
    sizes = numpy.log(counts.burst_size(rows)).reshape(-1, 1)
    paces = numpy.log(counts.paces_ns(rows))
    # Small bursts hold little time, so their overhead shows only without the weights.
    slopes = [LinearRegression().fit(sizes, paces, sample_weight=each).coef_[0] for each in (weights, None)]
    return min(float(numpy.abs(slopes).max()), 1.0)


def usual_range(values: Floats, weights: Floats) -> tuple[float, float]:
    """The lowest and the highest value, without the outliers."""
    order = numpy.argsort(values)
    sums = numpy.cumsum(weights[order])
    first, last = numpy.searchsorted(sums, [OUTLIERS * sums[-1], (1 - OUTLIERS) * sums[-1]])
    return float(values[order[first]]), float(values[order[last]])

"""The linear cost model: a burst's time is the sum of what its instructions and its events cost."""

import numpy
import pandas
from sklearn.linear_model import Ridge

from .._binary import USAGE_STATUS
from .._messages import UsageError
from ._counts import WORK, Counts, counts_in
from ._experience import OUTLIERS, RARE_RATE, usual_range
from ._regression import Floats, fitted, floats, shares
from ._set import SPLIT, TIMES, TrainingSet

LINEAR = "linear"
# Ridge regression's penalty for each row. It spreads a cost over counters that rise together.
SHRINKAGE = 0.01


def costs_of(terms: Floats, scales: Floats, totals: Floats, weights: Floats) -> Floats:
    line = Ridge(alpha=SHRINKAGE * len(terms), positive=True, fit_intercept=False)
    costs: Floats = fitted(line, terms / scales, totals, weights).coef_ / scales
    return costs


class Costs:
    """time = a cost for the burst + a cost for each unit of work + a cost for each event. None is negative.

    `paces` is each row's time for a unit of work, in nanoseconds or in cycles. The costs are in the same unit.
    """

    def __init__(self, counts: Counts, rows: pandas.DataFrame, paces: Floats) -> None:
        self.counts = counts
        size = counts.size(rows)
        weights = shares(rows, paces * size)
        self.pace_range = (paces.min(), paces.max())
        # The cost of an event that was rare in training is a guess, so it is not applied to more than were seen.
        self.highest_rates = numpy.array([usual_range(column, weights)[1] for column in counts.rates(rows).T])
        # Each row is divided by its own pace, so that the errors are relative.
        terms = self.terms(rows) / paces.reshape(-1, 1)
        scales = numpy.average(numpy.abs(terms), axis=0, weights=weights)
        # On this scale a high cost for a rare event is a large coefficient, which the shrinkage holds down.
        scales[2:] = numpy.maximum(scales[2:], RARE_RATE / numpy.average(paces, weights=shares(rows, size)))
        # The two fixed costs are spared. Spreading those would charge each burst a cost that it does not have.
        scales[:2] *= SHRINKAGE
        self.each = costs_of(terms, scales, numpy.ones(len(rows)), weights)
        """For a burst, for a unit of work, and for each of `counts.events`."""
        # Short bursts hardly weigh, so nothing else keeps this cost below what they take in all.
        shortest = float(numpy.quantile(paces * counts.burst_size(rows), OUTLIERS))
        if self.each[0] > shortest:
            rest = costs_of(terms[:, 1:], scales[1:], 1 - shortest * terms[:, 0], weights)
            self.each = numpy.concatenate([[shortest], rest])

    @property
    def of_events(self) -> Floats:
        return self.each[2:]

    def terms(self, rows: pandas.DataFrame) -> Floats:
        """What each cost is multiplied by, for each unit of work."""
        rates = numpy.minimum(self.counts.rates(rows), self.highest_rates)
        return numpy.column_stack([1 / self.counts.burst_size(rows), numpy.ones(len(rows)), rates])

    def paces(self, rows: pandas.DataFrame) -> Floats:
        paces: Floats = numpy.clip(self.terms(rows) @ self.each, *self.pace_range)
        return paces


def is_clock(training: TrainingSet, column: str) -> bool:
    return column in {*TIMES, *training.clocks}


def is_speed(training: TrainingSet) -> bool:
    """The target is a count over a time, as the IPC is."""
    count, _, clock = training.target.partition("/")
    return is_clock(training, clock) and training.counter_name(count) is not None and not is_clock(training, count)


def is_pace(training: TrainingSet) -> bool:
    """The target is a time over a count, or 1 over a speed."""
    parts = training.target.split("/")
    if len(parts) == 3 and parts[0] in ("1", "1.0"):
        parts = [parts[2], parts[1]]
    return len(parts) == 2 and is_clock(training, parts[0]) and training.counter_name(parts[1]) is not None


class LinearTarget:
    """`Costs` as a model of the target, which must be a time, a time for each unit of work, or the inverse of that."""

    def __init__(self, training: TrainingSet, rows: pandas.DataFrame, features: list[str]) -> None:
        counts = counts_in(training)
        self.is_speed = is_speed(training)
        self.is_per_work = is_clock(training, training.target)
        if counts is None or not (self.is_speed or self.is_per_work or is_pace(training)):
            raise UsageError(
                f'model="{LINEAR}" says what events cost, so it needs counters as features and a target such as ipc, '
                "cycles or useful_ns; for another, give sklearn.linear_model.LinearRegression()",
                USAGE_STATUS,
            )
        self.counts = counts.only(features)
        rows = rows[rows["target"] > 0]
        paces = floats(rows, "target")
        if self.is_speed:
            paces = 1 / paces
        if self.is_per_work:
            paces = paces / self.counts.size(rows)
        self.costs = Costs(self.counts, rows, paces)

    def predict(self, rows: pandas.DataFrame) -> Floats:
        paces = self.costs.paces(rows)
        if self.is_speed:
            return 1 / paces
        return paces * self.counts.size(rows) if self.is_per_work else paces


def cost_table(training: TrainingSet, in_folds_ns: list[Floats]) -> pandas.DataFrame:
    """The costs of all rows outside the test split, beside the range of those of the folds."""
    counts = counts_in(training)
    if counts is None:
        raise UsageError("no feature is a counter, so there are no costs", USAGE_STATUS)
    rows = training.rows[training.rows[SPLIT] != "test"]
    per = training.card["options"]["per"]
    unit = per if counts.unit == WORK else counts.unit or "any event"
    # The unit of work can be a feature too. Its two costs are then one.
    is_unit = numpy.array([numpy.allclose(rates, 1) for rates in counts.rates(rows).T])

    def listed(costs: Floats) -> Floats:
        of_events = costs[2:]
        return numpy.array([costs[0], costs[1] + of_events[is_unit].sum(), *of_events[~is_unit]])

    columns = [unit, *(training.origins[name] for name, own in zip(counts.events, is_unit, strict=True) if not own)]
    frame = pandas.DataFrame({"event": ["burst", *(training.counter_name(name) or name for name in columns)]})
    all_ns = [listed(costs) for costs in [Costs(counts, rows, counts.paces_ns(rows)).each, *in_folds_ns]]
    frame["ns"] = all_ns[0]
    frame["lowest_ns"] = numpy.min(all_ns, axis=0)
    frame["highest_ns"] = numpy.max(all_ns, axis=0)
    parts = training.target.split("/")
    is_in_cycles = any("cyc" in part for part in parts) and (is_speed(training) or is_pace(training))
    if is_in_cycles and per in parts and rows[WORK].equals(rows[counts.unit or WORK]):
        frame["cycles"] = listed(LinearTarget(training, rows, training.features).costs.each)
    with_gaps = [training.counter_name(training.origins[name]) for name in training.with_gaps]
    return pandas.concat([frame, pandas.DataFrame({"event": with_gaps})], ignore_index=True) if with_gaps else frame

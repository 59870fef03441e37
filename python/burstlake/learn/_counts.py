"""Finds each burst's counts, work and time in the rows of a set, whatever `--per` it was written with."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy
import pandas

from ._regression import Floats, floats, shares
from ._set import TrainingSet

INSTRUCTIONS = "instructions"
WORK = "work"
BURSTS = "bursts"


@dataclass(frozen=True)
class Counts:
    """The features that measure no time, and the unit of work: an instruction, where those were counted."""

    divided: list[str]
    """The features that `dataset` divided by `work`."""
    whole: list[str]
    unit: str | None
    """Its column. None stands for the sum of all counts."""
    is_by_site: bool

    def of(self, rows: pandas.DataFrame, column: str) -> Floats:
        return floats(rows, column) * floats(rows, WORK) if column in self.divided else floats(rows, column)

    def size(self, rows: pandas.DataFrame) -> Floats:
        """Each burst's units of work."""
        columns = self.events if self.unit is None else [self.unit]
        size: Floats = numpy.maximum(sum((self.of(rows, column) for column in columns), numpy.zeros(len(rows))), 1)
        return size

    def burst_size(self, rows: pandas.DataFrame) -> Floats:
        """The same for one burst, where a row is the sum of a site's."""
        return self.size(rows) / floats(rows, BURSTS) if self.is_by_site else self.size(rows)

    @property
    def events(self) -> list[str]:
        return [*self.divided, *self.whole]

    def only(self, features: Collection[str]) -> "Counts":
        divided = [name for name in self.divided if name in features]
        whole = [name for name in self.whole if name in features]
        return Counts(divided, whole, self.unit, self.is_by_site)

    def rates(self, rows: pandas.DataFrame) -> Floats:
        """A column for each counter, with its count for each unit of work."""
        size = self.size(rows)
        columns = [self.of(rows, name) / size for name in self.events]
        return numpy.column_stack(columns) if columns else numpy.empty((len(rows), 0))

    def paces_ns(self, rows: pandas.DataFrame) -> Floats:
        """Each burst's time for each unit of work."""
        return times_ns(rows) / self.size(rows)

    def constant_ns(self, rows: pandas.DataFrame) -> float:
        """The same for all of them together."""
        return float(numpy.average(self.paces_ns(rows), weights=shares(rows, self.size(rows))))

    def log_error(self, rows: pandas.DataFrame, predicted_ns: Floats) -> float:
        """The mean of |log(predicted / measured)| over the kinds of burst: one site, and one power of ten in size.

        A sum is free of the single bursts' noise. A kind weighs as its longer time, so that either mistake counts.
        """
        times = pandas.DataFrame({"measured": times_ns(rows), "predicted": predicted_ns})
        sums = times.groupby(
            [rows["next_site"].to_numpy(), numpy.floor(numpy.log10(self.burst_size(rows)))], dropna=False
        ).sum()
        errors = numpy.abs(numpy.log(sums["predicted"] / sums["measured"]))
        return float(numpy.average(errors, weights=sums.max(axis="columns")))


def counts_in(training: TrainingSet) -> Counts | None:
    """None if the set has no times, or nothing to predict them from but clocks. A feature with gaps is left out."""
    rows = training.rows
    clocks = {"duration_ns", *training.clocks}
    counted = training.without(training.with_gaps).counted
    origins = {name: origin for name, origin in counted.items() if origin not in clocks}
    is_by_site = training.card["options"].get("rows") == "site"
    if not origins or "useful_ns" not in rows:
        return None
    divided = [name for name, origin in origins.items() if name != origin]
    whole = [name for name, origin in origins.items() if name == origin]
    if INSTRUCTIONS in rows and rows[INSTRUCTIONS].notna().all():
        return Counts(divided, whole, INSTRUCTIONS, is_by_site)
    per = training.card["options"]["per"]
    if per is not None and per not in clocks:
        return Counts(divided, whole, WORK, is_by_site)
    # Of each counter and their sum, the one that follows the time best stands in for the instructions.
    choices = [Counts(divided, whole, name, is_by_site) for name in [None, *origins]]
    return min(choices, key=lambda counts: counts.log_error(rows, counts.constant_ns(rows) * counts.size(rows)))


def times_ns(rows: pandas.DataFrame) -> Floats:
    return numpy.maximum(floats(rows, "useful_ns"), 1)

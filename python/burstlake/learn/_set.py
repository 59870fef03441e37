"""Reads a training set and its card, as any release wrote them."""

import io
import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas

from .. import _binary
from .._binary import Option, PathLike
from .._messages import Error, warn

CARD = "card.json"
SPLIT = "#split"
GROUP = "#group"
SIZE = "size"
PROGRAM = "program"
PROCESSOR = "processor"
TIMES = ("useful_ns", "duration_ns")


def contents(folder: str, name: str, access: Mapping[str, Option]) -> bytes:
    """The program reads a URL, so that the credentials are those of every command."""
    if "://" not in folder:
        return Path(folder, name).read_bytes()
    return _binary.run(["cat", *_binary.flags(access), "--", f"{folder.rstrip('/')}/{name}"])


def disputed_by_verdict(source: dict[str, Any]) -> set[str]:
    listed = (source.get("verdict") or {}).get("disputed_counters")
    return set(listed.split(", ")) if listed else set()


@dataclass(frozen=True, repr=False)
class TrainingSet:
    """What `read` gives."""

    card: dict[str, Any]
    rows: pandas.DataFrame
    """Of all files, each with its file's name as `#split`, and as `#group` its program, or else its lake."""
    ignored: frozenset[str] = frozenset()
    """Features that are not to be learnt from."""

    def __repr__(self) -> str:
        return f"<TrainingSet of {len(self.rows):,} rows for {self.card['options']['target']}>"

    @classmethod
    def to_learn(cls, folder: "Source") -> "TrainingSet":
        """With only the rows whose target is known. Warns of what the card says against them."""
        whole = folder if isinstance(folder, TrainingSet) else read(folder)
        for doubt in whole.doubts():
            warn(doubt)
        if not whole.features:
            raise Error(f"every feature of {folder} is disputed; write the set again, and name some with --features")
        known = whole.rows[whole.rows["target"].notna()]
        if known.empty:
            raise Error(f"no row of {folder} has a target, so there is nothing to learn from")
        return cls(whole.card, known.reset_index(drop=True))

    def without(self, features: Collection[str]) -> "TrainingSet":
        return TrainingSet(self.card, self.rows, self.ignored.union(features))

    def labels(self, key: str) -> dict[str, str]:
        """By lake, for those that have the label."""
        sources = self.card["sources"]
        return {source["lake"]: source["labels"][key] for source in sources if key in source.get("labels", {})}

    def doubts(self) -> list[str]:
        doubts = []
        for source in self.card["sources"]:
            verdict = source.get("verdict") or {}
            if verdict.get("verdict") == "unreliable":
                doubts.append(f"{source['lake']}: the merge is unreliable: {verdict['reason']}")
            if source.get("stale"):
                doubts.append(f"{source['lake']}: {source['stale']}")
            if disputed := self.disputed_in(source):
                doubts.append(f"{source['lake']}: the runs disagree even in the sums of {', '.join(disputed)}")
        if self.dropped_features:
            doubts.append(f"left out, because the runs disagree even in their sums: {', '.join(self.dropped_features)}")
        if len(processors := set(self.labels(PROCESSOR).values())) > 1:
            doubts.append(f"no feature tells the lakes' processors apart: {', '.join(sorted(processors))}")
        return doubts

    @property
    def disputed(self) -> set[str]:
        """The columns of the disputed counters that were asked for."""
        return {column for source in self.card["sources"] for column in self.disputed_in(source)}

    def disputed_in(self, source: dict[str, Any]) -> list[str]:
        """The same for one lake. A card without that list still shows those behind its target and its rates."""
        if "disputed" in source:
            return list(source["disputed"])
        used = {column for column, counter in self.card.get("counters", {}).items() if counter["is_in_target"]}
        return sorted(disputed_by_verdict(source) & {*used, self.card["options"]["per"]})

    @property
    def dropped_features(self) -> list[str]:
        """Those of a card that took disputed counters unasked, as `dataset` did before it had `--features`."""
        if "features" in self.card["options"]:
            return []
        disputed = {column for source in self.card["sources"] for column in disputed_by_verdict(source)}
        return [column["name"] for column in self.card["columns"] if column.get("from") in disputed]

    @property
    def features(self) -> list[str]:
        dropped = self.ignored.union(self.dropped_features)
        return [name for name in self.card["features"] if name not in dropped]

    @property
    def origins(self) -> dict[str, str]:
        """For each feature, the column of `merged` that it is computed from. The first release's cards do not say."""
        features = set(self.features)
        return {
            each["name"]: each["from"] for each in self.card["columns"] if "from" in each and each["name"] in features
        }

    @property
    def counted(self) -> dict[str, str]:
        """The same without the burst's size."""
        return {name: origin for name, origin in self.origins.items() if name != SIZE or origin == SIZE}

    @property
    def with_gaps(self) -> list[str]:
        """The features that some rows lack."""
        return [name for name in self.features if self.rows[name].isna().any()]

    def counter_name(self, column: str) -> str | None:
        """As the tracer knows it. None for a column that is no counter."""
        counter = self.card.get("counters", {}).get(column)
        return None if counter is None else str(counter["name"])

    @property
    def clocks(self) -> set[str]:
        """The columns of the counters that measure time."""
        return {column for column, counter in self.card.get("counters", {}).items() if counter["measures_time"]}

    def is_of_test_lake(self) -> "pandas.Series[bool]":
        """Whether each row is of a lake that `--test-lake` named."""
        return self.rows["lake"].isin([source["lake"] for source in self.card["sources"] if source.get("is_test_lake")])

    @property
    def target(self) -> str:
        """The expression without spaces, brackets, quotes or the table's name."""
        return re.sub(r'[\s()"]|\bmerged"?\.', "", self.card["options"]["target"].lower())

    @property
    def is_target_a_sum(self) -> bool:
        """The target is one counter or time, which grows with a burst's work."""
        return self.target in {*TIMES, *self.card.get("counters", {})}


Source: TypeAlias = PathLike | TrainingSet


def read(folder: PathLike, *, anonymous: bool = False, instance_credentials: bool = False) -> TrainingSet:
    """Reads a training set from a folder or an `s3://` URL. Every function here takes it in place of a path.

    >>> training = learn.read("s3://public-bucket/training", anonymous=True)
    >>> learn.compare(training)
    """
    path = os.path.expanduser(folder)
    access = {"anonymous": anonymous, "instance_credentials": instance_credentials}
    try:
        card = json.loads(contents(path, CARD, access).decode("utf-8-sig"))
        filled = []
        for name, split in card["splits"].items():
            rows = pandas.read_parquet(io.BytesIO(contents(path, f"{name}.parquet", access)))
            if len(rows) != split["rows"]:
                raise ValueError(f"{name}.parquet does not have the rows that the card lists")
            if len(rows) > 0:
                filled.append(rows.assign(**{SPLIT: name}))
        rows = pandas.concat(filled, ignore_index=True)
        groups = {source["lake"]: source.get("group", source["lake"]) for source in card["sources"]}
        rows[GROUP] = rows["lake"].map(groups)
        return TrainingSet(card, rows)
    except (OSError, ValueError, KeyError, TypeError) as cause:
        raise Error(f"{path} is no training set that `dataset` wrote: {cause}") from cause

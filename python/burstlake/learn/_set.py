"""Reads a training set and its card, as any release wrote them."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas

from .._binary import PathLike
from .._messages import Error, warn

CARD = "card.json"


def disputed_by_verdict(source: dict[str, Any]) -> set[str]:
    listed = (source.get("verdict") or {}).get("disputed_counters")
    return set(listed.split(", ")) if listed else set()


@dataclass(frozen=True)
class TrainingSet:
    card: dict[str, Any]
    rows: pandas.DataFrame
    """Of all files, each with its file's name as `#split`."""

    @classmethod
    def read(cls, folder: PathLike) -> "TrainingSet":
        path = Path(os.path.expanduser(folder))
        try:
            card = json.loads((path / CARD).read_text(encoding="utf-8-sig"))
            files = {name: pandas.read_parquet(path / f"{name}.parquet") for name in card["splits"]}
            for name, rows in files.items():
                if len(rows) != card["splits"][name]["rows"]:
                    raise ValueError(f"{name}.parquet does not have the rows that the card lists")
            filled = [rows.assign(**{"#split": name}) for name, rows in files.items() if len(rows) > 0]
            return cls(card, pandas.concat(filled, ignore_index=True))
        except (OSError, ValueError, KeyError, TypeError) as cause:
            raise Error(f"{path} is no training set that `dataset` wrote: {cause}") from cause

    @classmethod
    def read_to_learn(cls, folder: PathLike) -> "TrainingSet":
        """With only the rows whose target is known. Warns of what the card says against them."""
        whole = cls.read(folder)
        for doubt in whole.doubts():
            warn(doubt)
        if not whole.features:
            raise Error(f"every feature of {folder} is disputed; write the set again, and name some with --features")
        known = whole.rows[whole.rows["target"].notna()]
        if known.empty:
            raise Error(f"no row of {folder} has a target, so there is nothing to learn from")
        return cls(whole.card, known.reset_index(drop=True))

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
        dropped = self.dropped_features
        return [name for name in self.card["features"] if name not in dropped]

    @property
    def origins(self) -> dict[str, str]:
        """For each feature, the column of `merged` that it is computed from. The first release's cards do not say."""
        features = set(self.features)
        return {
            each["name"]: each["from"] for each in self.card["columns"] if "from" in each and each["name"] in features
        }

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
    def is_target_a_sum(self) -> bool:
        """The target is one counter or time, which grows with a burst's work."""
        column = self.card["options"]["target"].strip().replace('"', "").lower().removeprefix("merged.")
        return column in {"useful_ns", "duration_ns", *self.card.get("counters", {})}

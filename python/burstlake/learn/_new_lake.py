"""Reads the lake that is to be predicted, as the training set's card prescribes."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._binary import USAGE_STATUS
from .._lake import Lake
from .._messages import UsageError, warn
from ._set import CARD, TrainingSet, read

# Bursts with gaps get a warning if they hold this share of the time.
MUCH_MISSING = 0.2
TIME_BETWEEN_CALLS = "SELECT sum(useful_ns::DOUBLE) FROM merged WHERE prev_call IS NOT NULL AND next_call IS NOT NULL"


@dataclass(frozen=True)
class NewLake:
    rows: TrainingSet
    lacking: list[str]
    """The features whose counters it has not recorded."""
    coverage: float
    """The rows' share of the whole lake's time between calls."""

    @classmethod
    def read(cls, lake: Lake, training: TrainingSet, filters: Mapping[str, Any]) -> "NewLake":
        columns = set(lake.info("merged")["column"].to_pylist())
        lacking = [name for name, origin in training.origins.items() if origin not in columns]
        per = training.card["options"]["per"]
        if not training.without(lacking).counted or (per is not None and per not in columns):
            # So `dataset` refuses the lake, with the plan that records all that it lacks.
            lacking = []
        features = training.without(lacking).features
        new = like({**training.card, "features": features}, lake, filters)
        if len(new.card["sources"]) > 1:
            raise UsageError(f"{lake.path} is a campaign; predict one of its lakes at a time", USAGE_STATUS)
        # With --keep-missing, bursts can have gaps where the training rows had none.
        whole = new.rows.dropna(subset=[name for name in features if name not in training.with_gaps])
        if whole.empty:
            raise UsageError(f"no burst of {lake.path} has the counters that the model rests on", USAGE_STATUS)
        kept_share = float(whole["useful_ns"].sum()) / max(float(new.rows["useful_ns"].sum()), 1)
        if len(whole) < len(new.rows) and 1 - kept_share > MUCH_MISSING:
            warn(f"{1 - kept_share:.0%} of the time is in rows that lack a feature, and are not predicted")
        return cls(TrainingSet(new.card, whole.reset_index(drop=True)), lacking, kept_share * coverage(new, lake))


def like(card: Mapping[str, Any], lake: Lake, filters: Mapping[str, Any]) -> TrainingSet:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, CARD)
        file.write_text(json.dumps(card), encoding="utf-8")
        lake.dataset(Path(folder, "new"), like=file, **filters)
        return read(Path(folder, "new"))


def coverage(new: TrainingSet, lake: Lake) -> float:
    """The card's shares are of the window alone, and this is of the whole lake."""
    [source] = new.card["sources"]
    if source["window"] is None:
        return float(source["kept_share_between_calls"])
    whole_ns: float = lake.sql(TIME_BETWEEN_CALLS)[0][0].as_py()
    return min(float(new.rows["useful_ns"].sum()) / max(whole_ns, 1), 1.0)

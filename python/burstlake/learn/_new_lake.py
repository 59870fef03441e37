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
    """The features that no burst has."""
    coverage: float
    """The rows' share of the whole lake's time between calls."""

    @classmethod
    def read(cls, lake: Lake, training: TrainingSet, filters: Mapping[str, Any]) -> "NewLake":
        new = like(training, lake, keep_missing=True, **filters)
        if len(new.card["sources"]) > 1:
            raise UsageError(f"{lake.path} is a campaign; predict one of its lakes at a time", USAGE_STATUS)
        lacking = [name for name in training.features if new.rows[name].isna().all()]
        needed = [name for name in training.features if name not in lacking and training.rows[name].notna().all()]
        whole = new.rows.dropna(subset=needed).reset_index(drop=True)
        if whole.empty or (lacking and not training.without(lacking).counted):
            # This refuses the lake, with the plan that records what it lacks.
            like(training, lake, **filters)
            raise UsageError(f"no burst of {lake.path} has the counters that the model rests on", USAGE_STATUS)
        kept_share = float(whole["useful_ns"].sum()) / max(float(new.rows["useful_ns"].sum()), 1)
        if 1 - kept_share > MUCH_MISSING:
            warn(f"{1 - kept_share:.0%} of the time is in bursts that lack a feature, and are not predicted")
        return cls(TrainingSet(new.card, whole), lacking, kept_share * coverage(new, lake))


def like(training: TrainingSet, lake: Lake, **options: Any) -> TrainingSet:
    with tempfile.TemporaryDirectory() as folder:
        card = Path(folder, CARD)
        card.write_text(json.dumps(training.card), encoding="utf-8")
        lake.dataset(Path(folder, "new"), like=card, **options)
        return read(Path(folder, "new"))


def coverage(new: TrainingSet, lake: Lake) -> float:
    """The card's shares are of the window alone, and this is of the whole lake."""
    [source] = new.card["sources"]
    if source["window"] is None:
        return float(source["kept_share_between_calls"])
    whole_ns: float = lake.sql(TIME_BETWEEN_CALLS)[0][0].as_py()
    return min(float(new.rows["useful_ns"].sum()) / max(whole_ns, 1), 1.0)

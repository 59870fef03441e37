"""What the tools that score a merge mean by a right value and by a trusted row."""

from collections.abc import Sequence
from dataclasses import dataclass

# A value is right within 2% of the truth. Small values may be off by 2 counts.
RIGHT_SHARE = 0.02
RIGHT_COUNTS = 2
# The least confidence of a trusted row.
TRUSTED = 0.99


@dataclass(frozen=True)
class Outcome:
    """What a merge stated about one burst, and what is true."""

    confidence: float
    is_right: bool


def is_right(cell: str, true: float) -> bool:
    """An empty cell is NULL, which is never right."""
    if not cell:
        return False
    tolerance = max(RIGHT_SHARE * true, RIGHT_COUNTS)
    return abs(float(cell) - true) <= tolerance


def trusted(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.confidence >= TRUSTED]


def stated_percent(outcomes: Sequence[Outcome]) -> float:
    return 100 * sum(outcome.confidence for outcome in outcomes) / len(outcomes)


def right_percent(outcomes: Sequence[Outcome]) -> float:
    return 100 * sum(outcome.is_right for outcome in outcomes) / len(outcomes)

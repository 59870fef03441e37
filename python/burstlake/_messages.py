"""Errors and warnings."""

import inspect
import warnings
from pathlib import Path

PACKAGE = Path(__file__).parent


class Error(Exception):
    """A command failed, and the text names the cause.

    `status` is the command's exit status. `kind` is a fixed word for the cause, such as "out_of_memory".
    """

    kind = "other"

    def __init__(self, message: str, status: int = 1, kind: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind or self.kind


class UsageError(Error, ValueError):
    """The options are unknown, out of range, or contradict each other."""

    kind = "usage"


class BurstlakeWarning(UserWarning):
    """What you should know although the work succeeded. `kind` is a fixed word for its topic, such as "stale_merge"."""

    def __init__(self, message: str, kind: str = "other") -> None:
        super().__init__(message)
        self.kind = kind


def warn(message: str, kind: str = "learning") -> None:
    """Warns at the first line outside this package."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(PACKAGE):
        frame = frame.f_back
        level += 1
    warnings.warn(BurstlakeWarning(message, kind), stacklevel=level)

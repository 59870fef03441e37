"""Errors and warnings."""

import inspect
import warnings
from pathlib import Path

PACKAGE = Path(__file__).parent


class Error(Exception):
    """A command failed. The text names the cause, and `status` is the command's exit status."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class UsageError(Error, ValueError):
    """The options are unknown, out of range, or contradict each other."""


class BurstlakeWarning(UserWarning):
    """What you should know although the work succeeded."""


def warn(message: str) -> None:
    """Warns at the first line outside this package."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(PACKAGE):
        frame = frame.f_back
        level += 1
    warnings.warn(message, BurstlakeWarning, stacklevel=level)

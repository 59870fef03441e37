"""Merges traces of one MPI program, each with other hardware counters, into one table of computation bursts.

`Lake` has a method for each command of the program `burstlake`, and `burstlake.learn` fits models to its training sets.

>>> lake = burstlake.Lake("lake")
>>> lake.merge("run1.prv", "run2.prv")
>>> lake.sql("SELECT * FROM merged").to_pandas()
"""

import importlib
import importlib.metadata
from types import ModuleType
from typing import TYPE_CHECKING

from . import _binary, _display
from ._lake import Lake
from ._messages import BurstlakeWarning, Error, UsageError

if TYPE_CHECKING:
    from . import learn as learn

__all__ = ["BurstlakeWarning", "Error", "Lake", "UsageError", "__version__"]

try:
    __version__ = importlib.metadata.version(_binary.NAME)
except importlib.metadata.PackageNotFoundError:
    __version__ = "0+source"

_display.show_tables_in_notebooks()


def __dir__() -> list[str]:
    return [*__all__, "learn"]


def __getattr__(name: str) -> ModuleType:
    """Imports `learn` on first use, because scikit-learn takes seconds to load."""
    if name != "learn":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(".learn", __name__)

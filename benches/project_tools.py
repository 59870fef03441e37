"""What the benchmarks use of the folder `tools`, which is not on Python's path when a benchmark runs."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))

from errors import exit_on_error
from outside import outside_folder
from split_counters import split_counters
from tile import tile

__all__ = ["exit_on_error", "outside_folder", "split_counters", "tile"]

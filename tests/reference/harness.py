"""What the checks against real traces share: the binary, the traces and a way to query a lake.

The traces are in the folder that BURSTLAKE_SHARED names. Without it this module fails to load, so no check is skipped.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))

from outside import outside_folder
from split_counters import split_counters

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("BURSTLAKE", str(ROOT / "target" / "debug" / "burstlake"))
RECORDED = outside_folder("traces/recorded")
PARAVER = outside_folder("traces/public-paraver")
OTF2 = outside_folder("traces/public-otf2")
PROGRAM_INPUTS = outside_folder("programs/real")


class Lake:
    def __init__(self, path):
        self.path = path

    def attempt(self, *args):
        command = [BINARY, *map(str, args), "--lake", str(self.path)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def run(self, *args):
        done = self.attempt(*args)
        assert done.returncode == 0, done.stderr
        return done

    def rows(self, query):
        return [tuple(row.values()) for row in json.loads(self.run("sql", "--format", "json", query).stdout)]

    def value(self, query):
        [(value,)] = self.rows(query)
        return value


def split(source, target, *counters):
    """A copy of a trace with only some counters."""
    split_counters(source, target, counters)
    return target


def assert_whole_critical_path(lake):
    """It has no gap and no overlap, and is as long as the run."""
    query = """SELECT count(*) FILTER (WHERE begin_ns <> coalesce(before_ns, 0)), sum(end_ns - begin_ns)
               FROM (SELECT *, lag(end_ns) OVER (ORDER BY begin_ns) AS before_ns FROM critical_path)"""
    assert lake.rows(query) == [(0, lake.value("SELECT duration_ns FROM runs"))]

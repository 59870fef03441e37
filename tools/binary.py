"""Runs the burstlake binary that a tool scores."""

import argparse
import csv
import io
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from errors import ToolError

RELEASE_BUILD = Path(__file__).resolve().parents[1] / "target" / "release" / "burstlake"

# By column name. NULL is the empty string.
Row = dict[str, str]


def add_binary_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bin",
        type=executable,
        default=os.environ.get("BURSTLAKE", str(RELEASE_BUILD)),
        help="the binary to score; default: $BURSTLAKE, or else the release build",
    )


def executable(name: str) -> str:
    if not shutil.which(name):
        raise argparse.ArgumentTypeError(f"cannot run {name}. Build it with `cargo build --release`, or name another.")
    return name


@dataclass(frozen=True)
class Lake:
    binary: str
    path: Path

    def attempt(self, command: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        words = [self.binary, command, *arguments, "--lake", self.path]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    def run(self, command: str, *arguments: str | Path) -> str:
        """The standard output of a command that must succeed."""
        done = self.attempt(command, *arguments)
        if done.returncode:
            raise ToolError(f"burstlake {command} failed: {done.stderr.strip()}")
        return done.stdout

    def rows(self, query: str) -> list[Row]:
        table = self.run("sql", "--format", "csv", query)
        return list(csv.DictReader(io.StringIO(table)))

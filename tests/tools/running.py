"""Runs the project's tools as a user does, and the binary that BURSTLAKE names."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("BURSTLAKE", str(ROOT / "target" / "debug" / "burstlake"))


def attempt(tool: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, ROOT / "tools" / f"{tool}.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run(tool: str, *arguments: str | Path) -> None:
    done = attempt(tool, *arguments)
    assert done.returncode == 0, done.stdout + done.stderr


def refusal(tool: str, *arguments: str | Path) -> str:
    """The message of a tool that must stop."""
    done = attempt(tool, *arguments)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


def ingest(trace: Path, lake: Path) -> Path:
    done = subprocess.run([BINARY, "ingest", trace, "--lake", lake], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return lake


def rows(lake: Path, query: str) -> list[tuple[object, ...]]:
    table = subprocess.check_output([BINARY, "sql", "--format", "json", query, "--lake", lake])
    return [tuple(row.values()) for row in json.loads(table)]

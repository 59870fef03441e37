"""The tools that score a merge. Accuracy needs outside traces, so its targets are checked in tests/reference."""

from pathlib import Path

import pytest
from running import BINARY, refusal, run


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_confidence_is_honest_where_runs_do_not_match(seed: int) -> None:
    run("honesty", "--bin", BINARY, "--seed", str(seed))


def test_a_misspelt_scenario_is_refused() -> None:
    assert "Choose from same-work," in refusal("honesty", "--bin", BINARY, "same_work")


def test_a_missing_binary_is_named(tmp_path: Path) -> None:
    assert f"cannot run {tmp_path}/absent" in refusal("honesty", "--bin", tmp_path / "absent")


def test_accuracy_does_not_pass_without_traces(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.delenv("BURSTLAKE_SHARED", raising=False)
    assert "BURSTLAKE_SHARED is not set" in refusal("accuracy", "--bin", BINARY)
    monkeypatch.setenv("BURSTLAKE_SHARED", str(tmp_path))
    assert "has no folder traces/recorded" in refusal("accuracy", "--bin", BINARY)
    (tmp_path / "traces" / "recorded").mkdir(parents=True)
    assert "no program" in refusal("accuracy", "--bin", BINARY)

"""A model of real counters predicts programs that it has not seen."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "benches"), str(ROOT / "python")]


# A worker of pytest could not hand them to its parent, which has not imported the package.
@pytest.mark.filterwarnings("ignore")
def test_each_program_is_predicted_from_the_other_five(tmp_path):
    from learning import unseen_programs

    lakes = unseen_programs(str(tmp_path))
    programs = lakes.groupby("program")
    errors = programs[["boosting", "constant"]].first().mean()
    assert len(programs) == 6 and errors["boosting"] <= 0.65 * errors["constant"]
    assert lakes["total"].between(1 / 3, 3).all()
    is_held = (lakes["low"] <= 1) & (lakes["high"] >= 1)
    assert is_held.groupby(lakes["program"]).all().sum() >= 4

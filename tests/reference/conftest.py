import pytest
from harness import Lake


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")

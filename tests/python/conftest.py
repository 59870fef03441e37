"""These tests import the installed wheel, and never the sources in python/."""

from pathlib import Path

import burstlake
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The merged sample, in a folder from which the paths of the docs lead to its traces."""
    folder = tmp_path_factory.mktemp("checkout")
    (folder / "tests").symlink_to(ROOT / "tests")
    lake = burstlake.Lake(folder / "lake")
    lake.merge(*sorted(folder.glob("tests/data/run?.prv.gz")))
    return lake

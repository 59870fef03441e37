"""The Python of the docs runs, and gives what its page says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def run_python(page):
    names = {}
    exec(blocks(page, "python"), names)
    return names


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for folder in ["tests", "examples"]:
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_no_page_that_imports_the_package_is_left_out():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    assert {page.name for page in pages if "import burstlake\n" in page.read_text()} == {
        "campaigns.md",
        "python.md",
    }


def test_the_model_of_the_sample_scores_what_the_page_says(checkout):
    scores = run_python("docs/python.md")["scores"].set_index("features")
    stated = re.search(r"this model's R² is (\d\.\d+)", (ROOT / "docs/python.md").read_text())
    assert scores.r2["merged"] == pytest.approx(float(stated[1]), abs=0.02)


def test_duckdb_polars_and_pandas_read_a_campaign_as_burstlake_does(checkout):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    commands = re.findall(r"^\$ (.*)", blocks("docs/campaigns.md", "console").replace("\\\n", " "), re.MULTILINE)
    subprocess.run(["sh", "-ec", "\n".join(commands)], env={**os.environ, "PATH": path}, check=True)
    names = run_python("docs/campaigns.md")
    query = "SELECT program, count(*), count(sw_loads), count(sw_stores) FROM {} GROUP BY 1 ORDER BY 1"
    ours = names["campaign"].sql(query.format("merged JOIN lakes USING (lake)"))
    expected = [tuple(row.values()) for row in ours.to_pylist()]
    assert len(expected) == 2 and 0 in expected[0] + expected[1]
    for reader in ["duckdb", "polars", "pandas"]:
        rows = names[f"in_{reader}"]
        frame = rows if reader == "pandas" else rows.df() if reader == "duckdb" else rows.collect().to_pandas()
        counts = frame.groupby("program").agg({"seq": "size", "sw_loads": "count", "sw_stores": "count"})
        assert list(counts.itertuples()) == expected, reader

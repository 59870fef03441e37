"""`burstlake.Lake`."""

import datetime
import re
import shutil
import subprocess
import sys
from pathlib import Path

import burstlake
import pyarrow
import pytest

PROGRAM = Path(sys.executable).with_name("burstlake")


def test_the_wheel_needs_no_rust_and_is_typed():
    package = Path(burstlake.__file__).parent
    assert shutil.which("cargo") is None and package.is_relative_to(sys.prefix)
    assert (package / "py.typed").exists()


def test_every_command_on_a_lake_is_a_method():
    listed = subprocess.check_output([PROGRAM, "--help"], text=True).split("Commands:\n")[1].split("\n\n")[0]
    commands = set(re.findall(r"^  (\w+)", listed, re.MULTILINE)) - {"completions", "man", "help"}
    assert commands == {name for name in vars(burstlake.Lake) if not name.startswith("_")}


def test_a_query_keeps_its_types_its_nulls_and_its_text(sample):
    text = "-- \r\n'é$(true)" + "x" * 200_000
    quoted = text.replace("'", "''")
    table = sample.sql(f"SELECT 9007199254740993 AS n, NULL::DOUBLE AS x, '{quoted}' AS t, DATE '2026-01-02' AS d")
    assert table.to_pylist() == [{"n": 9007199254740993, "x": None, "t": text, "d": datetime.date(2026, 1, 2)}]
    assert sample.sql("SELECT rank FROM merged WHERE rank < 0").column_names == ["rank"]


def test_analyses_give_tables_and_keywords_become_flags(sample):
    for table in [sample.info(), sample.validate(), sample.waits(run="run2"), sample.patterns(), sample.efficiency()]:
        assert isinstance(table, pyarrow.Table) and table.num_rows > 0
    assert sample.hotspots(by="rank", from_="1ms").num_rows == 4
    assert sample.efficiency(iterations=range(1, 3)) == sample.efficiency(iterations="1..2")
    assert "PAPI_TOT_INS,PAPI_L1_DCM" in sample.plan("PAPI_L1_DCM", slots=2, anchor=["PAPI_TOT_INS"])


def test_what_is_written_is_read_back_under_any_name(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample.pack("-a b.pack", run="run1")
    lake = burstlake.Lake("--new", threads=1)
    lake.ingest("-a b.pack")
    query = "SELECT count(*), sum(sw_blocks) AS blocks FROM bursts"
    assert lake.sql(query) == sample.sql(query + " WHERE run = 'run1'")


def test_errors_are_exceptions_with_the_message(sample, tmp_path):
    with pytest.raises(burstlake.Error, match="sw_loads") as raised:
        sample.sql("SELECT sw_lods FROM merged")
    assert raised.value.status == 1 and raised.value.kind == "unknown_name"
    assert not str(raised.value).startswith("error")
    with pytest.raises(burstlake.UsageError, match="--stedy") as raised:
        sample.hotspots(stedy=True)
    assert "--help" not in str(raised.value) and "Usage" not in str(raised.value)
    with pytest.raises(burstlake.Error, match="missing.prv"):
        burstlake.Lake(tmp_path / "lake").ingest(tmp_path / "missing.prv")


def test_warnings_are_warnings_at_the_line_of_the_call(sample):
    with pytest.warns(burstlake.BurstlakeWarning, match="PAPI_NO_SUCH") as caught:
        sample.plan("PAPI_NO_SUCH", slots=4)
    assert caught[0].filename == __file__ and caught[0].message.kind == "plan"


def test_a_recorded_program_keeps_its_output_and_its_failure_is_raised(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(burstlake.Error, match="status 3"), pytest.warns(match="nothing was recorded"):
        burstlake.Lake().record("sh", "-c", r"echo out; printf 'error: 3e-4\nwarning: big' >&2; exit 3")
    assert capfd.readouterr() == ("out\n", "error: 3e-4\nwarning: big")

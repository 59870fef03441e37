"""Real Paraver traces ingest to their reference figures."""

import gzip
import json

import pytest
from harness import PARAVER, RECORDED, assert_whole_critical_path

BROKEN = {"compss-cholesky", "qsort-2004", "imagemagick-omp4"}
# These rotate their counter sets. The counters named here are in every set.
THROUGHOUT = {"folding-bt": {"PAPI_TOT_INS", "PAPI_TOT_CYC"}}


@pytest.mark.parametrize("name", sorted(path.parent.name for path in PARAVER.glob("*/expected.json")))
def test_public_traces_give_the_expected_figures(lake, name):
    done = lake.run("ingest", PARAVER / name)
    assert_whole_critical_path(lake)
    if name in BROKEN:
        assert "set aside" in done.stderr
        return
    expected = json.loads((PARAVER / name / "expected.json").read_text())["script"]
    assert "set aside" not in done.stderr
    assert dict(lake.rows("SELECT call, count(*) FROM mpi_events GROUP BY call")) == expected["mpi_calls"]
    assert lake.value("SELECT sum(useful_ns) FROM bursts") == expected["useful_time_ns"]
    assert lake.value("SELECT duration_ns FROM runs") == expected["runtime_ns"]
    columns = dict(lake.rows("SELECT name, column_name FROM counters"))
    wanted = THROUGHOUT.get(name) or {counter for counter, total in expected["useful_counter_sums"].items() if total}
    sums = {counter: lake.value(f"SELECT sum({columns[counter]}) FROM bursts") for counter in wanted}
    assert sums == {counter: expected["useful_counter_sums"][counter] for counter in wanted}


@pytest.mark.parametrize(
    "trace", sorted(RECORDED.glob("*/*.prv.gz")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_recorded_traces_keep_all_useful_time_and_messages(lake, trace):
    assert lake.run("ingest", trace).stderr == ""
    with gzip.open(trace, "rt") as lines:
        records = [line.rstrip().split(":") for line in lines if line[0] in "13"]
    useful = sum(int(f[6]) - int(f[5]) for f in records if f[0] == "1" and f[7] == "1")
    assert lake.value("SELECT sum(useful_ns) FROM bursts") == useful
    messages = sum(f[0] == "3" for f in records)
    linked = "SELECT count(*), count(send_post_seq), count(recv_done_seq) FROM messages"
    assert lake.rows(linked) == [(messages, messages, messages)]
    assert_whole_critical_path(lake)


def test_a_flush_changes_no_burst(lake):
    lake.run("ingest", f"plain={RECORDED}/lulesh/run1.prv.gz", RECORDED / "lulesh-flush")
    query = "SELECT rank, seq, sw_blocks FROM bursts WHERE run = '{}' AND next_call IS NOT NULL ORDER BY 1, 2"
    assert lake.rows(query.format("run1")) == lake.rows(query.format("plain"))

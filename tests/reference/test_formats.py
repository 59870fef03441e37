"""OTF2 against its reference figures and its official tools, and exports of real runs in both formats."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import OTF2, PARAVER, RECORDED, Lake, assert_whole_critical_path, split

# Debian's python3-otf2 belongs to the system's interpreter.
SYSTEM_PYTHON = os.environ.get("BURSTLAKE_OTF2_PYTHON", "/usr/bin/python3")
CHECK_METRICS = """
import sys, otf2
with otf2.reader.open(sys.argv[1]) as trace:
    last = {}
    for location, event in trace.events:
        if isinstance(event, otf2.events.Metric) and location.type == otf2.LocationType.CPU_THREAD:
            for member, value in zip(event.metric.members, event.values):
                if member.metric_mode == otf2.MetricMode.ACCUMULATED_START:
                    assert value >= last.get((location, member), 0), member.name
                    last[location, member] = value
"""
ARCHIVES = sorted(path.parent for path in OTF2.glob("**/*.otf2") if "defs-only" not in str(path))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: str(path.relative_to(OTF2)))
def test_archives_give_the_expected_figures(lake, archive):
    expected, done = json.loads((archive / "expected.json").read_text()), lake.run("ingest", archive)
    assert dict(lake.rows("SELECT call, count(*) FROM mpi_events GROUP BY call")) == expected["mpi_calls"]
    totals = "SELECT count({0}), coalesce(sum(bytes), 0) FROM messages WHERE {0} IS NOT NULL"
    messages = expected["messages"]
    assert lake.rows(totals.format("send_ns")) == [(messages["sent"], messages["sent_bytes"])]
    assert lake.rows(totals.format("recv_ns")) == [(messages["received"], messages["received_bytes"])]
    assert_whole_critical_path(lake)
    # A thread that makes no call is one burst.
    assert "no bursts to match" not in done.stderr
    for metric in (metric for metric in expected["metrics"] if metric.get("total_outside_mpi")):
        query = f"SELECT sum({metric['name']}) FROM bursts WHERE prev_call IS NOT NULL AND next_call IS NOT NULL"
        assert lake.value(query) == metric["total_outside_mpi"]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: str(path.relative_to(OTF2)))
def test_functions_have_the_counts_and_times_that_the_official_library_reads(lake, archive):
    script = Path(__file__).with_name("functions_by_otf2.py")
    expected = json.loads(subprocess.check_output([SYSTEM_PYTHON, script, *archive.glob("*.otf2")]))
    lake.run("ingest", archive)
    rows = lake.rows("SELECT name, count(*), coalesce(sum(exit_ns - enter_ns), 0) FROM regions GROUP BY name")
    assert {name: count for name, count, _ in rows} == {name: count for name, (count, _) in expected.items()}
    for name, count, inclusive_ns in rows:
        # Each time is rounded to a nanosecond.
        assert inclusive_ns == pytest.approx(expected[name][1], abs=count), name


def test_a_missing_event_file_is_named(lake):
    done = lake.attempt("ingest", OTF2 / "k-bigendian-defs-only")
    assert (done.returncode, "traces/0.evt: this event file is missing" in done.stderr) == (1, True)


def test_a_run_without_counters_gains_them(lake):
    lake.run("merge", OTF2 / "pipit-pingpong", OTF2 / "pipit-pingpong-papi")
    query = """SELECT origin, count(*), sum(papi_tot_cyc), sum(papi_l2_tcm), sum(papi_br_msp) FROM merged
               WHERE prev_call IS NOT NULL AND next_call IS NOT NULL GROUP BY origin"""
    assert lake.rows(query) == [("matched", 38, 2382335, 15860, 969)]


def test_eztrace_runs_match(lake):
    lake.run("merge", *sorted((OTF2 / "eztrace-lammps").glob("run*")))
    assert lake.rows("SELECT DISTINCT method FROM matches") == [("position",)]


def assert_round_trip(lake, file):
    lake.run("export", "-o", file)
    if file.suffix == ".otf2":
        subprocess.run(["otf2-print", "-Werror", "--silent", file], check=True, stdout=subprocess.DEVNULL)
        subprocess.run([SYSTEM_PYTHON, "-c", CHECK_METRICS, file], check=True)
    back = Lake(file.with_name(file.name + ".lake"))
    back.run("ingest", file)
    counters = [column for (column,) in lake.rows("SELECT DISTINCT column_name FROM counters ORDER BY 1")]
    columns = ", ".join(["rank, thread, seq, begin_ns, end_ns, useful_ns, prev_call, next_call", *counters])
    order = "ORDER BY rank, thread, seq"
    assert back.rows(f"SELECT {columns} FROM bursts {order}") == lake.rows(f"SELECT {columns} FROM merged {order}")
    base = "WHERE run = (SELECT run FROM runs WHERE is_base)"
    queries = [
        f"SELECT rank, thread, call, enter_ns, exit_ns FROM mpi_events {base} {order}",
        f"SELECT src_rank, dst_rank, tag, bytes, send_ns FROM messages {base} AND recv_ns > 0 ORDER BY 1, 2, 3, 4, 5",
    ]
    assert [back.rows(query) for query in queries] == [lake.rows(query) for query in queries]
    # Neither format lets a region outlast its parent, as EZTrace's last one does.
    nested = f"""WITH own AS (SELECT * FROM regions {base})
                 SELECT r.rank, r.thread, r.name, r.depth, r.enter_ns,
                        CASE WHEN parent.exit_ns < r.exit_ns THEN parent.exit_ns ELSE r.exit_ns END
                 FROM own AS r
                 LEFT JOIN own AS parent
                   ON parent.rank = r.rank AND parent.thread = r.thread AND parent.seq = r.parent_seq
                 ORDER BY r.rank, r.thread, r.seq"""
    assert back.rows(f"SELECT rank, thread, name, depth, enter_ns, exit_ns FROM regions {order}") == lake.rows(nested)


PROGRAMS = sorted(path.parent.name for path in RECORDED.glob("*/run1.prv.gz"))


@pytest.mark.parametrize("program", PROGRAMS)
def test_recorded_programs_survive_export(lake, tmp_path, program):
    sets = [["SW_BLOCKS", "SW_LOADS"], ["SW_BLOCKS", "SW_STORES", "SIM_L2_MISS"]]
    runs = zip(sorted((RECORDED / program).glob("*.gz")), sets, strict=False)
    lake.run("merge", *(split(run, tmp_path / run.stem, *counters) for run, counters in runs))
    assert_round_trip(lake, tmp_path / "out.prv")
    assert_round_trip(lake, tmp_path / "out.otf2")


@pytest.mark.parametrize("name", ["cgpop-24", "btmz-2x2", "sendrecv-dimemas", "qsort-2004"])
def test_odd_paraver_traces_survive_export(lake, tmp_path, name):
    lake.run("merge", PARAVER / name)
    assert_round_trip(lake, tmp_path / "out.prv")


@pytest.mark.parametrize(
    "archives",
    [
        ["pipit-pingpong", "pipit-pingpong-papi"],
        ["synthetic-multichunk"],
        ["motiv-partdiff/run2"],
        ["motiv-subcomm"],
        ["motiv-thread-multiple"],
        ["sst-nonblocking"],
        ["casita-jacobi-hybrid"],
        ["eztrace-lammps/run1"],
    ],
    ids=lambda archives: archives[0],
)
def test_archives_survive_export(lake, tmp_path, archives):
    lake.run("merge", *(OTF2 / archive for archive in archives))
    assert_round_trip(lake, tmp_path / "out.otf2")
    assert_round_trip(lake, tmp_path / "out.prv")


def test_the_samples_of_score_p_have_their_period_and_their_lines(lake, tmp_path):
    subprocess.run(["/usr/bin/python3", Path(__file__).with_name("sampled_archive.py"), tmp_path / "t"], check=True)
    assert "3 samples that are not of time" in lake.run("ingest", tmp_path / "t" / "traces.otf2").stderr
    query = """SELECT function, file, line, count(*), count(DISTINCT seq), sum(weight) FROM samples
               WHERE event = 'time' GROUP BY 1, 2, 3 ORDER BY 1"""
    assert lake.rows(query) == [("MPI_Barrier", None, None, 3, 0, 6_000_000), ("solve", "cg.c", 12, 12, 3, 24_000_000)]


def test_the_samples_of_extrae_are_all_read_and_stand_for_the_time_that_they_span(lake):
    trace = PARAVER / "folding-bt" / "folding-bt.prv.gz"
    lake.run("ingest", trace)
    assert lake.value("SELECT count(*) FROM samples") == gzip.decompress(trace.read_bytes()).count(b":30000000:")
    sampled_ns, span_ns = lake.rows("SELECT sum(weight), max(time_ns) - min(time_ns) FROM samples")[0]
    assert sampled_ns == pytest.approx(span_ns, rel=0.01)

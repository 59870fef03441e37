"""The analyses against planted, published and official figures."""

import json
import math
import re
import subprocess

import pandas as pd
import pytest
from harness import OTF2, PARAVER, RECORDED, Lake, split


def test_planted_waits_are_found_on_every_rank(lake):
    lake.run("ingest", RECORDED / "planted-waits")
    expected = json.loads((RECORDED / "planted-waits" / "expected.json").read_text())["wait_ns_per_rank"]
    found = {row[:2]: row[2] for row in lake.rows("SELECT kind, rank, sum(wait_ns) FROM wait_states GROUP BY 1, 2")}
    estimated = dict(lake.rows("SELECT kind, sum(wait_ns) FROM wait_profile GROUP BY 1"))
    for kind, per_rank in expected.items():
        assert [found.get((kind, rank), 0) for rank in range(4)] == pytest.approx(per_rank, rel=0.01, abs=1e5), kind
    for kind in ["late_sender", "wait_at_nxn"]:
        assert estimated[kind] == pytest.approx(sum(expected[kind]), rel=0.1)


def test_late_senders_agree_with_otf2_print(lake):
    [anchor] = (OTF2 / "casita-late-sender").glob("*.otf2")
    rate = json.loads(anchor.with_name("expected.json").read_text())["timer_resolution"]
    entered, sends, receives = {}, {}, {}
    for line in subprocess.run(["otf2-print", anchor], capture_output=True, text=True, check=True).stdout.splitlines():
        if found := re.match(r"(ENTER|MPI_SEND|MPI_RECV) +(\d+) +(\d+) +\w+: (\S+)", line):
            kind, location, time, peer = found.groups()
            if kind == "ENTER":
                entered[location] = int(time)
            elif kind == "MPI_SEND":
                sends[location, peer] = entered[location]
            else:
                receives[peer, location] = entered[location]
    waits = sorted((sends[pair] - receives[pair]) * 1e9 / rate for pair in sends if sends[pair] > receives[pair])
    lake.run("ingest", anchor)
    ours = [wait for (wait,) in lake.rows("SELECT wait_ns FROM wait_states WHERE kind = 'late_sender' ORDER BY 1")]
    assert waits and ours == pytest.approx(waits, abs=2)


def test_eztrace_clocks_are_corrected_and_its_missing_receives_counted(lake):
    lake.run("ingest", OTF2 / "eztrace-lammps" / "run1")
    assert "8136 messages are left out" in lake.run("waits").stderr
    query = """WITH calls AS (
        SELECT call, row_number() OVER (PARTITION BY rank, call ORDER BY seq) AS k,
               enter_ns + offset_ns AS enter_ns, exit_ns + offset_ns AS exit_ns
        FROM mpi_events JOIN clock_offsets USING (run, rank)
        WHERE call IN ('MPI_Barrier', 'MPI_Allreduce') AND communicator = 0)
      SELECT count(*), sum(broken::INT)
      FROM (SELECT min(exit_ns) < max(enter_ns) AS broken FROM calls GROUP BY call, k)"""
    assert lake.rows(query) == [(95, 0)]


def test_wrongly_paired_messages_are_counted_and_left_out(lake):
    lake.run("ingest", RECORDED / "quicksilver" / "run1.prv.gz")
    # The 1,738 messages with tag 2300 follow an MPI_Cancel, and 1,469 of them arrive before they are sent.
    assert "1738 messages are left out" in lake.run("waits").stderr
    query = """SELECT DISTINCT tag FROM wait_states JOIN messages ON (rank = dst_rank AND seq = recv_done_seq)
               OR (rank = src_rank AND seq = send_done_seq)"""
    assert lake.rows(query) == [(13,)]


def test_pop_factors_equal_the_published_ones(lake):
    patterns = ["epoch-4", "poisson-v1-*", "prime-v1-*", "btmz-2x2"]
    folders = [folder for pattern in patterns for folder in PARAVER.glob(pattern)]
    lake.run("ingest", *folders)
    found = {row["run"]: row for row in json.loads(lake.run("efficiency", "--format", "json").stdout)}
    for folder in folders:
        expected = json.loads((folder / "expected.json").read_text())["pop"]
        assert {name: found[folder.name][name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_variants_give_the_known_saturations_and_verdicts(lake):
    lake.run("ingest", *(RECORDED / "variants").glob("*.gz"))
    flags = ["--without-arithmetic", "memory-only", "--without-memory", "arithmetic-only"]
    printed = lake.run("diff", "reference", *flags).stdout
    assert re.search(r"var.c:16.*\| 1.04 +\| 0.1 +\| memory-bound", printed)
    assert re.search(r"var.c:26.*\| 0.16 +\| 0.95 +\| compute-bound", printed)


def test_the_steady_state_of_three_equal_runs_is_equally_efficient(lake):
    lake.run("ingest", *PARAVER.glob("poisson-v1-*"))
    assert "--steady" in lake.run("efficiency").stderr
    found = [
        row["parallel_efficiency"] for row in json.loads(lake.run("efficiency", "--steady", "--format", "json").stdout)
    ]
    assert len(found) == 3 and max(found) - min(found) <= 0.03
    assert found == pytest.approx([0.39] * 3, abs=0.02)


def test_serialisation_and_transfer_are_those_of_dimemas(lake):
    lake.run("ingest", PARAVER / "epoch-4")
    [found] = lake.rows("SELECT serialisation_efficiency, transfer_efficiency FROM efficiency")
    assert found == pytest.approx((0.9920, 0.9944), abs=0.005)


def test_only_runs_of_one_program_have_scaling(lake):
    lake.run("ingest", f"a={RECORDED}/lulesh/run1.prv.gz", f"b={RECORDED}/lulesh/run2.prv.gz")
    assert "different program" not in lake.run("efficiency").stderr
    lake.run("ingest", f"c={RECORDED}/miniamr/run1.prv.gz", *PARAVER.glob("prime-v1-*"), PARAVER / "poisson-v1-a")
    found = lake.rows("SELECT run, scaled_against FROM efficiency WHERE speedup IS NOT NULL ORDER BY run")
    assert found == [("a", "a"), ("b", "a"), ("prime-v1-a", "prime-v1-a"), ("prime-v1-b", "prime-v1-a")]


@pytest.mark.parametrize(
    "trace",
    [RECORDED / "kripke" / "run1.prv.gz", RECORDED / "hpl" / "run1.prv.gz", OTF2 / "casita-jacobi-hybrid"],
    ids=str,
)
def test_no_thread_is_useful_and_waiting_for_longer_than_the_run(lake, trace):
    lake.run("ingest", trace)
    query = """SELECT max(total_ns) FROM (
                 SELECT sum(ns) AS total_ns
                 FROM (SELECT rank, thread, useful_ns AS ns FROM bursts
                       UNION ALL SELECT rank, thread, wait_ns FROM wait_states)
                 GROUP BY rank, thread)"""
    assert lake.value(query) <= lake.value("SELECT duration_ns FROM runs")


def test_the_cycles_cover_a_ninth_of_poisson_s_hot_spot(lake):
    lake.run("ingest", PARAVER / "poisson-v1-a")
    costliest = json.loads(lake.run("hotspots", "--steady", "--format", "json").stdout)[0]
    assert costliest["on_cpu_share"] == pytest.approx(0.11, abs=0.02)
    assert "CPU time account for only" in lake.run("hotspots", "--steady").stdout


def test_the_critical_path_runs_through_each_planted_delay(lake):
    lake.run("ingest", RECORDED / "planted-waits")
    query = """SELECT b.rank, next_call, count(*) FROM bursts AS b JOIN critical_path AS p USING (rank, seq)
               WHERE duration_ns > 5e6 AND p.end_ns - p.begin_ns = duration_ns GROUP BY 1, 2"""
    found = {(rank, call): delays for rank, call, delays in lake.rows(query)}
    planted = [(0, "MPI_Send"), (3, "MPI_Allreduce"), (0, "MPI_Bcast"), (1, "MPI_Barrier")]
    assert [found.pop(delay) for delay in planted] == [10] * 4
    assert sum(found.pop((rank, "MPI_Reduce"), 0) for rank in [1, 2, 3]) == 10
    # Rank 0 sleeps beside the late receiver, and reaches the next barrier some 40 µs after it.
    assert found == {(0, "MPI_Barrier"): 10}


@pytest.mark.parametrize(
    ("trace", "iterations"),
    [
        (PARAVER / "epoch-4", 10),
        (RECORDED / "kripke" / "run1.prv.gz", 10),
        (RECORDED / "tiny-kripke" / "run1.prv.gz", 6),
        (RECORDED / "miniamr" / "run1.prv.gz", 5),
        (RECORDED / "quicksilver" / "run1.prv.gz", 8),
        (RECORDED / "lulesh" / "run1.prv.gz", 60),
    ],
    ids=str,
)
def test_every_rank_has_one_main_loop_with_the_same_iterations(lake, trace, iterations):
    lake.run("ingest", trace)
    expected = [(rank, iterations) for rank in range(lake.value("SELECT ranks FROM runs"))]
    assert lake.rows("SELECT rank, iterations FROM patterns WHERE is_main ORDER BY rank") == expected
    assert (
        lake.rows("SELECT rank, count(DISTINCT iteration) FROM iterations WHERE is_main GROUP BY 1 ORDER BY 1")
        == expected
    )


def test_master_and_workers_share_the_row_of_a_parallel_region(lake):
    lake.run("ingest", OTF2 / "casita-jacobi-hybrid")
    costliest = json.loads(lake.run("hotspots", "--format", "json").stdout)[0]
    assert costliest["prev_call"] == "OMP_Fork" and costliest["bursts"] == 1000 * 2 * 4


POISSON_SETS = [["PAPI_L1_DCM", "PAPI_TOT_CYC"], ["PAPI_L3_TCM", "PAPI_BR_MSP"], ["PAPI_BR_INS", "RESOURCE_STALLS"]]
KRIPKE_SETS = [["SW_DIVS", "CPU_TIME_NS"], ["SW_LOADS", "SIM_L1_MISS"], ["SW_STORES", "SIM_L2_MISS"]]


@pytest.mark.parametrize(
    ("traces", "anchor", "sets", "ending"),
    [
        (sorted(PARAVER.glob("poisson-v1-*/*.prv.gz")), "PAPI_TOT_INS", POISSON_SETS, "pki"),
        (sorted(RECORDED.glob("kripke/run[123].prv.gz")), "SW_BLOCKS", KRIPKE_SETS, "per_1000"),
    ],
    ids=["poisson", "kripke"],
)
def test_hotspots_agree_with_pandas(lake, tmp_path, traces, anchor, sets, ending):
    lake.run("merge", *(split(trace, tmp_path / f"{k}.prv", anchor, *sets[k]) for k, trace in enumerate(traces)))
    merged = pd.read_parquet(lake.path / "merged")
    ranks = merged["rank"].unique()
    ends, per = ["prev_call", "prev_site", "next_call", "next_site"], anchor.lower()
    merged[ends] = merged[ends].astype(object).fillna("")
    for by, keys in [("site", ends), ("rank", ["rank"])]:
        rows = json.loads(lake.run("hotspots", "--by", by, "--format", "json").stdout)
        found = {tuple("" if row[key] is None else row[key] for key in keys): row for row in rows}
        groups = dict(list(merged.groupby(keys)))
        assert sum(row["bursts"] for row in rows) == len(merged) and found.keys() <= groups.keys()
        # Ways that the ranks take unequally often may share a row, or a balance.
        counts = {key: set(group.groupby("rank").size().reindex(ranks, fill_value=0)) for key, group in groups.items()}
        even = {key: group for key, group in groups.items() if by == "rank" or len(counts[key]) == 1}
        assert len(even) >= 4
        for key, group in even.items():
            by_rank = group.groupby("rank").useful_ns.sum()
            expected = {
                "bursts": len(group),
                "time_share": group.useful_ns.sum() / merged.useful_ns.sum(),
                "balance": by_rank.sum() / (merged["rank"].nunique() if by == "site" else 1) / by_rank.max(),
                "estimated_share": group.useful_ns[group.origin == "estimated"].sum() / group.useful_ns.sum(),
            }
            rates = {f"{name.lower()}_{ending}": (name.lower(), per, 1000) for names in sets for name in names}
            for name, (above, below, factor) in (
                rates | ({"ipc": (per, "papi_tot_cyc", 1)} if ending == "pki" else {})
            ).items():
                both = group[[above, below]].dropna().sum()
                expected[name] = factor * both[above] / both[below] if both[below] else math.nan
            ours = {name: math.nan if found[key][name] is None else found[key][name] for name in expected}
            assert ours == pytest.approx(expected, rel=1e-9, nan_ok=True), key


XZ_BYTES = {
    RECORDED / "lulesh" / "run1.prv.gz": 905_400,
    RECORDED / "kripke" / "run1.prv.gz": 729_776,
    PARAVER / "epoch-4": 395_944,
    PARAVER / "poisson-v1-a": 1_896_044,
}


@pytest.mark.parametrize(
    "trace", [*XZ_BYTES, OTF2 / "sst-nonblocking", RECORDED / "lulesh-omp" / "run1.prv.gz"], ids=str
)
def test_packs_are_lossless_and_small(lake, tmp_path, trace):
    lake.run("ingest", f"x={trace}")
    lake.run("pack", "-o", tmp_path / "x.pack")
    lake.run("pack", "-o", tmp_path / "near.pack", "--tolerance", "5%")
    back = Lake(tmp_path / "back")
    back.run("ingest", tmp_path / "x.pack")
    for table in ["counters", "bursts", "mpi_events", "messages", "communicators"]:
        ours, theirs = (each.run("sql", "--format", "csv", f"SELECT * FROM {table}").stdout for each in (back, lake))
        assert sorted(ours.splitlines()) == sorted(theirs.splitlines()), table
    exact, near = ((tmp_path / name).stat().st_size for name in ["x.pack", "near.pack"])
    print(trace, exact, near)
    if trace in XZ_BYTES:
        assert exact <= XZ_BYTES[trace] / 3
    if trace.parent.name == "lulesh":
        assert near <= exact / 2

"""Merges of real runs, beyond what the accuracy tool scores."""

import shutil
import subprocess
import sys
from collections import Counter

import duckdb
import pandas
import pytest
from harness import BINARY, PARAVER, RECORDED, ROOT, Lake, split

SETS = {
    "a": ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L1_DCM", "PAPI_L2_DCM"],
    "b": ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L3_TCM", "PAPI_BR_MSP"],
    "c": ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS", "RESOURCE_STALLS"],
}
BETWEEN_CALLS = "prev_call IS NOT NULL AND next_call IS NOT NULL"


def error_by_position(lake, truth, counter):
    query = f"SELECT {counter} FROM {{}} WHERE {BETWEEN_CALLS} ORDER BY rank, thread, seq"
    pairs = list(zip(lake.rows(query.format("merged")), truth.rows(query.format("bursts")), strict=True))
    return sum(abs((got or 0) - true) for (got,), (true,) in pairs) / sum(true for _, (true,) in pairs)


@pytest.fixture
def truth(tmp_path):
    return Lake(tmp_path / "truth")


def test_every_accuracy_target_is_met():
    subprocess.run([sys.executable, ROOT / "tools" / "accuracy.py", "--bin", BINARY], check=True)


def test_real_cache_and_stall_counters_are_called_noisy(lake):
    lake.run("merge", *(f"{k}={PARAVER / f'poisson-v1-{k}'}" for k in SETS))
    [(verdict, repeating, noisy)] = lake.rows("SELECT verdict, repeating_counters, noisy_counters FROM verdict")
    assert (verdict, repeating) == ("measured", "papi_tot_ins, papi_br_ins")
    assert {"papi_l1_dcm", "papi_l2_dcm", "papi_l3_tcm", "resource_stalls"} <= set(noisy.split(", "))
    readings = pandas.DataFrame(
        lake.rows("SELECT rank, seq, value FROM readings WHERE counter = 'papi_l3_tcm' AND confidence >= 0.9")
    )
    assert lake.value("SELECT sum(papi_l3_tcm) FROM consensus") == readings.groupby([0, 1])[2].median().sum()


def test_real_papi_runs_match_fully_and_other_tools_read_the_result(lake, tmp_path):
    traces = [split(next((PARAVER / f"poisson-v1-{k}").glob("*.gz")), tmp_path / f"{k}.prv", *SETS[k]) for k in SETS]
    assert lake.run("merge", *traces).stderr == ""
    assert lake.rows(f"SELECT origin, count(*) FROM merged WHERE {BETWEEN_CALLS} GROUP BY 1") == [("matched", 40656)]
    [(verdict, unchecked)] = lake.rows("SELECT verdict, unchecked_counters FROM verdict")
    assert verdict == "trusted"
    assert {"papi_l1_dcm", "papi_l2_dcm", "papi_l3_tcm", "resource_stalls"} <= set(unchecked.split(", "))
    total = lake.value("SELECT sum(papi_br_ins) FROM merged")
    assert pandas.read_parquet(lake.path / "merged").papi_br_ins.sum() == total
    assert duckdb.sql(f"SELECT sum(papi_br_ins) FROM '{lake.path}/merged/**/*.parquet'").fetchall() == [(total,)]
    for table in ["runs", "counters", "mpi_events", "messages", "matches", "merged"]:
        frame = pandas.read_parquet(lake.path / table)
        lake.run("sql", f"SELECT * FROM {table}", "-o", tmp_path / f"{table}.parquet")
        again = pandas.read_parquet(tmp_path / f"{table}.parquet")
        assert Counter(pandas.util.hash_pandas_object(frame, index=False)) == Counter(
            pandas.util.hash_pandas_object(again, index=False)
        )


def test_a_rotating_run_is_filled_to_within_one_percent(lake, truth):
    lake.run("merge", RECORDED / "lulesh-rotate-globalops")
    truth.run("ingest", RECORDED / "lulesh" / "run1.prv.gz")
    errors = {counter: error_by_position(lake, truth, counter) for counter in ["sw_loads", "sw_stores", "sw_cmps"]}
    print(errors)
    assert max(errors.values()) < 0.01


def test_no_estimate_of_a_real_trace_is_faster_than_a_processor(lake):
    lake.run("merge", PARAVER / "folding-bt")
    assert lake.value("SELECT max(papi_tot_ins::DOUBLE / duration_ns) FROM merged") < 100


@pytest.mark.parametrize("base", ["gmx_mpi-1", "gmx_mpi-2"])
def test_an_exact_replay_on_a_busy_machine_is_right_with_either_base(lake, base):
    shutil.copytree(RECORDED / "gromacs-replay.lake", lake.path, copy_function=shutil.copyfile)
    subprocess.run(["chmod", "-R", "u+w", lake.path], check=True)
    lake.run("merge", "--base", base)
    assert lake.rows("SELECT verdict <> 'unreliable', right_share > 0.95 FROM verdict") == [(True, True)]


def test_ranks_with_different_sets_borrow_from_each_other(lake):
    lake.run("merge", PARAVER / "cgpop-24")
    assert lake.rows(f"SELECT DISTINCT origin FROM merged WHERE {BETWEEN_CALLS}") == [("estimated",)]


@pytest.mark.parametrize("program", ["lulesh-omp", "lulesh-burstmode"])
def test_openmp_and_burst_mode_runs_merge(lake, truth, tmp_path, program):
    first = split(RECORDED / program / "run1.prv.gz", tmp_path / "x.prv", "SW_BLOCKS")
    second = split(RECORDED / program / "run2.prv.gz", tmp_path / "y.prv", "SW_BLOCKS", "SW_LOADS")
    assert lake.run("merge", first, second).stderr == ""
    truth.run("ingest", RECORDED / program / "run1.prv.gz")
    query = "SELECT sw_loads FROM {} ORDER BY rank, thread, seq"
    pairs = list(zip(lake.rows(query.format("merged")), truth.rows(query.format("bursts")), strict=True))
    error = sum(abs((got or 0) - (true or 0)) for (got,), (true,) in pairs) / sum(true or 0 for _, (true,) in pairs)
    print(program, error)
    assert error < 0.01


def without_iteration(source, target, epoch):
    """Copies a trace less what each rank does between two of its Allreduces."""
    records = [line.split(":") for line in source.read_text().splitlines()]
    exits, inside = {}, set()
    for f in (f for f in records if f[0] == "2"):
        pairs = set(zip(f[6::2], f[7::2], strict=True))
        if ("50000002", "10") in pairs:
            inside.add(f[3])
        elif ("50000002", "0") in pairs and f[3] in inside:
            inside.remove(f[3])
            exits.setdefault(f[3], []).append(int(f[5]))

    def is_dropped(f):
        if f[0] not in "123":
            return False
        begin, end = exits[f[3]][epoch : epoch + 2]
        return begin < int(f[5]) <= end if f[0] == "2" else begin <= int(f[5]) < end

    target.write_text("".join(":".join(f) + "\n" for f in records if not is_dropped(f)))
    target.with_suffix(".pcf").write_text(source.with_suffix(".pcf").read_text())
    return target


@pytest.mark.parametrize("shared", [["SW_BLOCKS"], []], ids=["anchor", "disjoint"])
@pytest.mark.parametrize("shortened", ["base", "other"])
def test_one_iteration_more_or_less_leaves_the_other_bursts_right(lake, truth, tmp_path, shared, shortened):
    whole = RECORDED / "lulesh"
    runs = {
        "base": split(whole / "run1.prv.gz", tmp_path / "base.prv", "SW_DIVS", *shared),
        "other": split(whole / "run2.prv.gz", tmp_path / "other.prv", "SW_LOADS", *shared),
    }
    runs[shortened] = without_iteration(runs[shortened], tmp_path / "short.prv", 20)
    lake.run("merge", runs["base"], runs["other"])
    truth.run("ingest", whole / "run1.prv.gz")
    true = {(rank, end): loads for rank, end, loads in truth.rows("SELECT rank, end_ns, sw_loads FROM bursts")}
    rows = lake.rows(f"SELECT rank, end_ns, sw_loads FROM merged WHERE {BETWEEN_CALLS} AND epoch <> 21")
    right = [abs(got - true[rank, end]) <= max(0.02 * true[rank, end], 2) for rank, end, got in rows]
    print(shared, shortened, sum(right) / len(right))
    assert sum(right) >= 0.99 * len(right)


@pytest.mark.parametrize("with_sites", [True, False])
def test_different_programs_are_refused(lake, tmp_path, with_sites):
    traces = [
        split(RECORDED / name / "run1.prv.gz", tmp_path / f"{name}.prv", "SW_DIVS") for name in ["lulesh", "miniamr"]
    ]
    if not with_sites:
        (tmp_path / "miniamr.pcf").unlink()
    done = lake.attempt("merge", *traces)
    assert (done.returncode, "different programs" in done.stderr, lake.path.exists()) == (1, True, False)


def test_another_input_draws_a_warning(lake):
    traces = [RECORDED / name / "run1.prv.gz" for name in ["kripke", "tiny-kripke"]]
    assert "input" in lake.run("merge", *traces).stderr

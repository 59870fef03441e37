"""`record` on an emulated Arm machine, whose seven counters count instructions exactly.

BURSTLAKE_TEST_PMU names the folder that `setup` has filled. The machine has no network, and a boot takes some seconds.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

BINARY = os.environ.get("BURSTLAKE", str(Path(__file__).resolve().parents[2] / "target" / "debug" / "burstlake"))
# With the anchors, these fill one set and a part of another.
TWO_SETS = "PAPI_BR_INS,PAPI_BR_MSP,PAPI_LD_INS,PAPI_SR_INS,PAPI_FP_INS,PAPI_VEC_INS"
# What remains of a wrapper's own entry and exit.
MAX_EXCESS = 50


class Machine:
    def __init__(self, work, folder):
        self.work, self.folder = work, folder

    def record(self, counters, mode, ranks=2, before=(), status=0, flags=()):
        command = [*before, "mpirun.mpich", "-n", str(ranks), self.work / "bin" / "known", mode]
        return self.record_command(counters, command, status, flags)

    def record_command(self, counters, command, status=0, flags=()):
        tools = self.work / "bin"
        environment = os.environ | {"XDG_CACHE_HOME": str(self.work / "cache"), "MPICC": str(tools / "mpicc")}
        words = [BINARY, "record", "--replace", *flags, "--counters", counters, "--", tools / "guest", *command]
        done = subprocess.run(
            words,
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status, done.stderr
        return done.stderr

    def column(self, query):
        table = subprocess.check_output([BINARY, "sql", "--format", "json", query], cwd=self.folder)
        return [next(iter(row.values()), None) for row in json.loads(table)]


@pytest.fixture
def machine():
    work = Path(os.environ["BURSTLAKE_TEST_PMU"]).resolve()
    with tempfile.TemporaryDirectory(dir=work) as folder:
        yield Machine(work, folder)


def test_a_burst_has_its_own_instructions_whatever_the_size_of_the_set(machine):
    machine.record(f"{TWO_SETS},perf:instructions", "ladder")
    # The program's own count is 2 * turns + 14.
    excess = """SELECT DISTINCT papi_tot_ins - 2 * turns - 14
                FROM (SELECT *, power(10, (seq - 1) % 7)::BIGINT AS turns FROM bursts)
                WHERE next_call = 'MPI_Barrier' AND turns > 1"""
    (only,) = machine.column(excess)
    assert 0 <= only <= MAX_EXCESS
    assert machine.column("SELECT DISTINCT papi_tot_ins - perf_instructions FROM merged WHERE seq = 5") == [0]


def test_all_counters_of_a_program_that_polls_are_trusted(machine):
    assert "Verdict: trusted" in machine.record("all", "polls")
    # The program's own count is 13 for a failed poll.
    (per_poll,) = machine.column("SELECT max(papi_tot_ins / failed_polls) - 13 FROM bursts WHERE failed_polls >= 100")
    assert 0 <= per_poll <= MAX_EXCESS


def test_a_master_with_workers_is_trusted(machine):
    assert "Verdict: trusted" in machine.record(f"{TWO_SETS},calls:spin", "farm", ranks=3)
    assert machine.column("SELECT sum(calls_spin) FROM merged") == [40]


@pytest.mark.parametrize("runtime", ["gnu", "llvm"])
def test_each_thread_has_the_same_instructions_in_a_run_and_its_replay(machine, runtime):
    said = machine.record_command(TWO_SETS, [machine.work / "bin" / f"teams-{runtime}"])
    assert "Verdict: trusted" in said
    spreads = """SELECT DISTINCT max(papi_tot_ins) - min(papi_tot_ins) FROM bursts
                 GROUP BY thread, seq HAVING count(papi_tot_ins) = 2"""
    assert machine.column(spreads) == [0]
    assert machine.column("SELECT count(*) - count(papi_tot_ins) FROM bursts") == [0]
    # The threads spin while they wait, and that is in no burst.
    items = [*range(30), *range(30)] * 3 + [0, 1, 2]
    own = sum(2000 * (1 + i * 7 % 11) for i in items)
    (counted,) = machine.column("SELECT sum(papi_tot_ins) FROM merged WHERE prev_call || next_call IS NOT NULL")
    assert own <= counted <= 1.05 * own


def test_a_conflict_costs_only_the_bursts_that_it_touches(machine):
    machine.record("PAPI_BR_INS", "conflict", ranks=1)
    assert machine.column("SELECT seq FROM bursts WHERE papi_tot_ins IS NULL AND next_call = 'MPI_Barrier'") == [
        4,
        5,
        6,
    ]


@pytest.mark.parametrize("counters", ["PAPI_BR_INS", "all"])
def test_counters_that_are_taken_are_named_as_the_cause(machine, counters):
    said = machine.record(counters, "ladder", before=[machine.work / "bin" / "hold", "pinned", "6"], status=1)
    assert "other users hold the processor's counters" in said
    assert "virtual" not in said
    assert os.listdir(machine.folder) == []


@pytest.mark.parametrize(
    ("counter", "column"), [("PAPI_TOT_INS", "papi_tot_ins"), ("perf:instructions", "perf_instructions")]
)
def test_two_functions_get_their_own_instructions_and_sampling_changes_no_count(machine, counter, column):
    for name, flags in [("sampled", []), ("plain", ["--no-sampling"])]:
        machine.record(counter, "functions", ranks=1, flags=["--run", name, "--anchor", "none", *flags])
    words = [BINARY, "hotspots", "--by", "function", "--run", "sampled-1", "--format", "json"]
    rows = json.loads(subprocess.check_output(words, cwd=machine.folder))
    found = {row["function"]: row[f"{column}_total"] for row in rows[:2]}
    assert found == pytest.approx({"heavy": 2400e6, "light": 800e6}, rel=0.05)
    changes = f"""SELECT max({column})::DOUBLE / min({column}) - 1 FROM bursts WHERE next_call = 'MPI_Barrier'
                  GROUP BY seq HAVING count({column}) = 2"""
    assert len(machine.column(changes)) == 20
    assert max(machine.column(changes)) <= 0.001


@pytest.mark.parametrize("rate", [1000, 2000])
def test_a_kernel_that_allows_few_overflows_costs_no_count(machine, monkeypatch, rate):
    monkeypatch.setenv("GUEST_ARGS", f"quiet sysctl.kernel.perf_event_max_sample_rate={rate}")
    said = machine.record("PAPI_TOT_INS", "functions", ranks=1)
    assert ("kernel.perf_event_max_sample_rate of 2000" in said) == (rate < 2000)
    counts = machine.column("SELECT papi_tot_ins FROM bursts WHERE next_call = 'MPI_Barrier'")
    assert counts == pytest.approx([160e6] * 20, rel=0.001)

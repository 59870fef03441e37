"""The tools that write a changed copy of a trace, on the sample."""

import gzip
import shutil
from pathlib import Path

import pytest
from running import ROOT, ingest, refusal, rows, run

SAMPLE = ROOT / "tests" / "data" / "run1.prv.gz"
EACH_TOOL = pytest.mark.parametrize(("tool", "argument"), [("tile", "2"), ("split_counters", "SW_BLOCKS")])


@pytest.fixture(scope="module")
def original(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return ingest(SAMPLE, tmp_path_factory.mktemp("original") / "lake")


@pytest.fixture
def unzipped(tmp_path: Path) -> Path:
    """A copy of the sample that a test may damage. It has no .row file."""
    trace = tmp_path / "run1.prv"
    trace.write_bytes(gzip.decompress(SAMPLE.read_bytes()))
    shutil.copy(SAMPLE.with_name("run1.pcf"), tmp_path)
    return trace


def test_a_split_trace_has_the_same_bursts_and_only_the_named_counters(original: Path, tmp_path: Path) -> None:
    run("split_counters", SAMPLE, tmp_path / "cut.prv", "SW_BLOCKS", "SW_DIVS")
    lake = ingest(tmp_path / "cut.prv", tmp_path / "lake")
    assert rows(lake, "SELECT name FROM counters ORDER BY name") == [("SW_BLOCKS",), ("SW_DIVS",)]
    bursts = "SELECT rank, begin_ns, end_ns, next_site, sw_blocks, sw_divs FROM bursts ORDER BY rank, seq"
    assert rows(lake, bursts) == rows(original, bursts)


def test_tiling_repeats_all_but_the_start_and_end_of_mpi(original: Path, tmp_path: Path) -> None:
    copies = 3
    run("tile", SAMPLE, tmp_path / "long.prv", str(copies))
    lake = ingest(tmp_path / "long.prv", tmp_path / "lake")
    totals = """
        SELECT (SELECT duration_ns FROM runs) * {times} AS duration_ns,
            (SELECT count(recv_done_seq) FROM messages) * {times} AS messages,
            count(*) FILTER (WHERE call NOT IN ('MPI_Init', 'MPI_Finalize')) * {times} AS repeated_calls,
            count(*) FILTER (WHERE call IN ('MPI_Init', 'MPI_Finalize')) AS single_calls
        FROM mpi_events"""
    assert rows(lake, totals.format(times=1)) == rows(original, totals.format(times=copies))


def test_one_copy_is_the_trace_itself(unzipped: Path, tmp_path: Path) -> None:
    run("tile", unzipped, tmp_path / "same.prv", "1")
    assert (tmp_path / "same.prv").read_bytes() == unzipped.read_bytes()


def test_a_counter_that_the_trace_lacks_is_refused(tmp_path: Path) -> None:
    message = refusal("split_counters", SAMPLE, tmp_path / "cut.prv", "SW_LOADS")
    assert "no counter SW_LOADS. It has SW_BLOCKS, SW_DIVS, CPU_TIME_NS." in message


def test_no_copies_are_refused(tmp_path: Path) -> None:
    assert "1 or more" in refusal("tile", SAMPLE, tmp_path / "long.prv", "0")


def test_a_trace_that_ends_before_mpi_does_is_not_tiled(unzipped: Path, tmp_path: Path) -> None:
    lines = unzipped.read_text().splitlines(keepends=True)
    unzipped.write_text("".join(lines[: len(lines) // 2]))
    assert "lacks MPI_Init or MPI_Finalize" in refusal("tile", unzipped, tmp_path / "long.prv", "2")


@EACH_TOOL
def test_the_source_is_never_overwritten(unzipped: Path, tool: str, argument: str) -> None:
    assert "would overwrite" in refusal(tool, unzipped, unzipped, argument)


@EACH_TOOL
def test_a_damaged_record_leaves_no_output(unzipped: Path, tmp_path: Path, tool: str, argument: str) -> None:
    unzipped.write_text(unzipped.read_text() + "2:1:1\n")
    assert "is damaged" in refusal(tool, unzipped, tmp_path / "out.prv", argument)
    assert not list(tmp_path.glob("out.*"))

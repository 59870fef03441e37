"""A slow, plain reader of Paraver traces. It shares no code with burstlake's, so it can be the yardstick for it.

It covers Extrae's traces of MPI programs, not the whole format.
"""

import gzip
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from errors import ToolError

# The kinds of record. A record is one line of fields, with colons between them.
STATE, EVENT, MESSAGE = "1", "2", "3"
# The places of the fields that all kinds have. Tasks count from 1.
KIND, TASK, TIME = 0, 3, 5
# From here on, an event record holds pairs of a type and a value.
FIRST_PAIR = 6
SHAPES = {
    STATE: re.compile(r"1(?::-?\d+){7}\n?"),
    EVENT: re.compile(r"2(?::-?\d+){5}(?::\d+:-?\d+)*\n?"),
    MESSAGE: re.compile(r"3(?::-?\d+){14}\n?"),
}

# Extrae's event types. The value of an MPI event names the call that is entered, or is LEAVE.
POINT_TO_POINT, COLLECTIVE, OTHER_MPI = 50000001, 50000002, 50000003
MPI_TYPES = range(50000001, 50000006)
COUNTER_TYPES = range(42000000, 45000000)
LEAVE = 0

ENDING = re.compile(r"\.prv(\.gz)?$")
COUNTER_LABEL = re.compile(r"^7\s+(\d+)\s+(\S+)", re.MULTILINE)

Record = list[str]


def beside(trace: Path, ending: str) -> Path:
    """The trace's `.pcf` or `.row` file."""
    return trace.with_name(ENDING.sub(ending, trace.name))


def check_source(trace: Path) -> None:
    if not ENDING.search(trace.name):
        raise ToolError(f"{trace}: the name of a trace must end in .prv or .prv.gz")
    for file in (trace, beside(trace, ".pcf")):
        if not file.is_file():
            raise ToolError(f"{file}: no such file")


def check_copy(source: Path, target: Path) -> None:
    """Checks that `source` is there, and that writing `target` leaves it as it is."""
    check_source(source)
    if target.suffix != ".prv":
        raise ToolError(f"{target}: the name of the output must end in .prv")
    if not target.parent.is_dir():
        raise ToolError(f"{target.parent}: no such folder")
    if beside(source, ".pcf").resolve() == beside(target, ".pcf").resolve():
        raise ToolError(f"{target} would overwrite the files of {source}. Give it another name or folder.")


def read_lines(trace: Path) -> Iterator[str]:
    """The header, and then every other line. Each record among them is whole."""
    try:
        with gzip.open(trace, "rt") if trace.suffix == ".gz" else open(trace) as file:
            header = file.readline()
            if not header.startswith("#Paraver"):
                raise ToolError(f"{trace}: not a Paraver trace, because it does not begin with #Paraver")
            yield header
            for number, line in enumerate(file, 2):
                if is_record(line) and not SHAPES[line[KIND]].fullmatch(line):
                    raise ToolError(f"{trace}: the record on line {number} is damaged")
                yield line
    except (EOFError, UnicodeDecodeError, gzip.BadGzipFile, zlib.error) as error:
        raise ToolError(f"{trace}: cannot be read: {error}") from error


def is_record(line: str) -> bool:
    return line[KIND] in SHAPES


def fields(line: str) -> Record:
    return line.rstrip("\n").split(":")


def events(record: Record) -> list[tuple[int, int]]:
    """The type and the value of each event in an event record."""
    numbers = list(map(int, record[FIRST_PAIR:]))
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def counter_names(trace: Path) -> dict[int, str]:
    """The names of the trace's counters, by event type."""
    labels = COUNTER_LABEL.findall(beside(trace, ".pcf").read_text())
    return {int(event_type): name for event_type, name in labels if int(event_type) in COUNTER_TYPES}


@contextmanager
def writing(target: Path) -> Iterator[TextIO]:
    """A file that gets its name only when it is whole."""
    draft = target.with_name(f"{target.name}.draft")
    try:
        with open(draft, "w") as file:
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def copy_row_file(source: Path, target: Path) -> None:
    """A trace need not have one."""
    if beside(source, ".row").exists():
        shutil.copyfile(beside(source, ".row"), beside(target, ".row"))

"""Makes a long Paraver trace from a short one, by repeating what lies between MPI_Init and MPI_Finalize.

example: python3 tools/tile.py tests/data/run1.prv.gz /tmp/long.prv 100

It is for timing only. The copies repeat exactly, so they say nothing about accuracy or compression. The burst
that joins two copies has no valid counters, and `ingest` warns that it sets them aside.
"""

import argparse
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import paraver
from errors import ToolError, exit_on_error
from paraver import EVENT, KIND, MESSAGE, STATE, TASK, TIME, Record

# A state has a begin and an end. A message has a logical and a physical time at each of its ends.
TIME_FIELDS = {STATE: (5, 6), EVENT: (5,), MESSAGE: (5, 6, 11, 12)}
ENTER_INIT = (paraver.OTHER_MPI, 31)
ENTER_FINALIZE = (paraver.OTHER_MPI, 32)
LEAVE_CALL = (paraver.OTHER_MPI, paraver.LEAVE)
# In the header, it follows the date.
DURATION = re.compile(r"\):(\d+)_ns")


@dataclass(frozen=True)
class Span:
    """The part of a task that is repeated: from the return of MPI_Init to the call of MPI_Finalize."""

    begin_ns: int
    end_ns: int

    def begins_after(self, record: Record) -> bool:
        time_ns = int(record[TIME])
        # An event at the very begin is the return of MPI_Init itself.
        if record[KIND] == EVENT:
            return time_ns <= self.begin_ns
        return time_ns < self.begin_ns

    def ends_before(self, record: Record) -> bool:
        return int(record[TIME]) >= self.end_ns


@dataclass(frozen=True)
class Template:
    """Records with `%d` in place of each time. Filling it in is quick enough for gigabytes."""

    text: str
    times_ns: list[int]

    def shifted(self, shift_ns: int) -> str:
        return self.text % tuple(time_ns + shift_ns for time_ns in self.times_ns)


def tile(source: Path, target: Path, copies: int) -> None:
    if copies < 1:
        raise ToolError(f"the number of copies must be 1 or more, not {copies}")
    paraver.check_copy(source, target)
    header, *lines = paraver.read_lines(source)
    duration = DURATION.search(header)
    if not duration:
        raise ToolError(f"{source}: the header gives no duration in nanoseconds")
    duration_ns = int(duration[1])
    records = [paraver.fields(line) for line in lines if paraver.is_record(line)]
    spans = find_spans(source, records)

    # Only the first copy has MPI_Init and only the last has MPI_Finalize, so all others share a template.
    templates: dict[tuple[bool, bool], Template] = {}
    with paraver.writing(target) as out:
        out.write(DURATION.sub(f"):{duration_ns * copies}_ns", header))
        out.writelines(line for line in lines if not paraver.is_record(line))
        for copy in range(copies):
            is_first = copy == 0
            is_last = copy == copies - 1
            if (is_first, is_last) not in templates:
                templates[is_first, is_last] = make_template(records, spans, is_first, is_last)
            out.write(templates[is_first, is_last].shifted(copy * duration_ns))
    shutil.copyfile(paraver.beside(source, ".pcf"), paraver.beside(target, ".pcf"))
    paraver.copy_row_file(source, target)


def find_spans(source: Path, records: list[Record]) -> dict[str, Span]:
    """The span of each task."""
    called_init: set[str] = set()
    begins_ns: dict[str, int] = {}
    ends_ns: dict[str, int] = {}
    for record in records:
        if record[KIND] != EVENT:
            continue
        task = record[TASK]
        events = paraver.events(record)
        if ENTER_INIT in events:
            called_init.add(task)
        elif LEAVE_CALL in events and task in called_init:
            begins_ns.setdefault(task, int(record[TIME]))
        if ENTER_FINALIZE in events:
            ends_ns[task] = int(record[TIME])

    spans = {}
    for task in sorted({record[TASK] for record in records}, key=int):
        if task not in begins_ns or task not in ends_ns:
            raise ToolError(f"{source}: task {task} lacks MPI_Init or MPI_Finalize, so there is nothing to repeat")
        spans[task] = Span(begins_ns[task], ends_ns[task])
    return spans


def make_template(records: list[Record], spans: dict[str, Span], is_first: bool, is_last: bool) -> Template:
    lines = []
    times_ns = []
    for record in records:
        span = spans[record[TASK]]
        if span.begins_after(record) and not is_first:
            continue
        if span.ends_before(record) and not is_last:
            continue
        blanked = record.copy()
        for place in TIME_FIELDS[record[KIND]]:
            times_ns.append(int(record[place]))
            blanked[place] = "%d"
        lines.append(":".join(blanked) + "\n")
    return Template("".join(lines), times_ns)


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="a .prv or .prv.gz file, with its .pcf file beside it")
    parser.add_argument("target", type=Path, help="the .prv file to write")
    parser.add_argument("copies", type=int, help="how many times as long it is to be")
    arguments = parser.parse_args()
    tile(arguments.source, arguments.target, arguments.copies)


if __name__ == "__main__":
    main()

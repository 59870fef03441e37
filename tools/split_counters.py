"""Writes a copy of a Paraver trace that holds only some of its counters.

example: python3 tools/split_counters.py tests/data/run1.prv.gz /tmp/blocks.prv SW_BLOCKS

Runs that recorded every counter can so be cut to different sets and merged. What was cut is then the truth.
"""

import argparse
import random
from collections.abc import Collection
from pathlib import Path

import paraver
from errors import ToolError, exit_on_error

# A blurred counter is off by 0.3% (one standard deviation), and then up to 3 counts too high.
BLUR_DEVIATION = 0.003
BLUR_MAX_COUNTS = 3


def split_counters(source: Path, target: Path, kept: Collection[str], blurred: str | None = None) -> None:
    """Writes `source` as if only `kept` had been recorded. The counter `blurred` gets noise."""
    paraver.check_copy(source, target)
    names = paraver.counter_names(source)
    unknown = sorted(set(kept) - set(names.values()))
    if unknown:
        present = ", ".join(names.values()) or "none"
        raise ToolError(f"{source} has no counter {', '.join(unknown)}. It has {present}.")
    dropped_types = {event_type for event_type, name in names.items() if name not in kept}
    blurred_types = {event_type for event_type, name in names.items() if name == blurred}
    write_records(source, target, dropped_types, blurred_types)
    write_labels(source, target, dropped_types)
    paraver.copy_row_file(source, target)


def write_records(source: Path, target: Path, dropped_types: set[int], blurred_types: set[int]) -> None:
    # Each run gets noise of its own, and the same every time.
    rng = random.Random(target.name)
    with paraver.writing(target) as out:
        for line in paraver.read_lines(source):
            if not line.startswith(paraver.EVENT):
                out.write(line)
                continue
            record = paraver.fields(line)
            pairs = []
            for event_type, value in paraver.events(record):
                if event_type in dropped_types:
                    continue
                if event_type in blurred_types:
                    value = blur(value, rng)
                pairs.append(f"{event_type}:{value}")
            if pairs:
                out.write(":".join(record[: paraver.FIRST_PAIR] + pairs) + "\n")


def blur(value: int, rng: random.Random) -> int:
    factor = rng.gauss(1, BLUR_DEVIATION)
    excess = rng.randint(0, BLUR_MAX_COUNTS)
    return round(value * factor) + excess


def write_labels(source: Path, target: Path, dropped_types: set[int]) -> None:
    dropped = {str(event_type) for event_type in dropped_types}
    labels = paraver.beside(source, ".pcf").read_text()
    with paraver.writing(paraver.beside(target, ".pcf")) as out:
        for line in labels.splitlines(keepends=True):
            # A counter's line is its colour, its event type and its name.
            words = line.split()
            is_dropped = len(words) > 1 and words[1] in dropped
            if not is_dropped:
                out.write(line)


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="a .prv or .prv.gz file, with its .pcf file beside it")
    parser.add_argument("target", type=Path, help="the .prv file to write")
    parser.add_argument("counters", nargs="+", metavar="counter", help="a counter to keep, as the .pcf file names it")
    arguments = parser.parse_args()
    split_counters(arguments.source, arguments.target, arguments.counters)


if __name__ == "__main__":
    main()

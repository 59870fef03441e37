"""The commands, as methods."""

import os
import tempfile
from collections.abc import Mapping, Sequence

import pyarrow
import pyarrow.ipc

from . import _binary
from ._binary import Option, PathLike, Value
from ._messages import UsageError


class Lake:
    """A lake in a folder or at an `s3://` URL. Nothing is read or created until a method needs it.

    Each method runs the command of its name, whose flags are its keywords: `steady=True` is `--steady`,
    `min_duration="1us"` is `--min-duration 1us`, and `from_` is `--from`. A list repeats a flag. Keywords given here,
    such as `threads` or `memory_limit`, go to every command.

    A command that prints tables gives its main table, and any other gives its text. One that fails raises `Error`, and
    its warnings are of the category `BurstlakeWarning`.
    """

    def __init__(self, path: PathLike = "lake", **settings: Option) -> None:
        self.path = os.path.expanduser(path)
        self.settings = settings

    def __repr__(self) -> str:
        return f"Lake({self.path!r})"

    def __fspath__(self) -> str:
        return self.path

    def ingest(self, *traces: PathLike, **options: Option) -> pyarrow.Table:
        """Adds traces as runs. `NAME=PATH` names one."""
        return self._table("ingest", options, traces)

    def merge(self, *traces: PathLike, **options: Option) -> pyarrow.Table:
        """Ingests the traces, matches every run to the base, and writes `merged`. Gives a row for each run."""
        return self._table("merge", options, traces)

    def sql(self, query: str, **options: Option) -> pyarrow.Table:
        """The rows of a query. Statements before it may define views."""
        # A file holds a query of any length, which an argument does not.
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", suffix=".sql") as file:
            file.write(query)
            file.flush()
            return self._table("sql", {**options, "file": file.name})

    def info(self, table: str | None = None, **options: Option) -> pyarrow.Table:
        """Describes the lake, or the columns of one table or view."""
        return self._table("info", options, [] if table is None else [table])

    def validate(self, **options: Option) -> pyarrow.Table:
        """Each run's coverage and each counter's errors. The view `verdict` has the verdict."""
        return self._table("validate", options)

    def report(self, output: PathLike, **options: Option) -> str:
        """Writes one HTML page, which opens offline."""
        return self._text("report", {**options, "output": output})

    def dataset(self, output: PathLike, *others: PathLike, **options: Option) -> pyarrow.Table:
        """Writes a training set from this lake and any others. Gives what each filter dropped."""
        if "lake" in options:
            raise UsageError("give the other lakes after the output: dataset(output, *others)", _binary.USAGE_STATUS)
        return self._table("dataset", {**options, "output": output, "lake": [self.path, *others]})

    def export(self, output: PathLike, **options: Option) -> str:
        """Writes the merged run, or one run, as a trace or a table."""
        return self._text("export", {**options, "output": output})

    def plan(self, *counters: str, **options: Option) -> str:
        """Finds the fewest runs that cover the counters, and gives the tracer's configuration for each."""
        return self._text("plan", options, counters)

    def waits(self, **options: Option) -> pyarrow.Table:
        """The time that calls spent waiting for other ranks."""
        return self._table("waits", options)

    def efficiency(self, **options: Option) -> pyarrow.Table:
        """POP's efficiency factors."""
        return self._table("efficiency", options)

    def hotspots(self, **options: Option) -> pyarrow.Table:
        """Where the time goes, beside the merged counters."""
        return self._table("hotspots", options)

    def diff(self, reference: str, *variants: str, **options: Option) -> pyarrow.Table:
        """Compares variants of a program with a reference."""
        return self._table("diff", options, [reference, *variants])

    def patterns(self, **options: Option) -> pyarrow.Table:
        """The nested loops of each thread."""
        return self._table("patterns", options)

    def pack(self, output: PathLike, **options: Option) -> str:
        """Writes a run as one file, which `ingest` reads."""
        return self._text("pack", {**options, "output": output})

    def record(self, *command: Value, **options: Option) -> None:
        """Runs an MPI command, given word by word, and stores what it did. It keeps this process's standard streams."""
        _binary.run_attached(self._arguments("record", options, command))

    def bottlenecks(self, *command: Value, **options: Option) -> None:
        """Runs an MPI command as `record` does, and fills the tables `bottlenecks` and `loop_variants`."""
        _binary.run_attached(self._arguments("bottlenecks", options, command))

    def remove(self, *runs: str, **options: Option) -> str:
        """Takes runs out of the lake."""
        return self._text("remove", options, runs)

    def clean(self, **options: Option) -> str:
        """Deletes the files that a crash left behind."""
        return self._text("clean", options)

    def _arguments(self, command: str, options: Mapping[str, Option], values: Sequence[Value]) -> list[str]:
        flags = _binary.flags({"lake": self.path, **self.settings, **options})
        # After `--`, a value that begins with a dash is still a value.
        return [command, *flags, "--", *map(_binary.word, values)]

    def _text(self, command: str, options: Mapping[str, Option], values: Sequence[Value] = ()) -> str:
        return _binary.run(self._arguments(command, options, values)).decode(errors="replace").rstrip("\n")

    def _table(self, command: str, options: Mapping[str, Option], values: Sequence[Value] = ()) -> pyarrow.Table:
        if "format" in options or (command == "sql" and "output" in options):
            raise UsageError(f"{command} gives a pyarrow.Table, which you can write yourself", _binary.USAGE_STATUS)
        stream = _binary.run(self._arguments(command, {**options, "format": "arrow"}, values))
        return pyarrow.ipc.open_stream(stream).read_all() if stream else pyarrow.table({})

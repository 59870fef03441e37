"""The commands, as methods. A test holds their keywords to the flags of the command line."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pyarrow
import pyarrow.ipc

from . import _binary, _display
from ._binary import Option, Pairs, PathLike, Texts, Value
from ._keywords import flags_among, with_settings
from ._messages import Error, UsageError


class Lake:
    """A lake, or a campaign of lakes, in a folder or at an `s3://` URL. Nothing is read until a method needs it.

    Each method runs the command of its name, whose flags are its keywords: `steady=True` is `--steady`,
    `min_duration="1us"` is `--min-duration 1us`, and `from_` is `--from`. A list repeats a flag. The keywords given
    here go to every command, and a method takes them too.

    A command that prints tables gives its main table, and any other gives its text. One that fails raises `Error`, and
    its warnings are of the category `BurstlakeWarning`.

    >>> campaign = Lake("s3://bucket/campaign", memory_limit="4G")
    >>> campaign.sql("SELECT lake, program, verdict FROM lakes").to_pandas()
    """

    def __init__(
        self,
        path: PathLike = "lake",
        *,
        threads: int | None = None,
        memory_limit: str | int | None = None,
        cluster: str | None = None,
        anonymous: bool = False,
        instance_credentials: bool = False,
    ) -> None:
        self.settings: dict[str, Option] = flags_among(locals(), Lake.__init__)
        self.path = os.path.expanduser(path)

    def __repr__(self) -> str:
        return f"Lake({self.path!r})"

    def __fspath__(self) -> str:
        return self.path

    def _repr_html_(self) -> str | None:
        try:
            return _display.table_html(self.info())
        except Error:
            # The lake may be yet to come. A notebook then shows its name.
            return None

    @with_settings
    def ingest(
        self, *traces: PathLike, replace: bool = False, allow_truncated: bool = False, label: Pairs | None = None
    ) -> pyarrow.Table:
        """Adds traces as runs. `NAME=PATH` names one.

        >>> lake.ingest("cache=traces/l2.prv.gz", label={"program": "lulesh"})
        """
        return self._table("ingest", locals(), traces)

    @with_settings
    def merge(
        self,
        *traces: PathLike,
        replace: bool = False,
        allow_truncated: bool = False,
        label: Pairs | None = None,
        base: str | None = None,
        anchor: str | None = None,
        exclude: Texts | None = None,
        no_estimate: bool = False,
        force: bool = False,
    ) -> pyarrow.Table:
        """Ingests the traces, matches every run to the base, and writes `merged`. Gives a row for each run.

        >>> lake.merge("run1.prv", "run2.prv", label={"program": "lulesh"})
        """
        return self._table("merge", locals(), traces)

    @with_settings
    def sql(self, query: str) -> pyarrow.Table:
        """The rows of a query. Statements before it may define views.

        >>> lake.sql("SELECT rank, sum(useful_ns) FROM merged GROUP BY rank").to_pandas()
        """
        # A file holds a query of any length, which an argument does not.
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", suffix=".sql") as file:
            file.write(query)
            file.flush()
            return self._table("sql", {}, file=file.name)

    @with_settings
    def info(self, table: str | None = None, *, verify: bool = False) -> pyarrow.Table:
        """Describes the lake or the campaign, or the columns of one table or view.

        >>> lake.info("merged")
        """
        return self._table("info", locals(), [] if table is None else [table])

    def label(self, /, *pairs: str, **labels: Value | None) -> pyarrow.Table:
        """Sets labels, and gives all that the lake has. None, or an empty value, removes one.

        >>> lake.label(program="lulesh", input="s30")
        """
        return self._table("label", {}, [*pairs, *_binary.pairs(labels)])

    @with_settings
    def validate(self) -> pyarrow.Table:
        """Each run's coverage and each counter's errors. The view `verdict` has the verdict.

        >>> lake.validate()
        """
        return self._table("validate", {})

    @with_settings
    def report(
        self,
        output: PathLike,
        *,
        run: str | None = None,
        force: bool = False,
        from_: Value | None = None,
        to: Value | None = None,
        iterations: str | range | None = None,
        steady: bool = False,
        step: str | None = None,
    ) -> str:
        """Writes one HTML page, which opens offline.

        >>> lake.report("report.html", steady=True)
        """
        return self._text("report", locals(), output=output)

    @with_settings
    def dataset(
        self,
        output: PathLike,
        *others: PathLike,
        target: str | None = None,
        like: PathLike | None = None,
        consensus: bool = False,
        features: Texts | None = None,
        keep_missing: bool = False,
        rows: Literal["burst", "site"] | None = None,
        per: str | None = None,
        min_duration: Value | None = None,
        min_confidence: float | None = None,
        no_estimated: bool = False,
        where: str | None = None,
        split: Literal["time", "lake", "none"] | None = None,
        group_by: str | None = None,
        test_lake: PathLike | Sequence[PathLike] | None = None,
        equal_lakes: bool = False,
        seed: int | None = None,
        force: bool = False,
        from_: Value | None = None,
        to: Value | None = None,
        iterations: str | range | None = None,
        steady: bool = False,
        step: str | None = None,
    ) -> pyarrow.Table:
        """Writes a training set from this lake or campaign, and any others. Gives what each filter dropped.

        >>> campaign.dataset("training", target="ipc", equal_lakes=True)
        """
        if "lake" in self.settings:
            raise UsageError("give the other lakes after the output: dataset(output, *others)", _binary.USAGE_STATUS)
        return self._table("dataset", locals(), output=output, lake=[self.path, *others])

    @with_settings
    def export(
        self, output: PathLike, *, run: str | None = None, source: PathLike | None = None, force: bool = False
    ) -> str:
        """Writes the merged run, or one run, as a trace or a table. The ending of `output` chooses the format.

        >>> lake.export("merged.prv.gz")
        """
        return self._text("export", locals(), output=output)

    @with_settings
    def plan(
        self,
        *counters: str,
        slots: int,
        anchor: Texts | None = None,
        together: Texts | None = None,
        apart: Texts | None = None,
        takes: Pairs | None = None,
        format: Literal["extrae", "scorep", "json"] | None = None,
        output: PathLike | None = None,
        force: bool = False,
    ) -> str:
        """Finds the fewest runs that cover the counters, and gives the tracer's configuration for each.

        >>> print(lake.plan("PAPI_L1_DCM", "PAPI_L2_DCM", "PAPI_BR_MSP", slots=4))
        """
        return self._text("plan", locals(), counters)

    @with_settings
    def waits(
        self,
        *,
        run: Texts | None = None,
        estimate: bool = False,
        from_: Value | None = None,
        to: Value | None = None,
        iterations: str | range | None = None,
        steady: bool = False,
        step: str | None = None,
    ) -> pyarrow.Table:
        """The time that calls spent waiting for other ranks.

        >>> lake.waits(run="run1", steady=True)
        """
        return self._table("waits", locals())

    @with_settings
    def efficiency(
        self,
        *,
        run: Texts | None = None,
        weak: bool = False,
        from_: Value | None = None,
        to: Value | None = None,
        iterations: str | range | None = None,
        steady: bool = False,
        step: str | None = None,
    ) -> pyarrow.Table:
        """POP's efficiency factors. In a campaign, each program's lakes are scaled against each other.

        >>> campaign.efficiency(steady=True)
        """
        return self._table("efficiency", locals())

    @with_settings
    def hotspots(
        self,
        *,
        by: Literal["site", "function", "line", "loop", "cluster", "rank", "node"] | None = None,
        run: str | None = None,
        from_: Value | None = None,
        to: Value | None = None,
        iterations: str | range | None = None,
        steady: bool = False,
        step: str | None = None,
    ) -> pyarrow.Table:
        """Where the time goes, beside the merged counters.

        >>> lake.hotspots(by="function", steady=True)
        """
        return self._table("hotspots", locals())

    @with_settings
    def diff(
        self,
        reference: str,
        *variants: str,
        without_arithmetic: str | None = None,
        without_memory: str | None = None,
        from_: Value | None = None,
        to: Value | None = None,
        iterations: str | range | None = None,
        steady: bool = False,
        step: str | None = None,
    ) -> pyarrow.Table:
        """Compares the runs of a program's variants with a reference run.

        >>> lake.diff("before", "after")
        """
        return self._table("diff", locals(), [reference, *variants])

    @with_settings
    def patterns(self, *, run: Texts | None = None, step: str | None = None) -> pyarrow.Table:
        """The nested loops of each thread.

        >>> lake.patterns(run="run1")
        """
        return self._table("patterns", locals())

    @with_settings
    def pack(
        self, output: PathLike, *, run: str | None = None, tolerance: Value | None = None, force: bool = False
    ) -> str:
        """Writes a run as one file, which `ingest` reads.

        >>> lake.pack("run1.pack", run="run1", tolerance="5%")
        """
        return self._text("pack", locals(), output=output)

    @with_settings
    def record(
        self,
        *command: Value,
        counters: Texts | None = None,
        anchor: Texts | None = None,
        slots: int | None = None,
        repeats: int | None = None,
        no_replay: bool = False,
        replay_clocks: bool = False,
        resume: bool = False,
        trace: bool = False,
        no_sampling: bool = False,
        label: Pairs | None = None,
        run: str | None = None,
        replace: bool = False,
        mpicc: PathLike | None = None,
    ) -> None:
        """Runs a command, given word by word, and stores what it did. It keeps this process's standard streams.

        >>> lake.record("mpirun", "-n", 4, "./app", counters=["PAPI_L1_DCM", "PAPI_BR_MSP"])
        """
        _binary.run_attached(self._arguments("record", locals(), command))

    @with_settings
    def bottlenecks(
        self,
        *command: Value,
        function: Texts | None = None,
        top: int | None = None,
        run: str | None = None,
        replace: bool = False,
        mpicc: PathLike | None = None,
    ) -> None:
        """Runs a command as `record` does, and fills the tables `bottlenecks` and `loop_variants`.

        >>> lake.bottlenecks("mpirun", "-n", 4, "./app", top=3)
        """
        _binary.run_attached(self._arguments("bottlenecks", locals(), command))

    @with_settings
    def remove(self, *runs: str) -> str:
        """Takes runs out of the lake.

        >>> lake.remove("run3")
        """
        return self._text("remove", {}, runs)

    @with_settings
    def clean(self) -> str:
        """Deletes the files that a crash left behind.

        >>> lake.clean()
        """
        return self._text("clean", {})

    def _arguments(self, command: str, given: Mapping[str, Any], values: Sequence[Value], **more: Option) -> list[str]:
        """`given` holds the arguments of the method that is named as the command."""
        own = flags_among(given, getattr(Lake, command))
        flags = _binary.flags({"lake": self.path, **self.settings, **own, **more})
        # After `--`, a value that begins with a dash is still a value.
        return [command, *flags, "--", *map(_binary.word, values)]

    def _text(self, command: str, given: Mapping[str, Any], values: Sequence[Value] = (), **more: Option) -> str:
        return _binary.run(self._arguments(command, given, values, **more)).decode(errors="replace").rstrip("\n")

    def _table(
        self, command: str, given: Mapping[str, Any], values: Sequence[Value] = (), **more: Option
    ) -> pyarrow.Table:
        if "format" in self.settings or "output" in self.settings:
            raise UsageError(f"{command} gives a pyarrow.Table, which you can write yourself", _binary.USAGE_STATUS)
        stream = _binary.run(self._arguments(command, given, values, **more, format="arrow"))
        return pyarrow.ipc.open_stream(stream).read_all() if stream else pyarrow.table({})

"""Runs the program `burstlake`, and turns what it says into warnings and exceptions."""

import importlib.metadata
import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from ._messages import Error, UsageError, warn

PathLike: TypeAlias = str | os.PathLike[str]
Value: TypeAlias = str | int | float | os.PathLike[str]
Texts: TypeAlias = str | Iterable[str]
Pairs: TypeAlias = Texts | Mapping[str, Value | None]
"""`KEY=VALUE`, a list of those, or a dictionary."""
Option: TypeAlias = Value | Iterable[Value] | Pairs | None

NAME = "burstlake"
USAGE_STATUS = 2


def path() -> str:
    """The program that the variable BURSTLAKE names, or else the one that was installed with this package."""
    if chosen := os.environ.get("BURSTLAKE"):
        return os.path.expanduser(chosen)
    with suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files(NAME) or []:
            if file.name == NAME and os.path.isfile(installed := str(file.locate())):
                return installed
    return NAME


def word(value: Value) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def pairs(values: Mapping[str, Value | None]) -> list[str]:
    for key in values:
        if "=" in key:
            raise UsageError(f"the key {key!r} holds a '='", USAGE_STATUS)
    return [f"{key}={'' if value is None else word(value)}" for key, value in values.items()]


def flags(options: Mapping[str, Option]) -> list[str]:
    """`from_="1ms"` gives `--from=1ms`. True gives the bare flag, False and None nothing, and a list one flag each."""
    words = []
    for name, given in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if given is True:
            words.append(flag)
        elif isinstance(given, range):
            if given.step != 1 or not given:
                raise UsageError(f"{name} must be a range with a step of 1 that is not empty", USAGE_STATUS)
            words.append(f"{flag}={given[0]}..{given[-1]}")
        elif isinstance(given, Mapping):
            words.extend(f"{flag}={pair}" for pair in pairs(given))
        elif isinstance(given, Iterable) and not isinstance(given, str):
            words.extend(f"{flag}={word(value)}" for value in given)
        elif given is not False and given is not None:
            words.append(f"{flag}={word(given)}")
    return words


def run(arguments: Sequence[str]) -> bytes:
    """Gives the standard output."""
    return execute(arguments, stdin=subprocess.DEVNULL, outputs=subprocess.PIPE)


def run_attached(arguments: Sequence[str]) -> None:
    """For commands that start a user's program, which gets this process's standard streams as they are."""
    execute(arguments, stdin=None, outputs=None)


def execute(arguments: Sequence[str], stdin: int | None, outputs: int | None) -> bytes:
    """Warnings and errors come through a file of their own, a line of JSON each."""
    program = path()
    try:
        channel = tempfile.NamedTemporaryFile(prefix="burstlake-messages-")
    except OSError as cause:
        raise Error(f"cannot make a temporary file; set TMPDIR to a folder that can be written: {cause}") from cause
    with channel:
        command = [program, f"--messages={channel.name}", *arguments]
        try:
            process = subprocess.Popen(command, stdin=stdin, stdout=outputs, stderr=outputs)
        except OSError as cause:
            raise Error(f"cannot run {program}: {cause.strerror}") from cause
        with process:
            try:
                output, said = process.communicate()
            except BaseException:
                stop(process)
                raise
        # The last line lacks its end only if the program was killed while it wrote.
        messages = [json.loads(line) for line in channel if line.endswith(b"\n")]
    report(messages, process.returncode, (said or b"").decode(errors="replace"))
    return output or b""


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Lets the program clean up, as after Ctrl-C."""
    process.terminate()
    process.wait()


def report(messages: Sequence[Mapping[str, str]], status: int, said: str) -> None:
    """Issues the warnings, and raises the error. `said` is the standard error, where that was captured."""
    for message in messages:
        if message["level"] == "warning":
            warn(message["text"], message["kind"])
    if status == 0:
        # What could not be written to the file has gone there.
        if said.strip():
            warn(said.strip(), "other")
        return
    for message in messages:
        if message["level"] == "error":
            failure = UsageError if message["kind"] == "usage" else Error
            raise failure(message["text"], status, message["kind"])
    ending = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
    raise Error(f"the command {ending}. {said.strip()}".strip(), status)

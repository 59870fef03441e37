"""Runs the program `burstlake`, and turns what it says into warnings and exceptions."""

import importlib.metadata
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from ._messages import Error, UsageError, warn

PathLike: TypeAlias = str | os.PathLike[str]
Value: TypeAlias = str | int | float | os.PathLike[str]
Option: TypeAlias = Value | Iterable[Value] | None

NAME = "burstlake"
USAGE_STATUS = 2
MESSAGE = re.compile(r"^(warning|error): ", re.MULTILINE)
# What the parser of the command line adds to an error, and a caller from Python has no use for.
USAGE_HINTS = re.compile(r"\n\n(Usage: |For more information).*", re.DOTALL)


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
        elif isinstance(given, Iterable) and not isinstance(given, str):
            words.extend(f"{flag}={word(value)}" for value in given)
        elif given is not False and given is not None:
            words.append(f"{flag}={word(given)}")
    return words


def run(arguments: Sequence[str]) -> bytes:
    """Gives the standard output."""
    with start(arguments, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as process:
        try:
            output, said = process.communicate()
        except BaseException:
            stop(process)
            raise
    report(said.decode(errors="replace"), process.returncode)
    return output


def run_attached(arguments: Sequence[str]) -> None:
    """For commands that start a user's program, whose output appears as it comes."""
    messages = []
    with start(arguments, stdout=None, stdin=None) as process:
        try:
            for raw_line in process.stderr or []:
                line = raw_line.decode(errors="replace")
                if MESSAGE.match(line):
                    messages.append(line)
                else:
                    sys.stderr.write(line)
        except BaseException:
            stop(process)
            raise
    report("".join(messages), process.returncode)


def start(arguments: Sequence[str], stdout: int | None, stdin: int | None) -> "subprocess.Popen[bytes]":
    program = path()
    try:
        return subprocess.Popen([program, *arguments], stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
    except OSError as cause:
        raise Error(f"cannot run {program}: {cause.strerror}") from cause


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Lets the program clean up, as after Ctrl-C."""
    process.terminate()
    process.wait()


def report(said: str, status: int) -> None:
    """Issues the warnings in the standard error, and raises its error."""
    unmarked, *marked = MESSAGE.split(said)
    errors = []
    for level, text in zip(marked[::2], marked[1::2], strict=True):
        if level == "warning":
            warn(text.strip())
        else:
            errors.append(USAGE_HINTS.sub("", text).strip())
    if status == 0:
        return
    ending = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
    message = "\n".join(errors) or f"the command {ending}. {unmarked.strip()}".strip()
    raise (UsageError if errors and status == USAGE_STATUS else Error)(message, status)

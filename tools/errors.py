"""How a tool stops when its arguments or its input are wrong: with a message, and no traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class ToolError(Exception):
    """Something that the user can mend. The message says what."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Decorates a `main`."""
    try:
        yield
    except (ToolError, OSError) as error:
        sys.exit(f"error: {error}")

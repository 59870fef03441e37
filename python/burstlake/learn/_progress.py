"""Shows how far a long fit has come."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm

Step = TypeVar("Step")


def shown(steps: Sequence[Step], title: str, progress: bool | None) -> Iterable[Step]:
    """With None, a bar is drawn only for someone who watches: in a terminal or a notebook."""
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(steps, desc=title, unit="fold", leave=False, disable=not progress)

"""Finds the traces and program inputs that are not part of the project. One variable names their folder."""

import os
from pathlib import Path

from errors import ToolError

VARIABLE = "BURSTLAKE_SHARED"
ADVICE = "Set it to the folder that holds traces/ and programs/real."


def outside_folder(name: str) -> Path:
    """The absolute path of a folder such as `traces/recorded`."""
    root = os.environ.get(VARIABLE)
    if not root:
        raise ToolError(f"this needs {name}, and {VARIABLE} is not set. {ADVICE}")
    folder = Path(root, name).resolve()
    if not folder.is_dir():
        raise ToolError(f"{VARIABLE} is {root}, which has no folder {name}. {ADVICE}")
    return folder

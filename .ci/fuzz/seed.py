"""Fills the corpus of each fuzz target from the traces in tests/data/cases.

usage: python3 .ci/fuzz/seed.py BINARY    (it needs the `zstd` command)
"""

import subprocess
import sys
import tempfile
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
CASES = FUZZ.parents[1] / "tests" / "data" / "cases"
SEPARATOR = b"\n====\n"
ZSTD_MAGIC = bytes.fromhex("28b52ffd")
LENGTH_BYTES = 8
CHECKSUM_BYTES = 16


def save(target: str, name: str, pieces: list[bytes]) -> None:
    folder = FUZZ / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(SEPARATOR.join(pieces))


def content(file: Path) -> bytes:
    return file.read_bytes() if file.exists() else b""


def save_trace(name: str, trace: Path) -> None:
    if trace.suffix == ".prv":
        save("paraver", name, [content(trace.with_suffix(ending)) for ending in (".prv", ".pcf", ".row")])
        return
    own = [trace.with_suffix("") / file for file in ("0.def", "0.evt", "1.def", "1.evt")]
    save("otf2", name, [content(file) for file in (trace, trace.with_suffix(".def"), *own)])


def pack_pieces(pack: bytes) -> list[bytes]:
    """What lies between its streams, and the content of each stream, in turn."""
    pieces = []
    rest = pack[:-CHECKSUM_BYTES]
    while (start := rest.find(ZSTD_MAGIC)) >= 0:
        end = start + int.from_bytes(rest[start - LENGTH_BYTES : start], "little")
        stream = subprocess.run(["zstd", "-dc"], input=rest[start:end], capture_output=True, check=True).stdout
        pieces += [rest[: start - LENGTH_BYTES], stream]
        rest = rest[end:]
    return [*pieces, rest]


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    for trace in [*CASES.glob("*/*.prv"), *CASES.glob("*/*/*.otf2")]:
        name = trace.relative_to(CASES).parts[0]
        save_trace(name, trace)
        # What `export` builds has events of our own.
        converted = "out.otf2" if trace.suffix == ".prv" else "out.prv"
        steps = [["ingest", str(trace)], ["export", "-o", converted], ["pack", "-o", "out.pack"]]
        with tempfile.TemporaryDirectory() as folder:
            for step in steps:
                subprocess.run([binary, *step], cwd=folder, capture_output=True, check=True)
            save_trace(f"{name}-exported", Path(folder, converted))
            save("pack", name, pack_pieces(Path(folder, "out.pack").read_bytes()))


if __name__ == "__main__":
    main()

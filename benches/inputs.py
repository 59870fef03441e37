"""Makes the benchmark's inputs. Each is made once, and exists under its name only when it is whole."""

import gzip
import multiprocessing
import random
import shutil
import struct
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from project_tools import exit_on_error, outside_folder, split_counters, tile

SETS = [
    ["SW_BLOCKS", "CPU_TIME_NS", "SW_DIVS"],
    ["SW_BLOCKS", "CPU_TIME_NS", "SW_LOADS", "SW_CMPS", "SIM_L1_MISS"],
    ["SW_BLOCKS", "CPU_TIME_NS", "SW_STORES", "SIM_L2_MISS"],
]
# How many copies of a run with all eight counters make 1 GB.
COPIES = {"kripke": 108, "lulesh": 90}


@exit_on_error()
def run_maker(make: Callable[[Path], object], target: Path) -> None:
    make(target)


class Inputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """The file `name`, in a folder of its own with whatever `make` puts beside it."""
        home, draft = self.folder / name.replace(".", "_"), self.folder / "draft" / name
        if not home.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            # In a process of its own, because a child's peak memory starts at its parent's.
            maker = multiprocessing.get_context("fork").Process(target=run_maker, args=(make, draft / name))
            maker.start()
            maker.join()
            if maker.exitcode:
                raise SystemExit(f"cannot make {name}")
            draft.rename(home)
        return home / name

    def recorded(self, program: str, run: int) -> Path:
        return outside_folder("traces/recorded") / program / f"run{run}.prv.gz"

    def multichunk(self) -> Path:
        return next(outside_folder("traces/public-otf2/synthetic-multichunk").glob("*.otf2"))

    def tiled(self, program: str, gigabytes: float) -> Path:
        source, copies = self.recorded(program, 1), round(COPIES[program] * gigabytes)
        return self.made(f"{program}-{gigabytes}.prv", lambda target: tile(source, target, copies))

    def gzipped(self, program: str, gigabytes: float) -> Path:
        def make(target: Path) -> None:
            source = self.tiled(program, gigabytes)
            with open(source, "rb") as plain, gzip.open(target, "wb", compresslevel=6) as packed:
                shutil.copyfileobj(plain, packed)
            shutil.copy(source.with_suffix(".pcf"), target.parent)

        return self.made(f"{program}-{gigabytes}.prv.gz", make)

    def three_sets(self, program: str, gigabytes: float) -> list[Path]:
        """Three runs, each tiled as for `gigabytes` and cut to its own counter set."""

        def one(run: int) -> Path:
            source, copies = self.recorded(program, run), round(COPIES[program] * gigabytes)
            cut = self.made(f"{program}-cut{run}.prv", lambda to: split_counters(source, to, SETS[run - 1]))
            return self.made(f"{program}-{gigabytes}-set{run}.prv", lambda to: tile(cut, to, copies))

        return [one(run) for run in (1, 2, 3)]

    def campaign(self, binary: str, lakes: int) -> Path:
        """So many copies of LULESH's merged lake, which are named by their numbers."""

        def make(target: Path) -> None:
            traces = [self.recorded("lulesh", run) for run in (1, 2, 3)]
            subprocess.run([binary, "merge", "--lake", target / "0", *traces], check=True, capture_output=True)
            for number in range(1, lakes):
                shutil.copytree(target / "0", target / str(number))

        return self.made(f"campaign-{lakes}", make)

    def synthetic(self, name: str, ranks: int, run: int, lines: Iterable[str], more_types: str = "") -> Path:
        def make(target: Path) -> None:
            members = "".join(f":{task}" for task in range(1, ranks + 1))
            with open(target, "w") as out:
                out.write(f"#Paraver (01/01/2026 at 00:00):1_ns:0:1:{ranks}({','.join(['1:1'] * ranks)}),1\n")
                out.write(f"c:1:1:{ranks}{members}\n")
                out.writelines(lines)
            types = f"EVENT_TYPE\n7 42000050 PAPI_TOT_INS\n7 42000001 SET_{run}\n"
            target.with_suffix(".pcf").write_text(types + more_types)

        return self.made(f"{name}-{run}.prv", make)

    def ring(self, ranks: int) -> list[Path]:
        """Three runs of 2.1 million bursts each, in which every rank sends to the next and all then reduce."""

        def lines() -> Iterator[str]:
            for step in range((1 << 21) // ranks):
                begin, call = 10**9 + step * 10_000, ["50000001:41", "50000002:10:50100004:1"][step % 8 == 7]
                enter, leave = begin + 7000, begin + 10_000
                for task in range(1, ranks + 1):
                    work = 5000 + (step * 7919 + task * 31) % 3000
                    yield f"1:0:1:{task}:1:{begin}:{enter}:1\n"
                    yield f"2:0:1:{task}:1:{enter}:{call}:42000050:{work}:42000001:{work // 3}\n"
                for task in range(1, ranks + 1):
                    yield f"2:0:1:{task}:1:{leave}:{call[:8]}:0:42000050:900:42000001:70\n"
                    if step % 8 != 7:
                        receiver = f"0:1:{task % ranks + 1}:1:{enter}:{leave - 1}"
                        yield f"3:0:1:{task}:1:{enter}:{enter}:{receiver}:4096:{step % 8}\n"

        return [self.synthetic(f"ring{ranks}", ranks, run, lines()) for run in (1, 2, 3)]

    def monotone(self, bursts: int) -> list[Path]:
        """Two runs of one rank with one signature and no collective. The second has the work in another order."""

        def lines(run: int) -> Iterator[str]:
            works = [1000 + 37 * index % 900_000 for index in range(bursts + run)]
            random.Random(run).shuffle(works)
            for index, work in enumerate(works):
                begin, enter, leave = (index * 10_000 + offset for offset in (0, 9000, 10_000))
                yield f"1:0:1:1:1:{begin}:{enter}:1\n"
                yield f"2:0:1:1:1:{enter}:50000001:5:42000050:{work}:42000001:{work // 3}\n"
                yield f"2:0:1:1:1:{leave}:50000001:0:42000050:9:42000001:7\n"

        return [self.synthetic("monotone", 1, run, lines(run)) for run in (1, 2)]

    def many_counters(self, counters: int, bursts: int) -> list[Path]:
        """Two runs of one rank that share instructions, and each have half of so many other counters."""

        def one(run: int) -> Path:
            own = range(42001000 + run, 42001000 + counters, 2)

            def lines() -> Iterator[str]:
                for index in range(bursts):
                    begin, enter, leave = (index * 30_000 + offset for offset in (0, 20_000, 30_000))
                    work = 5000 + index * 7919 % 3000
                    values = "".join(f":{kind}:{work * (kind % 89) // 100}" for kind in own)
                    zeros = "".join(f":{kind}:0" for kind in own)
                    yield f"1:0:1:1:1:{begin}:{enter}:1\n"
                    yield f"2:0:1:1:1:{enter}:50000002:10:50100004:1:42000050:{work}{values}\n"
                    yield f"2:0:1:1:1:{leave}:50000002:0:42000050:0{zeros}\n"

            types = "".join(f"7 {kind} EVENT_{kind}\n" for kind in own)
            return self.synthetic(f"counters{counters}x{bursts}", 1, run, lines(), types)

        return [one(run) for run in (0, 1)]

    def archive(self, events: int) -> Path:
        """`synthetic-multichunk` with its events repeated, later each time, until there are about `events`."""

        def make(target: Path) -> None:
            source = self.multichunk()
            shutil.copyfile(source, target)
            shutil.copyfile(source.with_suffix(".def"), target.with_suffix(".def"))
            target.with_suffix("").mkdir()
            files = {file.name: file.read_bytes() for file in source.with_suffix("").iterdir()}
            parsed = {name: parse_events(data) for name, data in files.items() if name.endswith(".evt")}
            times = [time for records in parsed.values() for time, _ in records]
            for name, data in files.items():
                if name in parsed:
                    data = tile_events(parsed[name], events // len(times) + 1, max(times) - min(times) + 1000)
                (target.with_suffix("") / name).write_bytes(data)

        return self.made("multichunk.otf2", make)

    def functions(self, events: int) -> Path:
        """That archive's definitions, with nothing but entries and exits of its functions, three deep."""

        def make(target: Path) -> None:
            source = self.multichunk()
            shutil.copyfile(source, target)
            shutil.copyfile(source.with_suffix(".def"), target.with_suffix(".def"))
            shutil.copytree(source.with_suffix(""), target.with_suffix(""), copy_function=shutil.copyfile)
            files = sorted(target.with_suffix("").glob("*.evt"))
            for file in files:
                # A rank begins by entering `main`, under a number of its own.
                start, entry = next(event for event in parse_events(file.read_bytes()) if event[1][0] == ENTER)
                codes = [ENTER, ENTER, LEAVE, ENTER, ENTER, LEAVE, LEAVE, LEAVE]
                tree = [(start + 900 * step + step**3, bytes([code]) + entry[1:]) for step, code in enumerate(codes)]
                file.write_bytes(tile_events(tree, events // len(files) // len(tree) + 1, 10_007))

        return self.made(f"functions-{events}.otf2", make)

    def samples(self, count: int) -> Path:
        """As Extrae takes them, on 16 ranks: a hundred to a burst, in 200 functions of 20 lines."""
        ranks, functions, lines, gap_ns = 16, 200, 20, 1_000_000
        ticks = count // ranks

        def records() -> Iterator[str]:
            chance = random.Random(1)
            for tick in range(ticks):
                now = tick * gap_ns
                for rank in range(1, ranks + 1):
                    thread = f"{rank}:1:{rank}:1"
                    if tick % 100 == 0:
                        yield f"2:{thread}:{now}:50000002:0\n1:{thread}:{now}:{now + 100 * gap_ns - 10}:1\n"
                    line = int(functions * lines * chance.random() ** 4)
                    yield f"2:{thread}:{now + 5}:30000000:{3 + line // lines}:30000100:{3 + line}\n"
                    if tick % 100 == 99:
                        yield f"2:{thread}:{now + gap_ns - 10}:50000002:8:50100004:1\n"

        def make(target: Path) -> None:
            with open(target, "w") as trace:
                tasks = ",".join(["1:1"] * ranks)
                trace.write(f"#Paraver (01/01/2026 at 00:00):{ticks * gap_ns}_ns:1({ranks}):1:{ranks}({tasks}),1\n")
                trace.write(f"c:1:1:{ranks}:{':'.join(map(str, range(1, ranks + 1)))}\n")
                trace.writelines(records())
            labels = ["EVENT_TYPE", "0 30000000 Sampled functions", "VALUES"]
            labels += [f"{3 + own} solver::kernel_{own}" for own in range(functions)]
            labels += ["", "EVENT_TYPE", "0 30000100 Sampled lines", "VALUES"]
            labels += [f"{3 + own} {1 + own} (kernel_{own // lines}.cpp, app)" for own in range(functions * lines)]
            target.with_suffix(".pcf").write_text("\n".join(labels) + "\n")

        return self.made(f"samples-{count}.prv", make)


CHUNK = 256 << 10
ENTER, LEAVE = 12, 13


def parse_events(data: bytes) -> list[tuple[int, bytes]]:
    """The time and the bytes of each event of a little-endian file with short records and no attributes."""
    records, now = [], 0
    for start in range(0, len(data), CHUNK):
        at = start + 18
        while data[at] not in (0, 2):
            if data[at] == 5:
                now, at = int.from_bytes(data[at + 1 : at + 9], "little"), at + 9
                continue
            end = at + 2 + data[at + 1] % 255
            records.append((now, data[at:end]))
            at = end
    return records


def tile_events(records: list[tuple[int, bytes]], copies: int, span: int) -> bytes:
    out, body, first, count, now = bytearray(), bytearray(), 1, 0, -1
    for copy in range(copies):
        for time, record in records:
            if len(body) > CHUNK - 400:
                out += (struct.pack("<BBQQ", 3, 0x42, first, count) + body).ljust(CHUNK, b"\0")
                body, first, now = bytearray(), count + 1, -1
            if now != time + copy * span:
                now = time + copy * span
                body += struct.pack("<BQ", 5, now)
            body += record
            count += 1
    return bytes(out + struct.pack("<BBQQ", 3, 0x42, first, count) + body + b"\2\1")

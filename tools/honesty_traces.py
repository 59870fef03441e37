"""Writes the runs of a scenario as Paraver traces. The base records TRUE_B, and the others the same quantity as B."""

from pathlib import Path
from random import Random

import paraver
from honesty_scenarios import CYCLES, EXTRA_SITE, INSTRUCTIONS, SITES, Burst, Run, Scenario
from paraver import EVENT, LEAVE, STATE

B = "B"
TRUE_B = "TRUE_B"
# Cycles, and so the time, vary by 7%.
CYCLES_DEVIATION = 0.07
CYCLES_PER_NS = 2
CALL_NS = 1000
# What each counter reads inside a call.
COUNTS_IN_CALL = 1

# Extrae's numbers.
RUNNING = 1
FIRST_COUNTER_TYPE = 42000001
COMMUNICATOR_TYPE = 50100004
OPENMP_BARRIER_TYPE = 60000005
CALLER_LINE_TYPE = 80000001
WORLD = 1
# The event type of each call, and what follows it in the record of its entry.
SEND = (paraver.POINT_TO_POINT, "1")
ALLREDUCE = (paraver.COLLECTIVE, f"10:{COMMUNICATOR_TYPE}:{WORLD}")
OPENMP_BARRIER = (OPENMP_BARRIER_TYPE, "1")

# Names by event type.
Counters = dict[int, str]


def write_traces(scenario: Scenario, folder: Path, rng: Random) -> list[Path]:
    """The base comes first."""
    traces = []
    for index, run in enumerate(scenario.runs):
        own_counter = TRUE_B if index == 0 else B
        counters = dict(enumerate([*scenario.shared_counters, own_counter], FIRST_COUNTER_TYPE))
        trace = folder / f"r{index:02}.prv"
        trace.write_text(trace_text(run, counters, scenario.is_threaded, rng))
        paraver.beside(trace, ".pcf").write_text(labels_text(counters))
        traces.append(trace)
    return traces


def trace_text(run: Run, counters: Counters, is_threaded: bool, rng: Random) -> str:
    records = []
    duration_ns = 0
    for number, bursts in enumerate(run, 1):
        # The processor, the application, the task and the thread.
        place = f"0:1:1:{number}" if is_threaded else f"0:1:{number}:1"
        begin_ns = 0
        for burst in bursts:
            values = counter_values(burst, rng)
            read = counters if burst.has_readings else {}
            in_burst = "".join(f":{event_type}:{int(values[name])}" for event_type, name in read.items())
            in_call = "".join(f":{event_type}:{COUNTS_IN_CALL}" for event_type in read)
            call_type, entry = closing_call(burst, is_threaded)
            # No burst is empty.
            enter_ns = begin_ns + 1 + int(values[CYCLES] / CYCLES_PER_NS)
            leave_ns = enter_ns + CALL_NS
            records.append(f"{STATE}:{place}:{begin_ns}:{enter_ns}:{RUNNING}")
            records.append(f"{EVENT}:{place}:{enter_ns}:{call_type}:{entry}{in_burst}:{CALLER_LINE_TYPE}:{burst.site}")
            records.append(f"{EVENT}:{place}:{leave_ns}:{call_type}:{LEAVE}{in_call}")
            begin_ns = leave_ns
        duration_ns = max(duration_ns, begin_ns)
    lines = header_lines(duration_ns, len(run), is_threaded) + records
    return "\n".join(lines) + "\n"


def counter_values(burst: Burst, rng: Random) -> dict[str, float]:
    read = burst.instructions if burst.instructions_read is None else burst.instructions_read
    # Spinning takes time, and so does work that the counter misses.
    executed = max(read, burst.instructions)
    cycles = executed * rng.lognormvariate(0, CYCLES_DEVIATION)
    return {INSTRUCTIONS: read, CYCLES: cycles, B: burst.b, TRUE_B: burst.b}


def closing_call(burst: Burst, is_threaded: bool) -> tuple[int, str]:
    if is_threaded:
        return OPENMP_BARRIER
    is_end_of_step = burst.site == SITES
    return ALLREDUCE if is_end_of_step else SEND


def header_lines(duration_ns: int, width: int, is_threaded: bool) -> list[str]:
    """For `width` threads of one rank, or for as many ranks and their one communicator."""
    opening = f"#Paraver (01/01/2026 at 00:00):{duration_ns}_ns:0:1"
    if is_threaded:
        return [f"{opening}:1({width}:1),0"]
    tasks = ",".join(["1:1"] * width)
    members = ":".join(str(task) for task in range(1, width + 1))
    return [f"{opening}:{width}({tasks}),1", f"c:1:{WORLD}:{width}:{members}"]


def labels_text(counters: Counters) -> str:
    names = "".join(f"7 {event_type} {name} [text]\n" for event_type, name in counters.items())
    sites = "".join(f"{site} app.c:{site} [app.c:{site}, app]\n" for site in range(1, EXTRA_SITE + 1))
    return f"EVENT_TYPE\n{names}\nEVENT_TYPE\n0 {CALLER_LINE_TYPE} Caller line\nVALUES\n{sites}"

"""Writes an archive with samples as Score-P's are, through the official library. Debian's Python has that."""

import sys

import otf2
from otf2.enums import Base, InterruptGeneratorMode, LocationGroupType, LocationType, Paradigm

MS = 1_000_000

with otf2.writer.open(sys.argv[1], timer_resolution=1000 * MS) as archive:
    known = archive.definitions
    node = known.system_tree_node("node")
    process = known.location_group("rank", system_tree_parent=node, location_group_type=LocationGroupType.PROCESS)
    events = archive.event_writer_from_location(known.location("thread", type=LocationType.CPU_THREAD, group=process))
    timer = known.interrupt_generator("timer", InterruptGeneratorMode.TIME, Base.DECIMAL, -6, 2000)
    misses = known.interrupt_generator("PAPI_L2_DCM", InterruptGeneratorMode.COUNT, Base.DECIMAL, 0, 1000)
    main = known.calling_context(known.region("main", paradigm=Paradigm.SAMPLING), None, None)
    line = known.source_code_location("/src/cg.c", 12)
    solve = known.calling_context(known.region("solve(int)", paradigm=Paradigm.SAMPLING), line, main)
    barrier = known.calling_context(known.region("MPI_Barrier", paradigm=Paradigm.MPI), None, main)
    for step in range(3):
        for tick in range(0, 8, 2):
            events.calling_context_sample((10 * step + tick) * MS, solve, 2, timer)
        events.calling_context_sample((10 * step + 7) * MS, solve, 1, misses)
        events.calling_context_enter((10 * step + 8) * MS, barrier, 2)
        events.calling_context_sample((10 * step + 8) * MS + 1, barrier, 1, timer)
        events.calling_context_leave((10 * step + 9) * MS, barrier)

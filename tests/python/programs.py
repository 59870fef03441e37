"""Made-up programs whose cycles follow a known law."""

import random

import burstlake

BURSTS = 400
SETS = {"a": ["PAPI_L1_DCM"], "b": ["PAPI_L2_DCM"], "c": ["PAPI_BR_MSP"]}
ONE_RUN = {"all": [name for [name] in SETS.values()]}


def program(folder, seed, size=1, with_cycles=True, miss_rate=0.01, miss_cycles=50, runs=SETS):
    """A merged lake. Both kinds of miss cost cycles, each as much, and a wrong branch costs none."""
    draw = random.Random(seed)
    bursts = []
    for _ in range(BURSTS):
        work = size * draw.randrange(100_000, 200_000)
        counts = {name: draw.randrange(round(work * miss_rate)) for [name] in SETS.values()}
        cycles = work // 2 + miss_cycles * (counts["PAPI_L1_DCM"] + counts["PAPI_L2_DCM"])
        bursts.append({"PAPI_TOT_INS": work, "PAPI_TOT_CYC": cycles, **counts})
    folder.mkdir()
    for run, own in runs.items():
        types = dict(enumerate(["PAPI_TOT_INS", *["PAPI_TOT_CYC"] * with_cycles, *own], 42000001))
        zeros = "".join(f":{type}:0" for type in types)
        lines = ["#Paraver (01/01/2026 at 00:00):1_ns:0:1:1(1:1),1", "c:1:1:1:1"]
        now = 0
        for burst in [bursts[0], *bursts]:
            enter = now + burst["PAPI_TOT_CYC"] // 2
            values = "".join(f":{type}:{burst[name]}" for type, name in types.items())
            lines += [f"1:0:1:1:1:{now}:{enter}:1", f"2:0:1:1:1:{enter}:50000002:10:50100004:1{values}"]
            now = enter + 10
            lines.append(f"2:0:1:1:1:{now}:50000002:0{zeros}")
        (folder / f"{run}.prv").write_text("\n".join(lines) + "\n")
        (folder / f"{run}.pcf").write_text("EVENT_TYPE\n" + "".join(f"7 {t} {name}\n" for t, name in types.items()))
    lake = burstlake.Lake(folder / "lake")
    lake.merge(*sorted(folder.glob("*.prv")))
    return lake

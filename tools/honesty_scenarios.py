"""The situations that honesty.py scores: what each run does, and what a merge of the runs must reach.

A scenario's name is part of its seed. So a new name, or another order of random draws, gives other runs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

INSTRUCTIONS = "PAPI_TOT_INS"
CYCLES = "PAPI_TOT_CYC"
# A step of the program has one burst at each call site. Sites count from 1.
SITES = 5
STEPS = 200
# A site that is not part of a step.
EXTRA_SITE = 9
# The mean instructions at site s are 10^(3 + 0.6 s): from 4,000 to a million.
BASE_EXPONENT = 3
EXPONENT_PER_SITE = 0.6
B_PER_INSTRUCTION = 0.1


@dataclass(frozen=True)
class Burst:
    site: int
    instructions: float
    # The quantity that the merge must carry over to the base.
    b: float
    # What the counter shows, where that is not the work.
    instructions_read: float | None = None
    has_readings: bool = True


# The bursts of each rank.
Run = list[list[Burst]]


@dataclass(frozen=True)
class Scenario:
    # The first is the base.
    runs: list[Run]
    shared_counters: tuple[str, ...] = (INSTRUCTIONS, CYCLES)
    min_right_percent: float = 0
    min_stated_percent: float = 0
    may_refuse: bool = False
    # A run's lists are then the OpenMP threads of one rank.
    is_threaded: bool = False


Maker = Callable[[Random], Scenario]
SCENARIOS: dict[str, Maker] = {}


def scenario(make: Maker) -> Maker:
    SCENARIOS[make.__name__.replace("_", "-")] = make
    return make


def program(rng: Random, ranks: int = 4, steps: int = STEPS, spread: float = 0.5) -> Run:
    """Sites of different sizes, whose work varies by the share `spread` from step to step."""
    sites = list(range(1, SITES + 1)) * steps
    return [[random_burst(rng, site, spread) for site in sites] for _ in range(ranks)]


def random_burst(rng: Random, site: int, spread: float) -> Burst:
    mean_instructions = 10 ** (BASE_EXPONENT + EXPONENT_PER_SITE * site)
    instructions = int(mean_instructions * rng.uniform(1 - spread, 1 + spread))
    # B varies on its own as well, so the instructions do not give it away.
    b_spread = B_PER_INSTRUCTION * spread
    b_per_instruction = rng.uniform(B_PER_INSTRUCTION - b_spread, B_PER_INSTRUCTION + b_spread)
    return Burst(site, instructions, instructions * b_per_instruction)


def changed(run: Run, change: Callable[[Burst], Burst]) -> Run:
    return [[change(burst) for burst in rank] for rank in run]


def scaled(run: Run, factor: float) -> Run:
    return changed(run, lambda burst: replace(burst, instructions=burst.instructions * factor, b=burst.b * factor))


def only_steps(run: Run, begin: int, end: int) -> Run:
    return [rank[begin * SITES : end * SITES] for rank in run]


def dealt_anew(run: Run, rng: Random) -> Run:
    """Each step's pieces of work land on other ranks."""
    dealt: Run = [[] for _ in run]
    for pieces in zip(*run, strict=True):
        shuffled = rng.sample(pieces, len(pieces))
        for rank, piece in zip(dealt, shuffled, strict=True):
            rank.append(piece)
    return dealt


@scenario
def same_work(rng: Random) -> Scenario:
    work = program(rng)
    return Scenario([work, work], min_right_percent=99.9, min_stated_percent=98)


@scenario
def same_work_only_cycles(rng: Random) -> Scenario:
    work = program(rng)
    return Scenario([work, work], shared_counters=(CYCLES,), min_right_percent=99, min_stated_percent=90)


@scenario
def steady_work_nothing_shared(rng: Random) -> Scenario:
    work = program(rng, spread=0)
    return Scenario([work, work], shared_counters=(), min_right_percent=99.9, min_stated_percent=90)


@scenario
def noisy_anchor(rng: Random) -> Scenario:
    """Each reading includes some instructions of the tracer."""
    min_excess, max_excess = 100, 500

    def with_noise(burst: Burst) -> Burst:
        excess = rng.randint(min_excess, max_excess)
        return replace(burst, instructions_read=burst.instructions + excess)

    work = program(rng)
    runs = [changed(work, with_noise), changed(work, with_noise)]
    return Scenario(runs, min_right_percent=98, min_stated_percent=90)


@scenario
def spinning_at_two_sites(rng: Random) -> Scenario:
    """Busy waiting adds instructions that are not work."""
    spinning_sites = (2, 4)
    max_factor = 3

    def with_spinning(burst: Burst) -> Burst:
        if burst.site not in spinning_sites:
            return burst
        return replace(burst, instructions_read=burst.instructions * rng.uniform(1, max_factor))

    work = program(rng)
    runs = [changed(work, with_spinning), changed(work, with_spinning)]
    return Scenario(runs, min_right_percent=95)


@scenario
def thirty_runs_with_interrupts(rng: Random) -> Scenario:
    """An interrupt is rare in one run, but a quarter of the bursts meet one in some run."""
    chance = 0.01
    added_share, added_instructions = 0.2, 5000

    def with_interrupt(burst: Burst) -> Burst:
        if rng.random() >= chance:
            return burst
        read = burst.instructions + added_share * burst.instructions + added_instructions
        return replace(burst, instructions_read=read)

    work = program(rng, steps=60)
    runs = [changed(work, with_interrupt) for _ in range(30)]
    return Scenario(runs, min_right_percent=99.5, min_stated_percent=95)


@scenario
def one_bad_repeat(rng: Random) -> Scenario:
    """Three runs read B, and the first of them is wrong."""
    error_factor = 10
    work = program(rng)
    bad = changed(work, lambda burst: replace(burst, b=error_factor * burst.b))
    return Scenario([work, bad, work, work], min_right_percent=99, min_stated_percent=90)


@scenario
def work_moves(rng: Random) -> Scenario:
    work = program(rng)
    return Scenario([work, dealt_anew(work, rng)], min_right_percent=85)


@scenario
def work_moves_only_cycles(rng: Random) -> Scenario:
    work = program(rng)
    return Scenario([work, dealt_anew(work, rng)], shared_counters=(CYCLES,))


@scenario
def random_work(rng: Random) -> Scenario:
    return Scenario([program(rng), program(rng)], may_refuse=True)


@scenario
def random_work_nothing_shared(rng: Random) -> Scenario:
    return Scenario([program(rng), program(rng)], shared_counters=(), may_refuse=True)


@scenario
def twice_the_work(rng: Random) -> Scenario:
    work = program(rng)
    return Scenario([work, scaled(work, 2)], may_refuse=True)


@scenario
def five_percent_more_work(rng: Random) -> Scenario:
    work = program(rng)
    return Scenario([work, scaled(work, 1.05)], may_refuse=True)


@scenario
def tracing_starts_late(rng: Random) -> Scenario:
    """Both traces have the same length, so only the work shows that they are shifted."""
    late_steps = 20
    work = program(rng, steps=STEPS + late_steps)
    base = only_steps(work, 0, STEPS)
    late = only_steps(work, late_steps, STEPS + late_steps)
    return Scenario([base, late], min_right_percent=85)


@scenario
def half_a_run(rng: Random) -> Scenario:
    work = program(rng)
    return Scenario([work, only_steps(work, 0, STEPS // 2)], min_right_percent=49)


@scenario
def anchor_reads_zero(rng: Random) -> Scenario:
    """The runs do the same work at one site. Everywhere else the work differs, and both counters read 0."""
    counted_site = 1

    def blinded(burst: Burst) -> Burst:
        return burst if burst.site == counted_site else replace(burst, instructions_read=0)

    work = program(rng)
    unrelated = program(rng)
    other = []
    for own_rank, unrelated_rank in zip(work, unrelated, strict=True):
        pairs = zip(own_rank, unrelated_rank, strict=True)
        other.append([own if own.site == counted_site else stranger for own, stranger in pairs])
    runs = [changed(work, blinded), changed(other, blinded)]
    return Scenario(runs, shared_counters=(INSTRUCTIONS,), min_right_percent=19)


@scenario
def rank_without_counters(rng: Random) -> Scenario:
    """The rank that lacks B is unlike the others, so a value borrowed from them is wrong."""
    b_factor = 3
    first, *others = program(rng, ranks=8, spread=0)
    unusual = [replace(burst, b=b_factor * burst.b) for burst in first]
    unread = [replace(burst, has_readings=False) for burst in unusual]
    return Scenario([[unusual, *others], [unread, *others]], min_right_percent=87)


@scenario
def site_only_in_the_base(rng: Random) -> Scenario:
    """Halfway through, the base has one burst that takes most of its time."""
    giant = Burst(EXTRA_SITE, instructions=1e10, b=1e8)
    middle = STEPS // 2 * SITES
    work = program(rng, spread=0)
    base = [[*rank[:middle], giant, *rank[middle:]] for rank in work]
    return Scenario([base, work], min_right_percent=99)


@scenario
def other_thread_count(rng: Random) -> Scenario:
    """The same work is shared by two threads, and then by four."""
    work = program(rng, ranks=1)
    runs = [scaled(work, 1 / threads) * threads for threads in (2, 4)]
    return Scenario(runs, is_threaded=True, may_refuse=True)

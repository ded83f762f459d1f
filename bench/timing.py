"""Times calls side by side, on a machine whose speed drifts."""

import statistics
import time
import timeit
from collections.abc import Callable

Job = Callable[[], object]


def once(job: Job) -> float:
    return timeit.timeit(job, number=1)


def in_turns(*jobs: Job, rounds: int = 3) -> list[float]:
    """The median seconds of each. Jobs of different libraries may be mixed."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, times, strict=True):
            # The threads of the last library spin for a while.
            time.sleep(0.2)
            turn = [once(job)]
            while sum(turn) < 0.3:
                turn.append(once(job))
            own.append(statistics.median(turn))
    return [statistics.median(own) for own in times]


def time_ratio(first: Job, second: Job, seconds: float = 3) -> float:
    """Of two of our own jobs: the median over rounds in an order that a drift treats alike."""
    ratios: list[float] = []
    total = 0.0
    while len(ratios) < 3 or total < seconds:
        times = [once(job) for job in (first, second, second, first)]
        ratios.append((times[0] + times[3]) / (times[1] + times[2]))
        total += sum(times)
    return statistics.median(ratios)

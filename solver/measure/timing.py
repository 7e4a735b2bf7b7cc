"""Timing loaded models."""

import statistics
import time

from quantsat.solver.measure.running import Runner
from quantsat.solver.samples.feeds import Feed

_FEWEST_TIMINGS, _MOST_TIMINGS = 7, 101


def seconds_of(runner: Runner, feed: Feed) -> float:
    """The time of a run that follows another, as caches are warm in steady use."""
    runner.run(feed)
    start = time.perf_counter()
    runner.run(feed)
    return time.perf_counter() - start


def time_ratio(candidate: Runner, original: Runner, feed: Feed, seconds: float) -> float:
    """The candidate's time over the original's. Runs alternate, so that other load hits both."""
    ratios: list[float] = []
    end = time.perf_counter() + seconds
    while len(ratios) < _FEWEST_TIMINGS or (
        len(ratios) < _MOST_TIMINGS and time.perf_counter() < end
    ):
        ratios.append(seconds_of(candidate, feed) / seconds_of(original, feed))
    return statistics.median(ratios)

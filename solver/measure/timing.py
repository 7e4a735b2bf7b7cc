"""Timing loaded models."""

import statistics
import time

from quantsat.solver.measure.running import Decoder, Runner
from quantsat.solver.samples.feeds import Feed

_FEWEST_TIMINGS, _MOST_TIMINGS = 7, 101
_PROMPTS = 3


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


def prompt_ratio(candidate: Runner, original: Runner, feed: Feed) -> float | None:
    """The same for decoders' prompts, which are long enough to need no warming up."""
    if not (isinstance(candidate, Decoder) and isinstance(original, Decoder)):
        return None

    def seconds(decoder: Decoder) -> float:
        start = time.perf_counter()
        decoder.prompt(feed)
        return time.perf_counter() - start

    return statistics.median(seconds(candidate) / seconds(original) for _ in range(_PROMPTS))

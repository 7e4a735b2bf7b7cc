"""Telling the user how far a job has come."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

R = TypeVar("R")

Progress = Callable[[str, float], None]
"""Takes the name of the current step, and how much of the whole job is done, from 0 to 1."""


def quietly(step: str, done: float) -> None:
    """The progress that tells nobody."""


def reporting(
    results: Iterable[R], count: int, progress: Progress, step: str, start: float, end: float
) -> Iterator[R]:
    """Pass results on, moving the progress from `start` to `end` over `count` of them."""
    progress(step, start)
    for done, result in enumerate(results, 1):
        progress(step, start + (end - start) * min(done / max(count, 1), 1))
        yield result

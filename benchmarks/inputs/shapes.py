"""The shapes of generated graphs."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


def source(made: Sequence[T], shape: str, random: Random) -> T:
    """What a step builds on: the first value if wide, the last if deep, or else a random one."""
    if shape in ("wide", "deep"):
        return made[0 if shape == "wide" else -1]
    return made[int(len(made) * random.random() ** 3)]

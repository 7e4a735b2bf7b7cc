"""Which samples calibrate, and which are held out to judge the result."""

from dataclasses import dataclass

import numpy as np

_HELD_OUT_SHARE = 4
MOST_HELD_OUT = 256


@dataclass(frozen=True)
class Split:
    calibration: list[int]
    held_out: list[int]

    @classmethod
    def of(cls, count: int) -> "Split":
        """A fixed shuffle, as samples often come sorted."""
        order = np.random.default_rng(0).permutation(count).tolist()
        held = min(max(count // _HELD_OUT_SHARE, 1), MOST_HELD_OUT)
        return cls(order[held:], order[:held])

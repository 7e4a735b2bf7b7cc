"""Probing any number of tensors with a bounded number of runs.

Each run takes time in step with the model's size, so one for each tensor would take its square.
"""

import math
from collections.abc import Callable, Container, Sequence
from typing import TypeVar

from quantsat.solver.progress import Progress, reporting
from quantsat.solver.workers import in_parallel

T = TypeVar("T")

_MOST_GROUPS = 256


def noise_of_each(
    tensors: Sequence[T],
    probe: Callable[[Sequence[T]], float],
    progress: Progress,
    span: tuple[float, float],
    apart: Container[T] = (),
    most_groups: int = _MOST_GROUPS,
) -> dict[T, float]:
    """`probe` gives the noise from changing some tensors together.

    If the tensors are many, neighbours are probed together and share their noise equally, but for
    those that must be kept `apart`. A few tensors often cause most of the noise, so the members of
    the noisiest groups are then probed alone.
    """
    joinable = [tensor for tensor in tensors if tensor not in apart]
    size = math.ceil(len(joinable) / most_groups) or 1
    groups = [joinable[start : start + size] for start in range(0, len(joinable), size)]
    groups += ([tensor] for tensor in tensors if tensor in apart)
    totals = reporting(in_parallel(probe, groups), len(groups), progress, "price", *span)
    noises = {
        tensor: total / len(group)
        for group, total in zip(groups, totals, strict=True)
        for tensor in group
    }
    if size > 1:
        noisiest = sorted(joinable, key=lambda tensor: -noises[tensor])[: most_groups // 2]
        noises.update(zip(noisiest, in_parallel(lambda t: probe([t]), noisiest), strict=True))
    return noises

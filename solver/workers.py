"""Using several cores in a way that leaves every result the same as on one."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")

# Each worker holds a batch of activations or a copy of a weight.
_MOST_WORKERS = 8


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in order, and never more than a few items ahead of the caller."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, _MOST_WORKERS)
    pending: deque[Future[R]] = deque()
    # Users' tensors may hold NaN or overflow. The results are checked for that, not each step.
    pool = ThreadPoolExecutor(workers, initializer=lambda: np.seterr(all="ignore"))
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

"""Using several cores in a way that leaves every result the same as on one."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")

# Each worker holds a batch of activations or a copy of a weight.
_MOST_WORKERS = 8


def in_parallel(function: Callable[[T], R], items: Collection[T]) -> Iterator[R]:
    """Like `map`. One slow item does not hold up the work on those after it."""
    with _pool() as pool:
        yield from pool.map(function, items)


def streamed(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `in_parallel`, for items or results that are too large to hold all at once."""
    pending: deque[Future[R]] = deque()
    with _pool() as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _worker_count():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def _pool() -> Iterator[ThreadPoolExecutor]:
    # Users' tensors may hold NaN or overflow. The results are checked for that, not each step.
    pool = ThreadPoolExecutor(_worker_count(), initializer=lambda: np.seterr(all="ignore"))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS)

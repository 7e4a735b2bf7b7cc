"""Python's cycle collector rescans a growing module again and again, and finds nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Fewer new objects than this are quick to scan. An op is about five.
_FEW = 10_000
# Past this many, some of them are likely to be modules that nobody holds any more.
_MOST_UNSCANNED = 1_000_000

_unscanned: list[int] = []
"""How many objects each piece of work has made since the last scan."""


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and keeps them. It also serves as a decorator."""
    if not gc.isenabled():
        yield
        return
    if sum(_unscanned[:-1]) > _MOST_UNSCANNED:  # The latest are most likely still in use.
        gc.collect()
        _unscanned.clear()
    gc.disable()
    try:
        yield
    finally:
        # This makes the new objects old without a scan. It would also thaw a program's own freeze.
        if (count := gc.get_count()[0]) > _FEW and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
            _unscanned.append(count)
        gc.enable()

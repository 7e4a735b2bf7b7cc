"""Python's cycle collector rescans a growing module again and again, and finds nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Fewer new objects than this are quick to scan. An op is about five.
_FEW = 10_000
# Past this many, some of them are likely to be modules that nobody holds any more.
_MOST_UNSCANNED = 1_000_000

_unscanned = 0


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and keeps them. It also serves as a decorator."""
    global _unscanned
    if not gc.isenabled():
        yield
        return
    if _unscanned > _MOST_UNSCANNED:
        gc.collect()
        _unscanned = 0
    gc.disable()
    try:
        yield
    finally:
        # This makes the new objects old without a scan. It would also thaw a program's own freeze.
        if (count := gc.get_count()[0]) > _FEW and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
            _unscanned += count
        gc.enable()

"""Locks between processes, which end with their holder however it dies."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Lock a file, which its holder may replace or remove.

    Without `wait`, a lock that is taken raises `BlockingIOError`.
    """
    if sys.platform == "win32":  # It has no advisory locks, and runs no service.
        yield
        return
    import fcntl

    how = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, how)
            if _still_names(path, descriptor):
                yield
                return
        finally:
            os.close(descriptor)


def _still_names(path: Path, descriptor: int) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    return False

"""A service's home folder: private to its user, with a scratch folder for each live process."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from quantsat.solver.locks import locked

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
# The home itself may be a folder that holds other things too.
_OUR_ENTRIES = ("blobs", "cache", "scratch", "jobs.sqlite*")


def keep_private(home: Path) -> None:
    """Close what is there to other users, and whatever this process and its children add."""
    os.umask(_OTHERS)
    for entry in (entry for pattern in _OUR_ENTRIES for entry in home.glob(pattern)):
        for path in (entry, *entry.rglob("*")):
            with suppress(FileNotFoundError):  # another process is cleaning up
                found = path.stat()
                if found.st_mode & _OTHERS and found.st_uid == os.geteuid():
                    path.chmod(stat.S_IMODE(found.st_mode) & ~_OTHERS)


@contextmanager
def claim_scratch(home: Path) -> Iterator[Path]:
    """An empty folder that no live process holds: after a restart, the same one as before."""
    (home / "scratch").mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        folders = (home / "scratch" / str(slot) for slot in count())
        yield next(folder for folder in folders if _take(folder, held))


def sweep_scratch(home: Path) -> None:
    """Empty the folders of processes that were killed, and never came back to do so."""
    for folder in {left.parent for left in home.glob("scratch/*/*")}:
        with ExitStack() as held:
            _take(folder, held)


def _take(folder: Path, held: ExitStack) -> bool:
    try:
        held.enter_context(locked(folder.with_suffix(".lock"), wait=False))
    except BlockingIOError:
        return False
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    return True

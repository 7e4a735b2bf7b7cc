"""Where the analysis cache is, and keeping it within its age and size."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from quantsat.app.settings import CacheSettings, load_settings
from quantsat.ir.drafts import blaming
from quantsat.solver.cache import make_private_folder, remove_unless_in_use


@contextmanager
def local_cache() -> Iterator[Path]:
    """The cache of a run in this process. With no home to write to, it lasts for the run."""
    settings = load_settings(CacheSettings)
    with ExitStack() as stack:
        # What else a run writes names itself in an error.
        stack.enter_context(blaming(Path(gettempdir())))
        with suppress(OSError):
            make_private_folder(settings.cache)
        if os.access(settings.cache, os.W_OK):
            stack.callback(prune_cache, settings)
            yield settings.cache
        else:
            yield Path(stack.enter_context(TemporaryDirectory()))


def prune_cache(settings: CacheSettings) -> None:
    """Remove analyses past the retention period, and the least recently used past the size."""
    entries = []
    for folder in [*settings.cache.glob("analysis/*"), *settings.cache.glob("owners/*/analysis/*")]:
        with suppress(FileNotFoundError):  # another process is pruning too
            size = sum(file.stat().st_size for file in folder.rglob("*"))
            entries.append((time.time() - folder.stat().st_mtime, size, folder))
    total = 0
    for age, size, folder in sorted(entries):
        is_due = age > settings.retention_seconds or total + size > settings.max_cache
        if not (is_due and remove_unless_in_use(folder)):
            total += size

"""Keeps the analysis cache within its age and size."""

import shutil
import time
from contextlib import suppress

from quantsat.app.settings import Settings


def prune_cache(settings: Settings) -> None:
    """Remove analyses past the retention period, and the least recently used past the size."""
    entries = []
    for folder in (settings.cache / "analysis").glob("*"):
        with suppress(FileNotFoundError):  # another process is pruning too
            size = sum(file.stat().st_size for file in folder.rglob("*"))
            entries.append((time.time() - folder.stat().st_mtime, size, folder))
    total = 0
    for age, size, folder in sorted(entries):
        total += size
        may_be_in_use = age < settings.job_seconds
        if not may_be_in_use and (age > settings.retention_seconds or total > settings.max_cache):
            shutil.rmtree(folder, ignore_errors=True)

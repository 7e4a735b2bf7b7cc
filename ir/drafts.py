"""Writing a file whole or not at all."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


def draft_beside(path: Path) -> Path:
    return path.with_name(f".quantsat-{os.urandom(8).hex()}.part")


@contextmanager
def drafted(path: Path, *, private: bool = False) -> Iterator[Path]:
    """A draft that takes a file's place only once it is whole.

    A link stays a link, and the file keeps its mode. A new, `private` one is its user's alone.
    """
    real = path.resolve()
    draft = draft_beside(real)
    mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o600 if private else None
    with blaming(path, draft):
        try:
            draft.touch(0o666 if mode is None else 0o600)
            yield draft
            if mode is not None:
                draft.chmod(mode)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def blaming(path: Path, scratch: Path | None = None) -> Iterator[None]:
    """Name `path` in an error that names no file, as a full disk's does, or one in `scratch`."""
    try:
        yield
    except OSError as error:
        if error.errno in FULL_DISK and error.filename2:  # A copy names its source first.
            error.filename, error.filename2 = error.filename2, None
        if not isinstance(error.filename, str | Path):
            error.filename = str(path) if error.errno in FULL_DISK else error.filename
        elif scratch and Path(error.filename).is_relative_to(scratch):
            error.filename, error.filename2 = str(path), None
        raise

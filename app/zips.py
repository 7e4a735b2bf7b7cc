"""Folders as they cross HTTP."""

import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

from quantsat.ir.errors import InputError, LimitError
from quantsat.solver.samples.files import is_hidden
from quantsat.solver.samples.unpacking import Allowance, as_archive, reading

_MOST_FILES = 10_000


def zipped(members: Mapping[str, Path], archive: Path) -> Path:
    """The same files always give the same zip, so that the server recognises it."""
    with zipfile.ZipFile(archive, "w") as zip:
        for name, file in members.items():
            member = zipfile.ZipInfo(name.encode(errors="backslashreplace").decode())
            member.file_size = file.stat().st_size
            with file.open("rb") as source, zip.open(member, "w") as destination:
                shutil.copyfileobj(source, destination)
    return archive


def unzipped(archive: Path, folder: Path) -> Path:
    """A zip of a folder's files, or of the folder itself. No name can lead out of `folder`."""
    with archive.open("rb") as stream:
        with reading(archive.name):
            zip = as_archive(archive.name, stream, Allowance(archive.stat().st_size))
        if zip is None:
            raise InputError("expected a zip of a folder", archive.name)
        if len(zip.namelist()) > _MOST_FILES:
            raise LimitError(f"the folder has over {_MOST_FILES:,} files", archive.name)
        folder.mkdir()
        for name in (name for name in zip.namelist() if not is_hidden(name)):
            with reading(f"{folder.name}/{name}"):
                zip.extract(name, folder)
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder

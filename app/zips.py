"""Folders as they cross HTTP."""

import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path


def zipped(members: Mapping[str, Path], archive: Path) -> Path:
    """The same files always give the same zip, so that the server recognises it."""
    with zipfile.ZipFile(archive, "w") as zip:
        for name, file in members.items():
            member = zipfile.ZipInfo(name.encode(errors="backslashreplace").decode())
            member.file_size = file.stat().st_size
            with file.open("rb") as source, zip.open(member, "w") as destination:
                shutil.copyfileobj(source, destination)
    return archive

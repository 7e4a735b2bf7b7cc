"""Which files hold a user's samples: one file, or those of a folder or of a zip of one."""

import io
import re
import stat
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from quantsat.ir.errors import InputError
from quantsat.solver.samples.arrays import Arrays, arrays_in
from quantsat.solver.samples.unpacking import Allowance, as_archive, reading

MAX_SAMPLES = 1_000_000
FORMS = ".npz, .npy or .safetensors arrays, .txt or .jsonl text, or a folder of images or audio"

_ZIPPED = "samples/"  # It tells a zip of .npy files from an .npz. Errors leave it out.
_HEAD_BYTES = 1 << 12


class Medium(Enum):
    """What a file holds, with the extensions that say so."""

    NAMED_ARRAYS = (".npz", ".safetensors")
    ARRAY = (".npy",)
    IMAGE = (
        *(".avif", ".bmp", ".gif", ".heic", ".jfif", ".jpeg", ".jpg"),
        *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
    )
    AUDIO = (".flac", ".mp3", ".ogg", ".wav")
    JSON_LINES = (".jsonl", ".ndjson")
    TEXT = (".txt", ".text")
    TABLE = (".csv", ".tsv")


_MEDIA = {suffix: medium for medium in Medium for suffix in medium.value}
_ONE_SAMPLE_EACH = (Medium.ARRAY, Medium.IMAGE, Medium.AUDIO)


@dataclass(frozen=True)
class SampleFile:
    place: str
    medium: Medium
    stream: IO[bytes]
    arrays: Arrays
    is_stacked: bool = False
    """Whether its arrays have the sample index first."""


def sample_files(path: Path) -> Generator[SampleFile]:
    """The files that hold the samples, in order. Each is open until the next is taken."""
    if path.is_dir():
        files = all_files(path)
        allowance = Allowance(sum(file.stat().st_size for file in files.values()))
        yield from _members(path.name, list(files), lambda n: files[n].open("rb"), allowance)
        return
    with reading(path.name), path.open("rb") as stream:
        allowance = Allowance(size := path.stat().st_size)
        archive = as_archive(path.name, stream, allowance)
        if archive and not _is_npz(path, archive.namelist()):
            names = [member.filename for member in archive.infolist() if not member.is_dir()]
            yield from _members(path.name, names, lambda n: io.BytesIO(archive.read(n)), allowance)
        elif (arrays := arrays_in(path.name, stream, Allowance(size))) is not None:
            yield SampleFile(path.name, Medium.NAMED_ARRAYS, stream, arrays, is_stacked=True)
        else:
            yield _opened(
                path.name, medium_of(path.name) or _sniffed(path, stream), stream, allowance
            )


def files_in(folder: Path) -> dict[str, Path]:
    """The files of a folder that are read as samples, by their names in it. Links are followed."""
    files = all_files(folder)
    _, names = _chosen(folder.name, list(files), lambda name: files[name].open("rb"))
    return {name: files[name] for name in names}


def as_members(path: Path) -> dict[str, Path] | None:
    """The files that a zip of the samples has, by name. None for a file that needs no name."""
    if path.is_dir():
        return {_ZIPPED + name: file for name, file in files_in(path).items()}
    return (
        {_ZIPPED + path.name.lstrip("."): path}
        if needs_processor(path) and medium_of(path.name)
        else None
    )


def needs_processor(path: Path) -> bool:
    with closing(sample_files(path)) as files:
        return any(not file.arrays for file in islice(files, 1))


def medium_of(name: str) -> Medium | None:
    return _MEDIA.get(PurePosixPath(name).suffix.lower())


def is_hidden(name: str) -> bool:
    """What people, file managers and file systems leave in a folder for themselves."""
    return any(part.startswith((".", "__MACOSX", "lost+found")) for part in name.split("/"))


def all_files(folder: Path) -> Mapping[str, Path]:
    files = _walk(folder, visited=set(folder.resolve().parents))
    return {file.relative_to(folder).as_posix(): file for file in files}


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Enters no folder twice, so that links cannot lead it in circles."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    with reading(str(folder)):
        entries = sorted(entry for entry in folder.iterdir() if not is_hidden(entry.name))
    for entry in entries:
        with reading(str(entry)):
            mode = entry.stat().st_mode
        if stat.S_ISDIR(mode):
            yield from _walk(entry, visited)
        elif stat.S_ISREG(mode):
            yield entry


def _is_npz(path: Path, names: list[str]) -> bool:
    """An .npz is a zip of .npy files too, but in no subfolder."""
    is_foldered = path.suffix.lower() != ".npz" and names and all("/" in name for name in names)
    return all(name.endswith(".npy") for name in names) and not is_foldered


def _sniffed(path: Path, stream: IO[bytes]) -> Medium:
    """An upload has no name to go by."""
    stream.seek(0)
    head = stream.read(_HEAD_BYTES)
    if path.suffix or b"\0" in head or not head:
        raise InputError(f"expected {FORMS}", path.name)
    return Medium.JSON_LINES if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head) else Medium.TEXT


def _members(
    container: str, names: list[str], open_member: Callable[[str], IO[bytes]], allowance: Allowance
) -> Iterator[SampleFile]:
    medium, chosen = _chosen(container, names, open_member)
    for name in chosen:
        place = f"{container}/{name.removeprefix(_ZIPPED)}"
        with reading(place), open_member(name) as stream:
            yield _opened(place, medium, stream, allowance)


def _opened(place: str, medium: Medium, stream: IO[bytes], allowance: Allowance) -> SampleFile:
    has_arrays = medium in (Medium.NAMED_ARRAYS, Medium.ARRAY)
    arrays = arrays_in(place, stream, allowance) if has_arrays else {}
    if has_arrays and not arrays:
        raise InputError("expected an .npz, .npy or .safetensors file", place)
    if not has_arrays:
        stream.seek(0)
    return SampleFile(place, medium, stream, arrays or {})


def _chosen(
    container: str, names: list[str], open_member: Callable[[str], IO[bytes]]
) -> tuple[Medium, list[str]]:
    """One medium's files. Notes, labels, covers and what file managers leave are passed over."""

    def medium_in(name: str) -> Medium | None:
        if medium := medium_of(name):
            return medium
        place = f"{container}/{name}"
        with reading(place), open_member(name) as stream:
            arrays = arrays_in(place, stream, Allowance(stream.seek(0, io.SEEK_END)))
            return Medium.NAMED_ARRAYS if arrays else None

    media = {name: medium_in(name) for name in names if not is_hidden(name)}
    counts = Counter(media.values())
    commonest = max(_ONE_SAMPLE_EACH, key=counts.__getitem__)
    preferred = Medium.NAMED_ARRAYS, commonest, Medium.JSON_LINES, Medium.TEXT, Medium.TABLE
    medium = next(filter(counts.__getitem__, preferred), Medium.NAMED_ARRAYS)
    return medium, sorted((name for name in media if media[name] is medium), key=_natural_order)


def _natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """Sorts 2.npz before 10.npz."""
    parts = [part.lstrip("0") for part in re.split(r"([0-9]+)", name)]
    return [(len(part) * (index % 2), part) for index, part in enumerate(parts)], name

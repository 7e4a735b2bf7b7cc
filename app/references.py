"""Options that name a file. In-process they hold a path; over HTTP, a blob's digest."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from quantsat.app.demands import FILE_OPTIONS
from quantsat.ir.errors import InputError
from quantsat.ir.passes.contract import Options, OptionsT

DIGEST_PATTERN = "^[0-9a-f]{64}$"
Digest = Annotated[str, Field(pattern=DIGEST_PATTERN)]


def digest_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def blobs_in(options: Options) -> dict[str, str]:
    """The digests that a request's options hold. A path is refused, never opened."""
    references = _references(options)
    for option, value in references.items():
        if not re.fullmatch(DIGEST_PATTERN, value):
            raise _unexpected(option, value, "the digest of an uploaded blob")
    return references


def files_in(options: Options) -> list[Path]:
    """The files that options name in-process."""
    return [Path(value) for option, value in _references(options).items() if option != "processor"]


def with_digests(options: OptionsT, upload: Callable[[Path], str]) -> OptionsT:
    """The options as a client sends them. Only a processor may be a folder."""
    digests = {}
    for option, value in _references(options).items():
        if not (Path(value).is_file() or (option == "processor" and Path(value).is_dir())):
            raise _unexpected(option, value, "a file")
        digests[option] = upload(Path(value))
    return replace(options, **digests)


def with_files(options: OptionsT, copy_out: Callable[[str, str], Path]) -> OptionsT:
    """A request's options as the solver takes them. `copy_out` gets a digest and a file name."""
    paths = {
        option: str(copy_out(digest, FILE_OPTIONS[option]))
        for option, digest in blobs_in(options).items()
    }
    return replace(options, **paths)


def _references(options: Options) -> dict[str, str]:
    values = {option: getattr(options, option, None) for option in FILE_OPTIONS}
    return {
        option: value
        for option, value in values.items()
        if value is not None and not (option == "target" and value in _builtin_targets())
    }


def _unexpected(option: str, value: str, expected: str) -> InputError:
    if option == "target":
        expected = f"one of {', '.join(_builtin_targets())}, or {expected}"
    return InputError(f"expected {expected}, found {value!r}", f"options.{option}")


def _builtin_targets() -> list[str]:
    from quantsat.solver.targets import builtin_targets  # slow to import, and rarely needed

    return builtin_targets()

"""A command's outputs: checked before any work, and put in place only after all of it."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from quantsat.app.files import STREAM, is_device, printing, replacing
from quantsat.ir.drafts import blaming, draft_beside
from quantsat.ir.errors import InputError


def require_writable(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an output that has no folder, or would replace an input or another output."""
    taken: dict[Path, Path] = {}
    for output in _files(outputs):
        _require_place(output)
        for path in _with_data_file(output):
            if taken.setdefault(path.resolve(), path) is not path:
                raise InputError("would overwrite another output of this command", str(path))
    # Finding a model's data files takes time, which a first build is spared.
    if existing := [path for path in taken.values() if _is_file(path)]:
        for input in (file for path in _files(inputs) for file in _files_read(path)):
            for path in filter(input.samefile, existing):
                raise InputError(f"would overwrite the input '{input}'", str(path))


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """A path of the same name to write to. What is there at the end takes the output's place."""
    if output == STREAM:
        yield output
        return
    folder = _temporary_folder() if is_device(output) else draft_beside(output.resolve())
    with blaming(output, folder):
        try:
            folder.mkdir(0o700)
            yield folder / output.name
            _put_in_place(folder, output)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def all_staged(*outputs: Path | None) -> Iterator[list[Path]]:
    """A command writes and prints in here, so that one that fails at either leaves no output."""
    with ExitStack() as stack, printing():
        yield [stack.enter_context(staged(output or STREAM)) for output in outputs]


def _temporary_folder() -> Path:
    from tempfile import gettempdir  # rarely needed

    return draft_beside(Path(gettempdir(), "output"))


def _put_in_place(folder: Path, output: Path) -> None:
    written = {output.with_name(file.name): file for file in folder.iterdir()}
    # The data file goes first, so that the model never names one that is not there yet.
    for path, file in sorted(written.items(), reverse=True):
        with replacing(path) as draft:
            if is_device(draft):
                with file.open("rb") as source, draft.open("wb") as device:
                    shutil.copyfileobj(source, device)
            else:
                shutil.move(file, draft)
    for path in _with_data_file(output):
        if path not in written and _is_file(path):
            path.unlink()


def _files(paths: Iterable[Path | None]) -> Iterator[Path]:
    return (path for path in paths if path and path != STREAM)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path's own raises if `.data` makes a name too long)


def _is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def _with_data_file(output: Path) -> list[Path]:
    return [output, output.with_name(f"{output.name}.data")] if _is_onnx(output) else [output]


def _require_place(path: Path) -> None:
    if path.is_dir():
        raise InputError("is a folder, not a file", str(path))
    real = Path(os.path.realpath(path)) if path.is_symlink() and not path.exists() else path
    if real.is_symlink() and not real.exists():
        raise InputError("is a link that leads in a circle", str(path))
    if not real.parent.is_dir():
        raise InputError(f"the folder '{real.parent}' does not exist", str(path))
    if not os.access(real if real.exists() else real.parent, os.W_OK):
        raise InputError("may not be written to", str(path))


def _files_read(input: Path) -> Iterator[Path]:
    if input.is_dir():
        from quantsat.solver.samples.files import files_in  # slow to import

        yield from files_in(input).values()
    elif input.is_file():
        yield input
        if _is_onnx(input):
            from quantsat.ir.formats.onnx import external_files  # slow to import

            yield from external_files(input).values()

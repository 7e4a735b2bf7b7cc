"""A command's outputs: checked before any work, and put in place only after all of it."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from quantsat.app.files import STREAM, format_of, is_device, printing, replacing
from quantsat.ir.drafts import blaming, draft_beside
from quantsat.ir.errors import InputError

_LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")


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


def require_output_for(
    model: Path, output: Path, inputs: Iterable[Path | None], *others: Path | None
) -> None:
    """The same for a model's result, which is a folder if the model is, beside `others`."""
    from quantsat.solver.backends import output_formats

    if not model.is_dir():
        format_of(output, output_formats(model))
        require_writable([output, *others], [model, *inputs])
        return
    require_writable(others, inputs := [model, *inputs])
    real = output.resolve()
    for path in (each.resolve() for each in _files([*inputs, *others])):
        if path.is_relative_to(real) or (path == model.resolve() and real.is_relative_to(path)):
            raise InputError(f"may not hold '{path.name}', or lie in it", str(output))
    if not real.parent.is_dir() or not os.access(real.parent, os.W_OK):
        raise InputError(
            f"the folder '{real.parent}' is missing, or may not be written to", str(output)
        )
    if real.exists():
        _require_earlier_result(output, model)


def _require_earlier_result(output: Path, model: Path) -> None:
    """The folder is replaced whole, so it must hold nothing that the result would not."""
    if not output.is_dir():
        raise InputError("is a file, but a folder's result is a folder", str(output))
    for file in output.rglob("*"):
        name = re.sub(r"(?i)(?<=\.onnx)[._]data$", "", file.relative_to(output).as_posix())
        if not ((model / name).exists() or file.name in _LEFT_BY_FILE_MANAGERS):
            raise InputError(
                f"would be replaced, but it holds '{name}', which is no part of a result",
                str(output),
            )


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """A path of the same name to write to. What is there at the end takes the output's place."""
    if output == STREAM:
        yield output
        return
    is_pipe = is_device(output) and not output.is_dir()
    folder = _temporary_folder() if is_pipe else draft_beside(output.resolve())
    with blaming(output, folder):
        try:
            folder.mkdir(0o700)
            yield (draft := folder / (output.name or "folder"))
            if draft.is_dir():
                _swap_in(draft, output.resolve())
            else:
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


def _swap_in(draft: Path, output: Path) -> None:
    """The earlier folder goes beside the draft, and is removed with it."""
    earlier = draft.with_name(f"{draft.name}.earlier")
    try:
        if output.exists():
            output.rename(earlier)
        draft.rename(output)
    finally:
        if earlier.exists() and not output.exists():
            earlier.rename(output)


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
        from quantsat.solver.samples.files import all_files, files_in  # slow to import

        files = all_files(input)
        yield from (files if any(map(_is_onnx, files.values())) else files_in(input)).values()
    elif input.is_file():
        yield input
        if _is_onnx(input):
            from quantsat.ir.formats.onnx import external_files  # slow to import

            yield from external_files(input).values()

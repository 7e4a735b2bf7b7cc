"""Reading a model file and the data files that it may name."""

import mmap
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx.importer import import_model
from quantsat.ir.formats.onnx.inference import infer_types
from quantsat.ir.formats.onnx.tensors import is_external, location_of, tensors_in
from quantsat.ir.formats.onnx.upgrade import upgrade
from quantsat.ir.formats.onnx.validation import check_text
from quantsat.ir.formats.onnx.wire import NOT_A_FILE, cut_tensors

# A mapping keeps its file open, and a model may have a file for each of thousands of tensors.
_MIN_MAPPED_BYTES = 16 << 20


def read(
    path: Path, *, external_data: Mapping[str, Path] | None = None, min_opset: int | None = None
) -> Module:
    """Read a model, with its weights mapped from their files and not copied.

    Data files come from `external_data`, by the names in the model, or else from its folder.
    """
    content = _content(path)

    @cache
    def storage(location: str) -> memoryview:
        if location == NOT_A_FILE:
            return content
        return _content(_data_file(path, location, external_data))

    module = import_model(_skeleton(path, content), storage)
    infer_types(module)
    if min_opset is not None:
        upgrade(module, min_opset)
    return module


def external_files(path: Path, external_data: Mapping[str, Path] | None = None) -> dict[str, Path]:
    """The file that `read` takes for each name by which the model calls a data file, sorted."""
    tensors = filter(is_external, tensors_in(_skeleton(path, _content(path))))
    names = sorted({location_of(tensor) for tensor in tensors} - {NOT_A_FILE})
    return {name: _data_file(path, name, external_data) for name in names}


def model_files(path: Path, external_data: Mapping[str, Path] | None = None) -> list[Path]:
    """The model file, then each of its data files once."""
    return list(dict.fromkeys([path, *external_files(path, external_data).values()]))


def release_pages(module: Module) -> None:
    """Give back the memory of weights that are mapped from files. They are read again if needed."""
    owners = (_owner(resource.data) for resource in module.resources.values())
    if sys.platform != "win32":
        for mapping in {owner for owner in owners if isinstance(owner, mmap.mmap)}:
            mapping.madvise(mmap.MADV_DONTNEED)


def _owner(view: object) -> object:
    """What holds the bytes behind a chain of arrays and memoryviews."""
    while isinstance(view, np.ndarray | memoryview):
        view = view.obj if isinstance(view, memoryview) else view.base
    return view


def _content(path: Path) -> memoryview:
    try:
        with path.open("rb") as file:
            if path.stat().st_size < _MIN_MAPPED_BYTES:
                return memoryview(file.read())
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read the file: {error.strerror}", str(path)) from None


def _skeleton(path: Path, content: memoryview) -> ModelProto:
    try:
        skeleton = cut_tensors(content)
    except DecodeError:
        raise InputError("the file is truncated, or is not an ONNX model", path.name) from None
    if not skeleton.graph.output or not skeleton.opset_import:
        missing = "opset" if skeleton.graph.output else "graph with outputs"
        raise InputError(
            f"the file is truncated, or is not an ONNX model: it has no {missing}", path.name
        )
    for entry in skeleton.opset_import:
        if not 0 <= entry.version < 1 << 31:
            raise InputError(f"{entry.version} is not an opset version", path.name)
    check_text(skeleton)
    return skeleton


def _data_file(model: Path, name: str, allowed: Mapping[str, Path] | None) -> Path:
    if allowed is not None:
        if name not in allowed:
            raise InputError(f"the model's data file {name!r} was not given with it")
        return allowed[name]
    if "\0" in name:
        raise InputError(f"the model's data file {name!r} is not a file name", model.name)
    # Build sandboxes and model caches link both files to another folder.
    folders = model.parent.resolve(), model.resolve().parent
    file = (model.parent / name).resolve()
    if not any(file.is_relative_to(folder) for folder in folders):
        raise InputError(f"the model's data file {name!r} is outside its folder", model.name)
    if not file.is_file():
        raise InputError(f"the model's data file {name!r} is missing", model.name)
    return file

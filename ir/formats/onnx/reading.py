"""Reading a model file and the data files that it may name."""

import mmap
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx.importer import import_model
from quantsat.ir.formats.onnx.inference import infer_types
from quantsat.ir.formats.onnx.interface import Interface
from quantsat.ir.formats.onnx.tensors import (
    Storage,
    external_bytes,
    is_external,
    location_of,
    tensors_in,
)
from quantsat.ir.formats.onnx.upgrade import upgrade
from quantsat.ir.formats.onnx.validation import check_text
from quantsat.ir.formats.onnx.wire import NOT_A_FILE, cut_tensors

# A mapping keeps its file open, and a model may have a file for each of thousands of tensors.
_MIN_MAPPED_BYTES = 16 << 20


def read(
    path: Path,
    *,
    external_data: Mapping[str, Path] | None = None,
    min_opset: int | None = None,
    interface: Interface | None = None,
) -> Module:
    """Read a model, with its weights mapped from their files and not copied.

    Data files come from `external_data`, by the names in the model, or else from its folder.
    The optional inputs of an `interface` stay inputs. Without one, they become constants.
    """
    skeleton, storage = _open(path, external_data)
    if interface:
        interface.require_inputs(skeleton.graph)
    module = import_model(skeleton, storage)
    infer_types(module)
    if min_opset is not None:
        upgrade(module, min_opset)
    return module


def read_interface(path: Path) -> Interface:
    return Interface.of(*_open(path, None))


def copy_model(path: Path, external_data: Mapping[str, Path] | None, copy: Path) -> int:
    """Copy a model and its data files into a folder of their own. Returns the size of them all."""
    files = external_files(path, external_data)
    skeleton, storage = _open(path, external_data)
    for tensor in filter(is_external, tensors_in(skeleton)):
        external_bytes(tensor, storage)  # A fault is reported while the files have their names.
    # The names that the model holds are only keys here: no user's text becomes a path.
    distinct = dict.fromkeys(files.values())
    copies = {file: copy.with_name(f"{index}.data") for index, file in enumerate(distinct)}
    copies = {path: copy} | copies
    for file, destination in copies.items():
        with _reading(file):
            shutil.copyfile(file, destination)
    size = sum(destination.stat().st_size for destination in copies.values())
    if files:
        model = ModelProto.FromString(copy.read_bytes())
        for tensor in filter(is_external, tensors_in(model)):
            for entry in tensor.external_data:
                if entry.key == "location" and entry.value in files:
                    entry.value = copies[files[entry.value]].name
        copy.write_bytes(model.SerializeToString(deterministic=True))
    return size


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


def _open(path: Path, external_data: Mapping[str, Path] | None) -> tuple[ModelProto, Storage]:
    content = _content(path)

    @cache
    def storage(location: str) -> memoryview:
        if location == NOT_A_FILE:
            return content
        return _content(_data_file(path, location, external_data))

    return _skeleton(path, content), storage


def _content(path: Path) -> memoryview:
    with _reading(path), path.open("rb") as file:
        if path.stat().st_size < _MIN_MAPPED_BYTES:
            return memoryview(file.read())
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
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

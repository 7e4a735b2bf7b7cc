"""Writing a module as ONNX, with each weight copied once, straight to its destination."""

from contextlib import ExitStack
from pathlib import Path

from onnx import ModelProto, checker

from quantsat.ir.core import Module
from quantsat.ir.drafts import drafted
from quantsat.ir.errors import LimitError
from quantsat.ir.formats.onnx.exporter import Skeleton
from quantsat.ir.formats.onnx.interface import Interface
from quantsat.ir.formats.onnx.tensors import is_external, location_of, tensors_in
from quantsat.ir.formats.onnx.wire import Chunks, paste_tensors, refer

MAX_INLINE_BYTES = checker.MAXIMUM_PROTOBUF
_ALIGNMENT = 64  # ONNX Runtime maps the data file and runs vector code on it in place.


def serialize(module: Module) -> bytes:
    """The bytes of the model as one file, which must be under 2 GB."""
    skeleton = Skeleton(module)
    chunks = paste_tensors(skeleton.proto, skeleton.memory)
    if sum(map(len, chunks)) > MAX_INLINE_BYTES:
        raise LimitError("a model over 2 GB needs a data file, so it cannot be one message")
    return b"".join(chunks)


def to_proto(module: Module) -> ModelProto:
    return ModelProto.FromString(serialize(module))


def write(
    module: Module, path: Path, interface: Interface | None = None, data_name: str | None = None
) -> None:
    """Write the model whole or not at all.

    Its weights go to the file `data_name` beside it, or else over 2 GB to `<name>.data`.
    """
    skeleton = Skeleton(module)
    if interface:
        interface.declare(skeleton.proto.graph)
    chunks = paste_tensors(skeleton.proto, skeleton.memory)
    if data_name is None and sum(map(len, chunks)) <= MAX_INLINE_BYTES:
        _write_together({path: chunks})
        return
    data_path = path.with_name(data_name or f"{path.name}.data")
    data = _lay_out(skeleton, data_path.name)
    _write_together({data_path: data, path: [skeleton.proto.SerializeToString(deterministic=True)]})


def _lay_out(skeleton: Skeleton, file_name: str) -> Chunks:
    """Point the skeleton's large tensors into a data file, and return that file's pieces."""
    chunks: Chunks = []
    size = 0
    for tensor in filter(is_external, tensors_in(skeleton.proto)):
        data, padding = skeleton.memory[location_of(tensor)], -size % _ALIGNMENT
        refer(tensor, file_name, offset=size + padding, length=len(data))
        chunks += [bytes(padding), data]
        size += padding + len(data)
    return chunks


def _write_together(files: dict[Path, Chunks]) -> None:
    """None takes its place until all are whole, and then they do in order."""
    with ExitStack() as drafts:
        for path, chunks in reversed(files.items()):
            with drafts.enter_context(drafted(path)).open("wb") as file:
                file.writelines(chunks)

"""A model's tables and buffers as the bytes of a file."""

from collections.abc import Sequence

import flatbuffers
import numpy as np

from quantsat.ir.formats.tflite.schema import IDENTIFIER, Table, fb
from quantsat.ir.tensors import Array

MAX_INLINE_BYTES = (1 << 31) - (1 << 26)
"""A flatbuffer ends at 2 GB, of which the tables need some."""

_ALIGNMENT = 16
_TABLE_BYTES = 1 << 20

Chunks = list[bytes | memoryview]


def lay_out(model: Table, buffers: Sequence[Array], *, is_compact: bool) -> Chunks:
    """The pieces of the file. Past 2 GB, or unless it `is_compact`, buffers follow the tables."""
    total = sum(len(data) + 2 * _ALIGNMENT for data in buffers)
    if is_compact and total <= MAX_INLINE_BYTES:
        model.buffers = [fb.BufferT(), *map(_Inline, buffers)]
        return [_packed(model, total + _TABLE_BYTES)]
    room = _TABLE_BYTES
    while True:
        model.buffers, end = [fb.BufferT()], room
        chunks: Chunks = []
        for data in buffers:
            model.buffers.append(fb.BufferT(offset=end, size=len(data)))
            chunks += [data.data, bytes(padding := -len(data) % _ALIGNMENT)]
            end += len(data) + padding
        if len(tables := _packed(model, room)) <= room:
            return [tables, bytes(room - len(tables)), *chunks]
        room = 1 << len(tables).bit_length()


def _packed(model: Table, expected_bytes: int) -> memoryview:
    builder = _SharingBuilder(expected_bytes)
    builder.Finish(model.Pack(builder), IDENTIFIER)
    return memoryview(builder.Bytes)[builder.Head() :]


class _SharingBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """It stores equal vectors once. Zero points alone would take eight bytes for each channel."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self._vectors: dict[tuple[str, bytes], int] = {}

    def CreateNumpyVector(self, vector: Array) -> int:  # noqa: N802
        if (key := (vector.dtype.str, vector.tobytes())) not in self._vectors:
            self._vectors[key] = super().CreateNumpyVector(vector)
        return self._vectors[key]


class _Inline:
    """A buffer that is aligned as the schema demands, which its own class overlooks."""

    def __init__(self, data: Array) -> None:
        self._data = data

    def Pack(self, builder: flatbuffers.Builder) -> int:  # noqa: N802
        builder.StartVector(1, size := len(self._data), _ALIGNMENT)
        builder.head -= size
        np.frombuffer(builder.Bytes, np.uint8, size, builder.head)[:] = self._data
        vector = builder.EndVector()
        fb.BufferStart(builder)
        fb.BufferAddData(builder, vector)
        return int(fb.BufferEnd(builder))

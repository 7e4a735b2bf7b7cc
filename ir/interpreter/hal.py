"""A byte-level model of IREE's HAL. Commands are recorded first and run when they are submitted.

The caller passes in the devices and executables. An executable is a Python function, which a
dispatch calls with its entry point, workgroup count, constants and the bytes of each binding.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from quantsat.ir.attributes import as_int, as_ints
from quantsat.ir.core import Operation
from quantsat.ir.dialects.hal_conditions import (
    ALWAYS,
    AllOf,
    AnyOf,
    Condition,
    DeviceId,
    parse_conditions,
)
from quantsat.ir.dialects.segments import SEGMENT_SIZES
from quantsat.ir.dialects.shapes import ranked_shape
from quantsat.ir.interpreter.machine import Frame, implements
from quantsat.ir.interpreter.numbers import fit
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import I32, INDEX, element_type

Executable = Callable[[int, list[int], list[int], list[Array]], None]


@dataclass(eq=False)
class Allocator:
    def buffer(self, content: bytes | Array) -> "Buffer":
        return Buffer(self, np.frombuffer(bytearray(content), np.uint8))


@dataclass(eq=False)
class Device:
    id: str
    features: frozenset[str] = frozenset()
    """The text of each further switch condition that this device meets."""
    allocator: Allocator = field(default_factory=Allocator)

    def meets(self, condition: Condition) -> bool:
        match condition:
            case AnyOf(members):
                return any(map(self.meets, members))
            case AllOf(members):
                return all(map(self.meets, members))
            case DeviceId(glob):
                return fnmatchcase(self.id, glob.replace("[", "[[]"))
        return condition == ALWAYS or str(condition) in self.features


@dataclass(eq=False)
class Buffer:
    allocator: Allocator
    data: Array
    """Bytes, which a subspan shares with its source."""

    def subspan(self, offset: Array | int, length: Array | int) -> "Buffer":
        start = int(offset)
        end = len(self.data) if length == -1 else start + int(length)
        if not 0 <= start <= end <= len(self.data):
            raise IndexError(f"bytes {start} to {end} are outside a buffer of {len(self.data)}")
        return Buffer(self.allocator, self.data[start:end])


@dataclass(eq=False)
class BufferView:
    buffer: Buffer
    shape: tuple[int, ...]
    element_type: int = 0
    encoding: int = 0


@dataclass(eq=False)
class CommandBuffer:
    device: Device
    commands: list[Callable[[], None]] = field(default_factory=list)
    descriptors: dict[tuple[int, int], Array] = field(default_factory=dict)
    """The bytes last pushed for each set and ordinal."""

    def run(self) -> None:
        for command in self.commands:
            command()


def _bytes(buffer: Buffer | Array, offset: Array, length: Array | int) -> Array:
    if not isinstance(buffer, Buffer):
        raise ValueError("binding tables are not modelled, so a slot names no buffer")
    return buffer.subspan(offset, length).data


def _bindings(values: Sequence[Any], count: int) -> list[Array]:
    """The last values are `count` buffers, then as many offsets, then as many lengths."""
    first = len(values) - 3 * count
    return [_bytes(*values[first + number :: count]) for number in range(count)]


@implements("hal.device.allocator", "hal.buffer.allocator")
def _allocator(frame: Frame, op: Operation, owner: Device | Buffer) -> Allocator:
    return owner.allocator


@implements("hal.allocator.allocate")
def _allocate(frame: Frame, op: Operation, allocator: Allocator, *rest: Array) -> Buffer:
    return allocator.buffer(bytes(int(rest[-1])))


@implements("hal.allocator.select")
def _select(frame: Frame, op: Operation, *values: Any) -> list[Any]:
    """Every candidate can serve, and the one with the highest affinity is taken as the best."""
    count = len(values) // 2 - 1
    pairs = zip(values[:count], values[count : 2 * count], strict=True)
    return list(max(pairs, key=lambda pair: int(pair[1])))


@implements("util.buffer.subspan")
def _host_subspan(frame: Frame, op: Operation, buffer: Buffer, *numbers: Array) -> Buffer:
    size, offset, length = numbers
    return buffer.subspan(0, size).subspan(offset, length)


@implements("hal.buffer.subspan")
def _subspan(frame: Frame, op: Operation, buffer: Buffer, offset: Array, length: Array) -> Buffer:
    return buffer.subspan(offset, length)


@implements("hal.buffer.length")
def _length(frame: Frame, op: Operation, buffer: Buffer) -> Array:
    return fit(len(buffer.data), INDEX)


@implements("hal.buffer.load")
def _load(frame: Frame, op: Operation, buffer: Buffer, offset: Array) -> Array:
    dtype = numpy_dtype(op.result.type)
    return _bytes(buffer, offset, dtype.itemsize).copy().view(dtype).reshape(())


@implements("hal.buffer.store")
def _store(frame: Frame, op: Operation, value: Array, buffer: Buffer, offset: Array) -> None:
    _bytes(buffer, offset, value.itemsize)[:] = list(value.tobytes())


@implements("hal.buffer_view.create")
def _create_view(frame: Frame, op: Operation, buffer: Buffer, *rest: Array) -> BufferView:
    if op.operands[1].type == INDEX:
        buffer, rest = buffer.subspan(*rest[:2]), rest[2:]
    element, encoding, *shape = map(int, rest)
    return BufferView(buffer, tuple(shape), element, encoding)


@implements("hal.buffer_view.buffer")
def _buffer_of(frame: Frame, op: Operation, view: BufferView) -> Buffer:
    return view.buffer


@implements("hal.buffer_view.dim")
def _dim(frame: Frame, op: Operation, view: BufferView) -> Array:
    return fit(view.shape[op.read("index", as_int)], INDEX)


@implements("hal.buffer_view.dims")
def _dims(frame: Frame, op: Operation, view: BufferView) -> list[Array]:
    return [fit(view.shape[index], INDEX) for index in range(len(op.results))]


@implements("hal.buffer_view.rank")
def _rank(frame: Frame, op: Operation, view: BufferView) -> Array:
    return fit(len(view.shape), INDEX)


@implements("hal.buffer_view.element_type")
def _element_type(frame: Frame, op: Operation, view: BufferView) -> Array:
    return fit(view.element_type, I32)


@implements("hal.buffer_view.encoding_type")
def _encoding(frame: Frame, op: Operation, view: BufferView) -> Array:
    return fit(view.encoding, I32)


@implements("hal.tensor.import")
def _import(frame: Frame, op: Operation, source: BufferView | Buffer, *rest: Any) -> Array:
    numbers = iter(
        int(value) for value, each in zip(rest, op.operands[1:], strict=True) if each.type == INDEX
    )
    shape = []
    for axis, size in enumerate(ranked_shape(op, op.result)):
        if size is None and (size := next(numbers, None)) is None:
            size = source.shape[axis] if isinstance(source, BufferView) else -1
        shape.append(size)
    buffer = source.buffer if isinstance(source, BufferView) else source
    dtype = numpy_dtype(element_type(op.result.type))
    data = buffer.subspan(next(numbers, 0), math.prod(shape) * dtype.itemsize).data
    return data.copy().view(dtype).reshape(shape)


@implements("hal.tensor.export")
def _export(frame: Frame, op: Operation, tensor: Array, *_: Array) -> BufferView | Buffer:
    buffer = Allocator().buffer(tensor.tobytes())
    return buffer if op.result.type.text == "!hal.buffer" else BufferView(buffer, tensor.shape)


@implements("hal.tensor.alias")
def _alias(frame: Frame, op: Operation, tensor: Array, *rest: Any) -> Array:
    storage = next(each for each in rest if isinstance(each, Buffer | BufferView))
    buffer = storage.buffer if isinstance(storage, BufferView) else storage
    buffer.subspan(0, tensor.nbytes).data[:] = list(tensor.tobytes())
    return tensor


@implements("hal.tensor.transients")
def _transients(frame: Frame, op: Operation, tensor: Array, *_: Any) -> Array:
    return tensor


@implements("hal.command_buffer.create")
def _create_commands(frame: Frame, op: Operation, device: Device, *_: Array) -> CommandBuffer:
    return CommandBuffer(device)


@implements("hal.command_buffer.device")
def _device_of(frame: Frame, op: Operation, commands: CommandBuffer) -> Device:
    return commands.device


@implements("hal.command_buffer.finalize", "hal.command_buffer.execution_barrier")
def _in_order_anyway(frame: Frame, op: Operation, commands: CommandBuffer) -> None:
    """Commands run one at a time, in the order in which they were recorded."""


@implements("hal.command_buffer.fill_buffer")
def _fill(frame: Frame, op: Operation, commands: CommandBuffer, *values: Any) -> None:
    target = _bytes(*values[:3])
    content = np.resize(np.frombuffer(values[3].tobytes(), np.uint8), len(target))
    commands.commands.append(lambda: np.copyto(target, content))


@implements("hal.command_buffer.copy_buffer")
def _copy(frame: Frame, op: Operation, commands: CommandBuffer, *values: Any) -> None:
    source = _bytes(values[0], values[1], values[4])
    target = _bytes(values[2], values[3], len(source))
    commands.commands.append(lambda: np.copyto(target, source))


@implements("hal.command_buffer.update_buffer")
def _update(
    frame: Frame, op: Operation, commands: CommandBuffer, host: Buffer, *values: Any
) -> None:
    """The host's bytes are captured when the command is recorded."""
    size, start, buffer, offset, length = values
    target = _bytes(buffer, offset, length)
    content = _bytes(host.subspan(0, size), start, len(target)).copy()
    commands.commands.append(lambda: np.copyto(target, content))


@implements("hal.command_buffer.push_descriptor_set")
def _push(
    frame: Frame, op: Operation, commands: CommandBuffer, layout: Any, number: Array, *rest: Any
) -> None:
    for ordinal, data in zip(rest, _bindings(rest, len(rest) // 4), strict=False):
        commands.descriptors[int(number), int(ordinal)] = data


@implements("hal.command_buffer.dispatch")
def _dispatch(
    frame: Frame, op: Operation, commands: CommandBuffer, executable: Executable, *values: Any
) -> None:
    count = op.read(SEGMENT_SIZES, as_ints, [sum(isinstance(v, Buffer) for v in values)])[-1]
    pushed = [commands.descriptors[key] for key in sorted(commands.descriptors)]
    bindings = _bindings(values, count) if count else pushed
    entry, *numbers = map(int, values[: len(values) - 3 * count])
    commands.commands.append(lambda: executable(entry, numbers[:3], numbers[3:], bindings))


@implements("hal.command_buffer.dispatch.indirect")
def _dispatch_indirect(
    frame: Frame, op: Operation, commands: CommandBuffer, executable: Executable, *values: Any
) -> None:
    count = op.read(SEGMENT_SIZES, as_ints, [0])[-1]
    entry, buffer, offset, *constants = values[: len(values) - 3 * count]
    workgroups, bindings = _bytes(buffer, offset, 12), _bindings(values, count)

    def run() -> None:
        counts = workgroups.copy().view(np.uint32).tolist()
        executable(int(entry), counts, list(map(int, constants)), bindings)

    commands.commands.append(run)


@implements("hal.device.switch")
def _switch(frame: Frame, op: Operation, device: Device) -> list[Any]:
    for condition, region in zip(op.read("conditions", parse_conditions), op.regions, strict=True):
        if device.meets(condition):
            return frame.run_region(region)
    if op.results:
        raise op.error(f"aborts, because no case matches the device '{device.id}'")
    return []

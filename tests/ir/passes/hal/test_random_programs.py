"""The pass keeps what random programs do, byte for byte, on every kind of device."""

from collections import Counter
from random import Random

import numpy as np
import pytest

from quantsat.ir.errors import InputError
from quantsat.ir.interpreter import Interpreter
from quantsat.ir.interpreter.hal import Buffer, BufferView, CommandBuffer, Device
from quantsat.ir.passes.hal import PATTERNS
from tests.ir.passes.hal.checks import canonicalize, function

SIZE, I, J = 96, 3, 5  # noqa: E741 (the values of %i and %j)
FEATURE = '#hal.device.match.feature<"f16">'
DEVICES = [(id, features) for id in ("aa", "ab", "b") for features in ((), (FEATURE,))]


class Program:
    """Writes a body in which every access is in bounds, by tracking each number and length."""

    def __init__(self, seed):
        self.random, self.lines, self.count, self.margin = Random(seed), [], 0, ""
        self.buffers, self.views = [("%a", SIZE), ("%b", SIZE)], [("%view", SIZE)]
        self.block(25, depth=0)
        self.emit("hal.device.queue.execute %device, %commands")

    def emit(self, line, type=None):
        self.count += 1
        name = f"%v{self.count}"
        self.lines.append(self.margin + (f"{name} = {line} : {type}" if type else line))
        return name

    def number(self, value):
        match self.random.randrange(6):
            case 0:
                return self.emit(f"arith.constant {{value = {value} : index}}", "index")
            case 1:
                part = self.random.randint(0, 2)
                return self.emit(f"arith.addi {self.number(value - part)}, {part}", "index")
            case 2:
                name, known = self.random.choice([("%i", I), ("%j", J)])
                return self.emit(f"arith.addi {name}, {value - known}", "index")
        return str(value)

    def range(self, length=None):
        buffer, size = self.random.choice(
            [b for b in self.buffers[-4:] + self.buffers[:1] if b[1] >= (length or 0)]
        )
        length = self.random.randint(size // 2, size) if length is None else length
        offset = self.random.randint(0, size - length)
        return buffer, self.number(offset), self.number(length), length

    def block(self, steps, depth):
        outer = len(self.buffers), len(self.views)
        kinds = [self.subspan] * 3 + [self.fill, self.copy, self.dispatch, self.view, self.query]
        kinds += [self.owners, self.casts, self.tensor_sum]
        for _ in range(steps):
            if depth < 2 and self.random.random() < 0.15:
                self.switch(depth)
            else:
                self.random.choice(kinds)()
        del self.buffers[outer[0] :], self.views[outer[1] :]

    def subspan(self):
        *operands, length = self.range()
        self.buffers.append(
            (self.emit(f"hal.buffer.subspan {', '.join(operands)}", "!hal.buffer"), length)
        )

    def fill(self):
        buffer, offset, length, _ = self.range()
        length = "-1" if self.random.random() < 0.1 else length
        value = self.emit(f"arith.constant {{value = {self.random.randrange(9)} : i8}}", "i8")
        self.emit(
            f"hal.command_buffer.fill_buffer %commands, {buffer}, {offset}, {length}, {value}"
        )

    def copy(self):
        source, start, length, size = self.range()
        target, offset, _, _ = self.range(size)
        operands = ", ".join([source, start, target, offset, length])
        self.emit(f"hal.command_buffer.copy_buffer %commands, {operands}")

    def dispatch(self):
        buffers, offsets, lengths, _ = zip(self.range(), self.range(), strict=True)
        bindings = ", ".join(buffers + offsets + lengths)
        dispatch = "hal.command_buffer.dispatch %commands, %kernel, 0, 1, 1, 1"
        if self.random.random() < 0.5:
            self.emit(
                f"hal.command_buffer.push_descriptor_set %commands, %kernel, 0, 0, 1, {bindings}"
            )
            self.emit(dispatch)
        else:
            sizes = "array<i32: 1, 1, 1, 1, 1, 1, 0, 2, 2, 2>"
            self.emit(f"{dispatch}, {bindings} {{operandSegmentSizes = {sizes}}}")

    def view(self):
        buffer, offset, length, size = self.range()
        head = f"{buffer}, {offset}, {length}"
        if self.random.random() < 0.3:
            head, size = self.random.choice(self.buffers)
        line = f"hal.buffer_view.create {head}, %word, %word, {self.number(size)}"
        self.views.append((self.emit(line, "!hal.buffer_view"), size))

    def query(self):
        view, size = self.random.choice(self.views)
        self.buffers.append((self.emit(f"hal.buffer_view.buffer {view}", "!hal.buffer"), size))
        self.emit(f"test.observe {self.emit(f'hal.buffer_view.dims {view}', 'index')}")

    def owners(self):
        if self.random.random() < 0.5:
            self.buffers.append(
                (self.emit("hal.allocator.allocate %allocator, 32", "!hal.buffer"), 32)
            )
        buffer, _ = self.random.choice(self.buffers)
        allocator = self.emit(f"hal.buffer.allocator {buffer}", "!hal.allocator")
        commands = self.emit("hal.command_buffer.create %device", "!hal.command_buffer")
        device = self.emit(f"hal.command_buffer.device {commands}", "!hal.device")
        self.emit(f"test.observe {allocator}, {device}, {buffer}")

    def casts(self):
        view, size = self.random.choice(self.views)
        if self.random.random() < 0.5:
            view, size = self.emit("hal.tensor.export %tensor, 1", "!hal.buffer_view"), 1
        for _ in range(self.random.randint(1, 3)):
            tensor = self.emit(f"hal.tensor.import {view}, {size}", "tensor<?xi8>")
            view = self.emit(f"hal.tensor.export {tensor}, {self.number(size)}", "!hal.buffer_view")
        self.emit(f"test.observe {view}, {tensor}")

    def tensor_sum(self):
        values = [self.random.choice(["0", "100", "[1, 127]"]) for _ in range(2)]
        type = "tensor<2xi8>"
        terms = [self.emit(f"arith.constant {{value = dense<{v}> : {type}}}", type) for v in values]
        total = self.emit(f"arith.addi {', '.join(terms)}", type)
        self.emit(f"test.observe {total}")

    def condition(self, depth=0):
        if depth < 2 and self.random.random() < 0.3:
            members = [self.condition(depth + 1) for _ in range(self.random.randint(0, 3))]
            return f"#hal.match.{self.random.choice(['any', 'all'])}<[{', '.join(members)}]>"
        ids = [f'#hal.device.match.id<"{glob}">' for glob in ("aa", "ab", "a?", "*b", "b*")]
        return self.random.choice([*ids, FEATURE, "#hal.match.always"])

    def switch(self, depth):
        conditions = [self.condition() for _ in range(self.random.randint(1, 5))]
        yields = self.random.random() < 0.4
        if yields and self.random.random() < 0.9:
            conditions.append("#hal.match.always")
        head = f"hal.device.switch %device {{conditions = [{', '.join(conditions)}]}}"
        result = self.emit(head, "index" if yields else None)
        self.margin += "  "
        for position in range(len(conditions)):
            if position:
                self.emit("---")
            match self.random.randrange(3):
                case 0:
                    self.emit(f"test.observe {self.number(self.random.randrange(2))}")
                case 1:
                    self.block(2, depth + 1)
            if self.random.random() < 0.1:
                label = f"^next{self.count}"
                self.emit(f"cf.br {label}")
                self.emit(label)
            self.emit(f"hal.return {self.random.randrange(2) if yields else ''}")
        self.margin = self.margin[:-2]
        if yields and self.random.random() < 0.8:
            self.emit(f"test.observe {result}")


def kernel(entry, workgroups, constants, bindings):
    bindings[1] += np.uint8(bindings[0].sum() % 251)


def behaviour(module, device_id, features):
    """All that the program shows: what it observes, whether it aborts and its buffers' bytes."""
    device, other = Device(device_id, frozenset(features)), Device("other")
    a, b = device.allocator.buffer(bytes(range(SIZE))), other.allocator.buffer(bytes(SIZE))
    view = BufferView(other.allocator.buffer(bytes(range(100, 100 + SIZE))), (SIZE,))
    seen = []

    def describe(value):
        match value:
            case BufferView():
                return value.shape, value.buffer.data[: value.shape[0]].tobytes()
            case Buffer():
                return value.data.tobytes()
            case np.ndarray():
                return value.tolist()
        return value is device, value is device.allocator, value is other.allocator

    def observe(*values):
        seen.append([describe(value) for value in values])

    arguments = [device, device.allocator, CommandBuffer(device), kernel, a, b, view, None]
    try:
        Interpreter(module, {"test.observe": observe}).call("f", *arguments, [1], I, J, 0, True)
    except InputError as error:
        assert "aborts" in error.message
        seen.append("aborted")
    return seen, [describe(value) for value in (a, b, view)]


@pytest.mark.parametrize(
    "seeds",
    [range(120), pytest.param(range(120, 3000), marks=pytest.mark.slow)],
    ids=["few", "many"],
)
def test_meaning_is_kept(seeds):
    applied = Counter()
    for seed in seeds:
        body = "\n".join(Program(seed).lines)
        device_id = DEVICES[seed % len(DEVICES)][0] if seed % 4 == 0 else None
        before, after = function(body), function(body)
        applied.update(canonicalize(after, device_id=device_id).rewrites)
        for device in DEVICES:
            if device_id in (None, device[0]):
                assert behaviour(after, *device) == behaviour(before, *device), (seed, device)
    every = {each.__name__ for group in PATTERNS.by_op_name().values() for each in group}
    assert every <= set(applied)

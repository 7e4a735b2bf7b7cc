"""The pass keeps what random programs do, byte for byte, on every kind of device."""

from collections import Counter
from random import Random

import numpy as np
import pytest

from quantsat.ir.errors import InputError
from quantsat.ir.interpreter import Interpreter
from quantsat.ir.interpreter.fences import Fence
from quantsat.ir.interpreter.hal import Buffer, BufferView, CommandBuffer, Device
from quantsat.ir.passes.hal import PATTERNS, executables
from tests.ir.passes.hal.checks import canonicalize, function, names_of

SIZE, I, J = 96, 3, 5  # noqa: E741 (the values of %i and %j)
FENCE = "!hal.fence"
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

    def emit_each(self, line, types):
        self.count += 1
        names = [f"%v{self.count}_{n}" for n in range(len(types))]
        self.lines.append(f"{self.margin}{' '.join(names)} = {line} : {', '.join(types)}")
        return names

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
        kinds += [self.owners, self.casts, self.tensor_sum, self.update, self.indirect_dispatch]
        kinds += [self.selection, self.annotations, self.binding, self.fences]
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

    def update(self):
        target, offset, length, size = self.range(self.random.randint(0, 8))
        host, whole = "%host", SIZE
        for _ in range(self.random.randint(0, 3)):
            start = self.random.randint(0, 9)
            operands = f"{host}, {whole}, {self.number(start)}, {whole - start}"
            host, whole = (
                self.emit(f"util.buffer.subspan {operands}", "!util.buffer"),
                whole - start,
            )
        source = f"{host}, {whole}, {self.number(self.random.randint(0, whole - size))}"
        self.emit(
            f"hal.command_buffer.update_buffer %commands, {source}, {target}, {offset}, {length}"
        )

    def indirect_dispatch(self):
        counts, start, _, _ = self.range(12)
        buffers, offsets, lengths, _ = zip(self.range(), self.range(), strict=True)
        operands = ", ".join([counts, start, *buffers, *offsets, *lengths])
        sizes = "{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 2, 2, 2>}"
        self.emit(f"hal.command_buffer.dispatch.indirect %commands, %kernel, 0, {operands} {sizes}")

    def selection(self):
        count = self.random.randint(1, 3)
        devices = self.random.choices(["%device", "%other"], k=count)
        operands = ", ".join([*devices, *self.random.choices(["%i", "%j"], k=count)])
        chosen = self.emit_each(
            f"hal.allocator.select {operands}, %word, %word", ["!hal.device", "index"]
        )
        self.emit(f"test.observe {', '.join(chosen)}")

    def annotations(self):
        type = "tensor<?xi8>"
        tensors = [self.emit("hal.tensor.import %view, %i", type)]
        for name in self.random.choices(["alias", "transients", "transients"], k=3):
            dim = self.random.choice(["%i", self.number(I)])
            tensors.append(self.emit(f"hal.tensor.{name} {tensors[-1]}, {dim}, %b", type))
        sources = ", ".join(self.random.choices(tensors, k=3))
        fence = self.emit("hal.fence.create %device", FENCE)
        results = self.emit_each(f"hal.tensor.barrier {sources}, {fence}", [type] * 3)
        self.emit(f"test.observe {', '.join(results)}, {fence}")

    def binding(self):
        type, sizes = "memref<?x2x?xi8>", ", ".join(self.random.sample(["%i", "%j", "1", "4"], 2))
        offset = self.random.choice(["", "8, "])
        memref = self.emit(f"hal.interface.binding.subspan {offset}{sizes} {{binding = 0}}", type)
        for _ in range(self.random.randint(0, 2)):
            memref = self.emit(f"memref.assume_alignment {memref}", type)
        axis = self.number(self.random.randrange(3))
        self.emit(f"test.observe {self.emit(f'memref.dim {memref}, {axis}', 'index')}")

    def fences(self):
        """Each new fence is signaled once. What waits for `%fence` runs after the program."""
        choose, sample = self.random.choice, self.random.choices
        fences, unsignaled = ["%fence", self.emit("util.null", FENCE)], []
        for _ in range(self.random.randint(2, 9)):
            match choose(["create", "signal", "signal", "signal", "join", "await", "query"]):
                case "join":
                    joined = ", ".join(sample(fences, k=self.random.randrange(4)))
                    fences.append(self.emit(f"hal.fence.join {joined}", FENCE))
                case "await":
                    awaited = ", ".join(["%word", *sample(fences, k=self.random.randrange(3))])
                    self.emit(f"test.observe {self.emit(f'hal.fence.await {awaited}', 'i32')}")
                case "query" if unsignaled:
                    status = self.emit(f"hal.fence.query {choose(unsignaled)}", "i32")
                    self.emit(f"test.observe {status}")
                case kind:
                    wait = choose(fences + fences[-1:] * 4)
                    if kind == "create" or not unsignaled:
                        unsignaled.append(self.emit("hal.fence.create %device", FENCE))
                        fences.append(unsignaled[-1])
                    if kind == "signal":
                        self.signal(wait, unsignaled.pop(self.random.randrange(len(unsignaled))))
        self.emit(f"test.observe {fences[-1]}")

    def signal(self, wait, fence):
        match self.random.randrange(4):
            case 0:
                self.emit(f"hal.fence.signal {fence}")
            case 1:
                work = self.emit("hal.command_buffer.create %device", "!hal.command_buffer")
                # Nothing orders two submissions, so all write the same value.
                self.emit(
                    f"hal.command_buffer.fill_buffer {work}, %b, {self.count % SIZE}, 1, %word"
                )
                self.emit(f"hal.device.queue.execute %device, %i, {wait}, {fence}, {work}")
            case _:
                self.emit(f"hal.device.queue.barrier %device, %i, {wait}, {fence}")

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
    bindings[1] += np.uint8((int(bindings[0].sum()) + sum(workgroups)) % 251)


def behaviour(module, device_id, features):
    """All that the program shows: what it observes, whether it aborts and its buffers' bytes."""
    device, other = Device(device_id, frozenset(features)), Device("other")
    a, b = device.allocator.buffer(bytes(range(SIZE))), other.allocator.buffer(bytes(SIZE))
    view = BufferView(other.allocator.buffer(bytes(range(100, 100 + SIZE))), (SIZE,))
    seen, fences = [], []

    def describe(value):
        match value:
            case BufferView():
                return value.shape, value.buffer.data[: value.shape[0]].tobytes()
            case Fence() | None:
                fences.append(value)
                return value is None or value.is_reached
            case Buffer():
                return value.data.tobytes()
            case np.ndarray():
                return value.tolist()
        return value is device, value is device.allocator, value is other.allocator

    def observe(*values):
        seen.append([describe(value) for value in values])

    arguments = [
        device,
        device.allocator,
        CommandBuffer(device),
        kernel,
        a,
        b,
        view,
        late := Fence(),
    ]
    arguments += [[1], I, J, 0, True, other, other.allocator.buffer(bytes(range(50, 50 + SIZE)))]
    try:
        Interpreter(module, {"test.observe": observe}, bindings=[a.data]).call("f", *arguments)
        late.signal()
    except InputError as error:
        assert "aborts" in error.message
        seen.append("aborted")
    return seen, [describe(value) for value in (a, b, view, *fences)]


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
    assert names_of(PATTERNS) - names_of(executables.PATTERNS) <= set(applied)

"""One program that stands for all of a folder's graphs, with each weight in it once.

It is the encoder and then the decoder, on a whole text with no cache. The other forms of the
decoder have the same layers, so what is picked here is carried over to them.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from quantsat.ir.cloning import Cloner
from quantsat.ir.core import Block, Module, Operation, Value
from quantsat.ir.errors import InputError
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx import model
from quantsat.ir.naming import name_values
from quantsat.ir.tensors import Array, set_constant
from quantsat.solver.backends.onnxruntime.generation.inputs import ENCODED, ENCODER_MASK
from quantsat.solver.backends.onnxruntime.generation.layout import BRANCH, LOGITS
from quantsat.solver.backends.onnxruntime.generation.pipeline import Pipeline
from quantsat.solver.backends.onnxruntime.prepare.cleanup import remove_dead_ops
from quantsat.solver.read.resources import drop_unused_resources
from quantsat.solver.read.values import is_float

_GLANCE_ELEMENTS = 64


class Linked:
    def __init__(self, modules: Mapping[str, Module], pipeline: Pipeline, scratch: Path) -> None:
        self.modules, self._scratch = modules, scratch
        self.twins: dict[Value, Value] = {}
        """For a constant of one of the `modules`, the one that stands for it here."""
        self._weights: dict[Hashable, list[tuple[Array, Value]]] = defaultdict(list)
        for module in modules.values():
            _unshare_vectors(module)
        self.module = self._link(pipeline)
        for module in modules.values():
            for value, array in _constants(module):
                if value not in self.twins and (twin := self._equal_weight(array)):
                    self.twins[value] = twin
        self._weights.clear()
        remove_dead_ops(self.module)
        name_values(self.module)
        # Weights lie at any offset in their file, and ONNX Runtime would take a copy at each run.
        self.replace(
            (v, a) for v, a in _constants(self.module) if a.ndim > 1 and not a.flags.aligned
        )

    def replace(self, arrays: Iterable[tuple[Value, Array]]) -> None:
        """Give constants other numbers, here and in the graphs. They wait in a file till needed."""
        places, path = [], Path(mkdtemp(dir=self._scratch), "weights")
        with path.open("wb") as file:
            for value, array in arrays:
                places.append((value, array.shape, array.dtype, file.tell()))
                file.writelines([np.ascontiguousarray(array).data, bytes(-array.nbytes % 64)])
                self.release_pages()
        if not places:
            return
        mapped = np.memmap(path, mode="r")
        stored = {v: np.ndarray(shape, dtype, mapped, at) for v, shape, dtype, at in places}
        for module in self.module, *self.modules.values():
            for value, _ in list(_constants(module)):
                if (found := stored.get(self.twins.get(value, value))) is not None:
                    set_constant(value, found, module)
            drop_unused_resources(module, set(module.resources))

    def release_pages(self) -> None:
        for module in self.module, *self.modules.values():
            onnx.release_pages(module)

    def _link(self, pipeline: Pipeline) -> Module:
        layout, decoder = pipeline.layout, self.modules[pipeline.layout.opening]
        linked, block = Module(Block(), {}), Block()
        inputs: dict[str, Value] = {}
        bound: dict[str, Value] = {}
        if layout.encoder:
            encoder = self.modules[layout.encoder]
            if onnx.opset(encoder) != onnx.opset(decoder):
                raise InputError(f"its opset is not that of {layout.opening}", layout.encoder)
            inputs = _new_inputs(encoder)
            bound[ENCODED] = self._copy(encoder, inputs, block, linked)[0]
            if "attention_mask" in inputs:
                bound[ENCODER_MASK] = inputs["attention_mask"]
        own = {name: value for name, value in _new_inputs(decoder).items() if name not in bound}
        outputs = self._copy(decoder, own | bound, block, linked)
        inputs |= {pipeline.prefix + name: value for name, value in own.items() if value.users}
        logits = outputs[onnx.output_names(decoder).index(LOGITS)]
        entry = Block(inputs.values(), [op.detach() for op in block])
        entry.append(Operation("func.return", [logits]))
        opsets = {k: v for each in self.modules.values() for k, v in model.opsets(each).items()}
        attributes = model.main_function(decoder).attributes
        header = {key: attributes[key] for key in attributes.keys() & {model.PREFIX + "ir_version"}}
        header[model.OPSETS] = model.opsets_attribute(opsets | model.opsets(decoder))
        header[model.INPUT_NAMES], header[model.OUTPUT_NAMES] = map(
            model.strings, (inputs, [LOGITS])
        )
        return model.new_module(entry, header, linked.resources)

    def _copy(
        self, source: Module, inputs: Mapping[str, Value], block: Block, linked: Module
    ) -> list[Value]:
        """Append a graph's ops to a block, and return its outputs."""
        cloner = Cloner(onnx.bind_inputs(source, inputs))
        branch = dict(
            zip(onnx.input_names(source), onnx.main_block(source).arguments, strict=True)
        ).get(BRANCH)

        def copy(ops: Block) -> list[Value]:
            for op in list(ops)[:-1]:
                if op.name == "onnx.If" and op.operands[0] is branch:
                    cloner.values.update(zip(op.results, copy(_without_cache(op)), strict=True))
                    continue
                for original, copied in zip(
                    op.walk(), block.append(cloner.op(op)).walk(), strict=True
                ):
                    if original.name == model.CONSTANT:
                        cloner.values[original.result] = self._adopt(
                            original.result, copied.result, source, linked
                        )
            return [cloner.values[value] for value in model.terminator(ops).operands]

        return copy(onnx.main_block(source))

    def _adopt(self, original: Value, copy: Value, source: Module, linked: Module) -> Value:
        """A constant's bytes belong to its module, under a name that another may have too."""
        if (array := onnx.known_value(original, source)) is None:
            return copy
        if is_float(original) and (twin := self._equal_weight(array)) and not copy.users:
            copy = twin
        else:
            set_constant(copy, array, linked)
            if is_float(original) and array.ndim > 1:
                self._weights[_glance(array)].append((array, copy))
        self.twins[original] = copy
        return copy

    def _equal_weight(self, array: Array) -> Value | None:
        alike = self._weights.get(_glance(array), ())
        return next((value for other, value in alike if np.array_equal(array, other)), None)


def _constants(module: Module) -> Iterator[tuple[Value, Array]]:
    """The float ones."""
    for op in module.walk():
        is_stored = op.name == model.CONSTANT and is_float(op.result)
        if is_stored and (array := onnx.known_value(op.result, module)) is not None:
            yield op.result, array


def _glance(array: Array) -> Hashable:
    return array.shape, array.dtype, array.flat[:_GLANCE_ELEMENTS].tobytes()


def _new_inputs(module: Module) -> dict[str, Value]:
    pairs = zip(onnx.input_names(module), onnx.main_block(module).arguments, strict=True)
    return {name: Value(value.type, value.id) for name, value in pairs}


def _without_cache(choice: Operation) -> Block:
    names = model.as_strings(choice.attribute(model.REGION_NAMES)) or model.usual_region_names(
        choice.name
    )
    return model.only_block(choice, names.index("else_branch"))


def _unshare_vectors(module: Module) -> None:
    """Exporters store equal vectors once, but each layer's bias is corrected on its own."""
    for value, array in list(_constants(module)):
        if array.ndim == 1 and array.size > 1:
            for user, position in value.uses()[1:]:
                own = user.insert_before(onnx.constant(module, array, value.id))
                user.set_operand(position, own.result)

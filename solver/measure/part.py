"""Running some of a model's ops on their own, to see or change the tensors inside it."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.model import CONSTANT, NO_VALUE
from quantsat.ir.types import TensorType, Type, element_type
from quantsat.solver.runtime import Purpose, Session

Tensors = dict[Value, Any]


class Part:
    """Consecutive steps of a model, loaded into ONNX Runtime.

    Its inputs are the values that the steps read from outside. Of the constants among those, only
    the ones in `fed` are inputs, and the others are loaded with it.
    """

    def __init__(
        self,
        module: Module,
        steps: Sequence[Operation],
        results: Sequence[Value],
        fed: Container[Value],
        purpose: Purpose = Purpose.RESULTS,
    ) -> None:
        read = dict.fromkeys([*(value for op in steps for value in values_read(op)), *results])
        block, inside = onnx.main_block(module), set(steps)
        inputs: dict[Value, Type] = {}
        constants = []
        for value in read:
            if value in fed or value.owner is block:
                inputs[value] = value.type
            elif (op := value.producer) and op.block is block and op not in inside:
                if _is_constant(op):
                    constants.append(op)
                else:
                    # ONNX Runtime checks inputs' shapes, and an inferred one may be stale.
                    inputs[value] = TensorType(None, element_type(value.type))
        extracted = onnx.extract(module, [*constants, *steps], inputs, results)
        self.inputs, self.results = list(inputs), results
        self._names, self._session = onnx.input_names(extracted), Session.of(extracted, purpose)

    def run(self, tensors: Mapping[Value, Any]) -> Tensors:
        feed = {name: tensors[value] for name, value in zip(self._names, self.inputs, strict=True)}
        return dict(zip(self.results, self._session.run(feed), strict=True))


def steps_of(module: Module) -> list[Operation]:
    """The ops of the main graph that compute something, in order."""
    block = onnx.main_block(module)
    return [op for op in block if op is not block.last and not _is_constant(op)]


def values_read(op: Operation) -> Iterator[Value]:
    """The operands of an op, and of all ops in its subgraphs."""
    return (value for nested in op.walk() for value in nested.operands)


def _is_constant(op: Operation) -> bool:
    return op.name in (CONSTANT, NO_VALUE)

"""Running some of a model's ops on their own, to see or change the tensors inside it."""

from collections.abc import Container, Mapping, Sequence
from threading import Lock
from typing import Any

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.model import CONSTANT, NO_VALUE
from quantsat.ir.formats.onnx.types import without_sizes
from quantsat.ir.types import I64, TensorType, Type
from quantsat.solver.backends.onnxruntime.draws import hold_draws
from quantsat.solver.backends.onnxruntime.runtime import Purpose, Session
from quantsat.solver.measure.running import RunError, Tensors
from quantsat.solver.read.values import values_read

_OUR_FAULT = (
    "the model runs, but not in the parts that quantsat measures. It can be quantized without "
    "samples. The failure was"
)


class Fragment:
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
                    inputs[value] = _as_input(value.type)
        self._module = extracted = onnx.extract(module, [*constants, *steps], inputs, results)
        hold_draws(extracted)
        self.inputs, self.results = list(inputs), results
        self._names, self._purpose = onnx.input_names(extracted), purpose
        self._session: Session | None = None
        self._loading = Lock()

    def run(self, tensors: Mapping[Value, Any]) -> Tensors:
        feed = {name: tensors[value] for name, value in zip(self._names, self.inputs, strict=True)}
        with self._loading:
            outputs = None if self._session else self._first_run(feed)
        assert self._session is not None
        return dict(zip(self.results, outputs or self._session.run(feed), strict=True))

    def _first_run(self, feed: Mapping[str, Any]) -> list[Any]:
        """With weights as inputs, the optimizer makes moves that it would not in the whole model.

        Some do not run, as when it pushes a Transpose through a cubic Resize.
        """
        try:
            outputs = (session := Session.of(self._module, self._purpose)).run(feed)
        except RunError:
            try:
                outputs = (session := Session.of(self._module, Purpose.AS_WRITTEN)).run(feed)
            except RunError as error:
                raise RunError(f"{_OUR_FAULT}: {error.message}") from None
        self._session = session
        return outputs


def steps_of(module: Module) -> list[Operation]:
    """The ops of the main graph that compute something, in order."""
    block = onnx.main_block(module)
    return [op for op in block if op is not block.last and not _is_constant(op)]


def steps_for(module: Module, values: Sequence[Value]) -> list[Operation]:
    """Those that it takes to compute some values. ONNX Runtime would run all that it is given."""
    needed, steps = set(values), []
    for op in reversed(steps_of(module)):
        if not needed.isdisjoint(op.results):
            needed.update(values_read(op))
            steps.append(op)
    return steps[::-1]


def _as_input(type: Type) -> Type:
    """ONNX Runtime checks an input's sizes, and an inferred one may be stale.

    A shape keeps its length, without which the op that takes it may not load.
    """
    is_shape = isinstance(type, TensorType) and type.element == I64 and len(type.shape or ()) == 1
    return type if is_shape else without_sizes(type)


def _is_constant(op: Operation) -> bool:
    return op.name in (CONSTANT, NO_VALUE)

"""A model cut into stages, so that after a change only the stages downstream of it run again."""

from collections import ChainMap
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, pairwise
from typing import Any, NamedTuple

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.types import TensorType
from quantsat.solver.backends.onnxruntime.inspect.fragment import Fragment, steps_of
from quantsat.solver.backends.onnxruntime.runtime import Purpose
from quantsat.solver.measure.running import RunError, Tensors
from quantsat.solver.read.values import values_read

_MOST_STAGES = 24
_MOST_KEPT_BYTES = 1 << 28
# What numpy can carry from one session to the next.
_PLAIN_ELEMENTS = {"i1", "f16", "f32", "f64"} | {
    f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


class _Cut(NamedTuple):
    position: int
    """Of the step that starts a stage."""
    crossing_bytes: int


class Stages:
    def __init__(
        self,
        module: Module,
        fed: Container[Value],
        variables: Container[Value],
        sizes: Mapping[Value, int],
    ) -> None:
        """`variables` are the fed constants that will change. `sizes` has tensors' bytes."""
        steps, self._outputs = steps_of(module), onnx.output_values(module)
        last_reads = {value: at for at, op in enumerate(steps) for value in values_read(op)}
        last_reads |= dict.fromkeys(self._outputs, len(steps))
        cuts = _thinned(list(_possible_cuts(steps, last_reads, variables, sizes)))
        self._cut = partial(_fragments, module, steps, last_reads, fed)
        self._set_fragments(self._cut(cuts))

    def _set_fragments(self, fragments: list[Fragment]) -> None:
        self._fragments = fragments
        self._last_readers = {
            value: fragment for fragment in fragments for value in fragment.inputs
        }

    def run(self, feeds: Sequence[Mapping[Value, Any]]) -> list[Tensors]:
        """For each, the inputs and fed constants that it gives, and the results of every stage."""
        try:
            return list(map(self._run, feeds))
        except RunError:  # An op may need to know more of a tensor than a cut lets through.
            self._set_fragments(self._cut([]))
            return list(map(self._run, feeds))

    def _run(self, given: Mapping[Value, Any]) -> Tensors:
        tensors = dict(given)
        for fragment in self._fragments:
            tensors |= fragment.run(tensors)
        return tensors

    def outputs(self, tensors: Mapping[Value, Any]) -> list[Any]:
        return [tensors[value] for value in self._outputs]

    def rerun(self, before: Tensors, changed: Mapping[Value, Any]) -> list[Any]:
        """The model's outputs, had some of what `run` was given been different."""
        fresh = dict(changed)
        for fragment in self._fragments:
            if fresh.keys().isdisjoint(fragment.inputs):
                continue
            results = fragment.run(ChainMap(fresh, before))
            for value in fragment.inputs:
                if self._last_readers[value] is fragment:
                    fresh.pop(value, None)
            fresh |= results
        return self.outputs(ChainMap(fresh, before))


def _fragments(
    module: Module,
    steps: Sequence[Operation],
    last_reads: Mapping[Value, int],
    fed: Container[Value],
    cuts: Sequence[int],
) -> list[Fragment]:
    pieces = []
    for start, end in pairwise([0, *cuts]):
        computed = (value for op in steps[start:end] for value in op.results)
        if results := [value for value in computed if last_reads.get(value, 0) >= end]:
            pieces.append((steps[start:end], results))
    pieces.append((steps[max(cuts, default=0) :], onnx.output_values(module)))
    return [Fragment(module, *piece, fed, Purpose.STAGE) for piece in pieces]


def _possible_cuts(
    steps: Sequence[Operation],
    last_reads: Mapping[Value, int],
    variables: Container[Value],
    sizes: Mapping[Value, int],
) -> Iterator[_Cut]:
    """Before each step that reads a variable, if only plain tensors are live there."""
    live: dict[Value, int] = {}
    blocking: set[Value] = set()
    live_bytes = 0
    for position, op in enumerate(steps):
        read = list(values_read(op))
        if position and not blocking and any(value in variables for value in read):
            yield _Cut(position, live_bytes)
        for value in read:
            if last_reads[value] == position:
                live_bytes -= live.pop(value, 0)
                blocking.discard(value)
        for value in filter(last_reads.__contains__, op.results):
            live[value] = sizes.get(value, 0)
            live_bytes += live[value]
            if not _is_plain(value):
                blocking.add(value)


def _thinned(cuts: Sequence[_Cut]) -> list[int]:
    """Evenly spaced positions, as many as the memory for the tensors that cross them allows."""
    choices = (cuts[stride - 1 :: stride] for stride in count(len(cuts) // _MOST_STAGES + 1))
    fitting = (c for c in choices if sum(cut.crossing_bytes for cut in c) <= _MOST_KEPT_BYTES)
    return [cut.position for cut in next(fitting)]


def _is_plain(value: Value) -> bool:
    return isinstance(value.type, TensorType) and str(value.type.element) in _PLAIN_ELEMENTS

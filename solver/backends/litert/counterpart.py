"""Any quantizer's `.tflite` model beside its float one, matched by the names that both have."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quantsat.ir.core import Operation
from quantsat.ir.dialects import tfl
from quantsat.ir.interfaces import as_linear
from quantsat.ir.tensors import Array
from quantsat.solver.backends.litert.inspector import watcher
from quantsat.solver.backends.litert.runtime import Entry
from quantsat.solver.backends.litert.saved import SavedModel
from quantsat.solver.measure.drift import LayerResults, layer_results, require_same_names, some_rows
from quantsat.solver.measure.running import Outputs, Runner
from quantsat.solver.metrics.outputs import real_positions
from quantsat.solver.read.program import Program
from quantsat.solver.samples.feeds import Feed

_BOUNDS = {"RELU": (0, None), "RELU6": (0, 6)}


@dataclass(frozen=True)
class _Reordered:
    runner: Runner
    positions: Sequence[int]

    def run(self, feed: Mapping[str, Array]) -> Outputs:
        outputs = self.runner.run(feed)
        return [outputs[position] for position in self.positions]


class LiteRtCounterpart(SavedModel):
    def __init__(
        self, path: Path, ours: tuple[Program, Entry], theirs: tuple[Program, Entry], name: str
    ) -> None:
        super().__init__(path, theirs[1])
        self._ours, self._theirs = ours, theirs
        first, second = ((entry.inputs, entry.outputs) for _, entry in (ours, theirs))
        require_same_names(first, second, name)

    def load(self) -> Runner:
        return _Reordered(super().load(), [*map(self.entry.outputs.index, self._ours[1].outputs)])

    def require_valid(self) -> None:
        """It is not ours to refuse."""

    def layers(self, feeds: Sequence[Feed]) -> Iterator[LayerResults]:
        steps, others = self._ours[0].entry, self._theirs[0].entry
        named = {op.location: op.results[0] for op in others if op.location and op.results}
        twins = {op: named[op.location] for op in steps if op.location in named and as_linear(op)}
        if not twins:
            return
        ours = watcher(*self._ours, [op.results[0] for op in twins])
        theirs = watcher(*self._theirs, list(twins.values()))
        rows: dict[Operation, list[Array]] = {}
        for feed in feeds:
            for op, expected, actual in zip(twins, ours.run(feed), theirs.run(feed), strict=True):
                if expected.size == actual.size > 0:
                    pair = np.stack([expected, actual.reshape(expected.shape)])
                    real = real_positions(expected, feed)
                    # Only one of the two may have made the clamp after a layer a part of it.
                    pair = pair.clip(*_BOUNDS.get(tfl.activation(op), (None, None)))
                    rows.setdefault(op, []).append(
                        some_rows(pair if real is None else pair[:, real])
                    )
        yield from layer_results(steps, rows)

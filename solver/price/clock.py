"""The time of one workload, in shares of what the float program takes for it."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces import Shape
from quantsat.solver.price import latency
from quantsat.solver.price.latency import CONVERT, RUN, STEP
from quantsat.solver.targets import FLOAT, LatencyTable


class Workload(NamedTuple):
    shape: Callable[[Value], Shape]
    ops: Collection[Operation] | None = None
    """Those that run, if not all do."""


class Clock:
    def __init__(self, module: Module, workload: Workload, table: LatencyTable) -> None:
        self._workload, self._table = workload, table
        self._conversions: dict[tuple[Shape, str, int, bool], float] = {}
        self.features = latency.model_features(module, workload.shape)
        self.float_nanoseconds = 1.0
        start = latency.nanoseconds(table, RUN, FLOAT, 32, {"call": 1})
        start += latency.nanoseconds(table, STEP, FLOAT, 32, {"call": len(workload.ops or ())})
        self.float_nanoseconds = max(start + sum(map(self.kernel, self.features)), 1e-9)
        self.start = start / self.float_nanoseconds

    def kernel(self, op: Operation, name: str = FLOAT, bits: int = 32) -> float:
        if not self._runs(op):
            return 0
        time = latency.nanoseconds(self._table, op.name, name, bits, self.features[op])
        return time / self.float_nanoseconds

    def conversion(self, value: Value, result: str, bits: int, *, is_pooled: bool = False) -> float:
        """One step of converting a value, by the format that it yields."""
        if value.producer and not self._runs(value.producer):
            return 0
        shape = self._workload.shape(value)
        if (key := (shape, result, bits, is_pooled)) not in self._conversions:
            features = latency.conversion_features(shape, is_pooled=is_pooled)
            time = latency.nanoseconds(self._table, CONVERT, result, bits, features)
            self._conversions[key] = time / self.float_nanoseconds
        return self._conversions[key]

    def _runs(self, op: Operation) -> bool:
        return self._workload.ops is None or op in self._workload.ops

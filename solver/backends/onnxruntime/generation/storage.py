"""What a weight costs when several graphs hold it."""

from collections import Counter
from collections.abc import Collection, Mapping

from quantsat.ir.core import Value
from quantsat.solver.backends.onnxruntime.generation.transfer import Transfer
from quantsat.solver.backends.onnxruntime.storage import OnnxStorage, bytes_without_constants
from quantsat.solver.graph.model import Anchor
from quantsat.solver.price.costs import Costs
from quantsat.solver.read.values import float_bytes
from quantsat.solver.targets import Format


class FolderStorage:
    def __init__(
        self,
        once: OnnxStorage,
        graphs: Mapping[str, Transfer],
        twins: Mapping[Value, Value],
        loaded: Collection[str],
    ) -> None:
        """`once` prices the linked program. Only the `loaded` graphs take memory."""
        self._once, self.original_bytes = once, once.original_bytes
        self.bytes_per_cast, self.transient_loaded = once.bytes_per_cast, once.transient_loaded
        self._files, self._loads, self._reads = (Counter[Value]() for _ in range(3))
        self.fixed_bytes = 0
        for name, each in graphs.items():
            self.fixed_bytes += bytes_without_constants(each.module, each.graph)
            for value in (site.op.result for site in each.graph.sites if site.is_constant):
                twin = twins.get(value)
                if twin is None or not twin.users:
                    self.fixed_bytes += round(float_bytes(value))
                    continue
                self._files[twin] += 1
                self._loads[twin] += name in loaded
                self._reads[twin] += len(value.users) if name in loaded else 0
        self.fixed_loaded = once.fixed_loaded
        copies = sum(float_bytes(v) * (self._read_times(v) - 1) for v in self._reads if v.users)
        self.float_loaded = once.float_loaded + copies

    def stored(self, value: Value, format: Format | None) -> Costs:
        costs = self._once.stored(value, format)
        files, loads = self._files[value], max(self._loads[value], 1)
        return costs._replace(bytes=costs.bytes * files, loaded=costs.loaded * loads)

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs:
        costs, times = self._once.read(use, stored, wanted), self._read_times(use.value)
        arranged = 0 if wanted else float_bytes(use.value) * (times - 1)
        return costs._replace(loaded=costs.loaded * times + arranged)

    def _read_times(self, value: Value) -> float:
        """Each branch of a merged decoder arranges its own copy."""
        return max(self._reads[value] / len(value.users), 1)

"""The prepared float model, with what it takes to run it on samples and look inside."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Shape
from quantsat.solver.measure.reference import Reference
from quantsat.solver.measure.running import Inspector
from quantsat.solver.read.program import Program
from quantsat.solver.read.weights import Constants


@dataclass(frozen=True)
class FloatModel:
    program: Program
    constants: Constants
    reference: Reference
    inspector: Inspector
    shapes: Mapping[Value, Shape]
    """On the largest sample, of each float tensor that can be watched: all outside regions."""

    def sample_bytes(self, value: Value) -> int:
        return 4 * math.prod(self.shapes.get(value, ()))

    def batch_size(self, sample_bytes: int, most_bytes: int) -> int:
        """How many samples to run at once, if each takes so many of the bytes that there are."""
        return min(max(most_bytes // max(sample_bytes, 1), 1), self.reference.batch_size)

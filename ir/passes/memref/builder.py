"""Makes the ops that the pass adds."""

from quantsat.ir.attributes import int_attribute
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.segments import SEGMENT_SIZES, segment_sizes
from quantsat.ir.types import INDEX, MemRefType, Type


class Builder:
    """Gathers new ops that share a location."""

    def __init__(self, location: str | None) -> None:
        self.location = location
        self.ops: list[Operation] = []

    def add(
        self, name: str, operands: list[Value], *results: Value, **properties: str
    ) -> Operation:
        op = Operation(name, operands, results, properties=properties, location=self.location)
        self.ops.append(op)
        return op

    def value(self, name: str, operands: list[Value], type: Type, **properties: str) -> Value:
        return self.add(name, operands, Value(type), **properties).result

    def index(self, number: int) -> Value:
        return self.value("arith.constant", [], INDEX, value=int_attribute(number, INDEX))

    def allocate(self, type: MemRefType, *sizes: Value) -> Value:
        groups = {SEGMENT_SIZES: segment_sizes([sizes, []])}
        return self.value("memref.alloc", list(sizes), type, **groups)

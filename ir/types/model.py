"""The classes of types, each with its spelling in MLIR's syntax."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from quantsat.ir.syntax import float_literal

Shape = tuple[int | None, ...]


class Type:
    """Base of all types. The text is made on first use: a per-axis type's can be huge."""

    @cached_property
    def text(self) -> str:
        return self._spell()

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return self.text

    def _spell(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class IntegerType(Type):
    width: int
    signedness: str = ""
    """Empty for signless, or else "s" or "u"."""

    def _spell(self) -> str:
        return f"{self.signedness}i{self.width}"


@dataclass(frozen=True, repr=False)
class IndexType(Type):
    def _spell(self) -> str:
        return "index"


@dataclass(frozen=True, repr=False)
class FloatType(Type):
    name: str

    @property
    def width(self) -> int:
        return 19 if self.name == "tf32" else int(re.findall(r"\d+", self.name)[0])

    def _spell(self) -> str:
        return self.name


@dataclass(frozen=True, repr=False)
class ComplexType(Type):
    element: Type

    def _spell(self) -> str:
        return f"complex<{self.element}>"


@dataclass(frozen=True, repr=False)
class NoneType(Type):
    def _spell(self) -> str:
        return "none"


@dataclass(frozen=True, repr=False)
class ShapedType(Type):
    shape: Shape | None
    """None if unranked. A dynamic size is None too."""
    element: Type

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        """The shape, if all of it is known."""
        if self.shape is None or None in self.shape:
            return None
        return tuple(size for size in self.shape if size is not None)

    def _spell_as(self, keyword: str, *attributes: str | None) -> str:
        sizes = ["*"] if self.shape is None else ["?" if n is None else n for n in self.shape]
        dimensions = "".join(f"{size}x" for size in sizes)
        extras = "".join(f", {text}" for text in attributes if text is not None)
        return f"{keyword}<{dimensions}{self.element}{extras}>"


@dataclass(frozen=True, repr=False)
class TensorType(ShapedType):
    encoding: str | None = None

    def _spell(self) -> str:
        return self._spell_as("tensor", self.encoding)


@dataclass(frozen=True, repr=False)
class MemRefType(ShapedType):
    layout: str | None = None
    memory_space: str | None = None

    def _spell(self) -> str:
        return self._spell_as("memref", self.layout, self.memory_space)


@dataclass(frozen=True, repr=False)
class VectorType(ShapedType):
    def _spell(self) -> str:
        return self._spell_as("vector")


@dataclass(frozen=True, repr=False)
class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def _spell(self) -> str:
        if len(self.results) == 1 and not isinstance(self.results[0], FunctionType):
            return f"({_listed(self.inputs)}) -> {self.results[0]}"
        return f"({_listed(self.inputs)}) -> ({_listed(self.results)})"


@dataclass(frozen=True, repr=False)
class TupleType(Type):
    elements: tuple[Type, ...]

    def _spell(self) -> str:
        return f"tuple<{_listed(self.elements)}>"


@dataclass(frozen=True, repr=False)
class QuantizedType(Type):
    """`!quant.uniform`: per tensor, per axis (`axis`) or sub-channel (`blocks`)."""

    storage: IntegerType
    """Signless. `signed` says how its bits are read."""
    signed: bool
    expressed: FloatType
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None
    storage_min: int | None = None
    storage_max: int | None = None
    blocks: tuple[tuple[int, int], ...] = ()
    """Each axis that is cut into blocks, with its block size."""
    scale_shape: tuple[int, ...] = ()
    """With `blocks`, the number of blocks along every axis. The scales are row-major in it."""

    @property
    def storage_range(self) -> tuple[int, int]:
        """The least and greatest stored integer."""
        low = -(1 << (self.storage.width - 1)) if self.signed else 0
        high = low + (1 << self.storage.width) - 1
        return (
            low if self.storage_min is None else self.storage_min,
            high if self.storage_max is None else self.storage_max,
        )

    def _spell(self) -> str:
        head = f"{'i' if self.signed else 'u'}{self.storage.width}"
        if self.storage_min is not None or self.storage_max is not None:
            head += "<{}:{}>".format(*self.storage_range)
        head += f":{self.expressed}"
        entries = [
            f"{float_literal(scale)}:{zero_point}" if zero_point else float_literal(scale)
            for scale, zero_point in zip(self.scales, self.zero_points, strict=True)
        ]
        if self.blocks:
            head += ":{" + ", ".join(f"{axis}:{size}" for axis, size in self.blocks) + "}"
        elif self.axis is not None:
            head += f":{self.axis}"
        else:
            return f"!quant.uniform<{head}, {entries[0]}>"
        for size in reversed(self.scale_shape or (len(entries),)):
            rows = (entries[start : start + size] for start in range(0, len(entries), size))
            entries = ["{" + ",".join(row) + "}" for row in rows]
        return f"!quant.uniform<{head}, {entries[0]}>"


@dataclass(frozen=True, repr=False)
class OpaqueType(Type):
    """Any other type, such as `!hal.buffer`, kept as it was written."""

    spelling: str

    def _spell(self) -> str:
        return self.spelling


F32 = FloatType("f32")
I1 = IntegerType(1)
I32 = IntegerType(32)
I64 = IntegerType(64)
INDEX = IndexType()


def element_type(type: Type) -> Type:
    """A shaped type's element, or a scalar type itself."""
    return type.element if isinstance(type, ShapedType) else type


def with_element(type: Type, element: Type) -> Type:
    """The type of the same shape whose elements are `element`."""
    return replace(type, element=element) if isinstance(type, ShapedType) else element


def bit_width(type: Type) -> int | None:
    """The bits in one value of a scalar type, or None for any other type."""
    match type:
        case IntegerType() | FloatType():
            return type.width
        case IndexType():
            return 64
        case QuantizedType():
            return type.storage.width
        case ComplexType() if part := bit_width(type.element):
            return 2 * part
    return None


def _listed(types: Iterable[Type]) -> str:
    return ", ".join([type.text for type in types])

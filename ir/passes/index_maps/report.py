"""The options and the report of index-maps."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Interval

from quantsat.ir.passes.contract import Options, PassReport

SymbolKind = Literal["size", "layout", "product", "range", "data", "expression", "condition"]


@dataclass(frozen=True, kw_only=True)
class IndexMapsOptions(Options):
    simplify: bool = True
    """Shorten maps with the known bounds of their inputs. They keep their value at every point."""
    max_maps: Annotated[int, Interval(ge=1, le=1024)] = 64
    """A value with more maps than this gets one map that covers the whole tensor."""


@dataclass(slots=True)
class Read:
    """A map, with the work items that it applies to."""

    map: str
    domain: list[str]
    """The size of each input of the map: a number or a symbol."""
    condition: str = ""
    """The part of the domain where the element is read, as an integer set. Empty for all of it."""

    def __str__(self) -> str:
        return f"{self.map} if {self.condition}" if self.condition else self.map


@dataclass(slots=True)
class ValueMaps:
    function: str
    value: str
    maps: list[str]
    """Each distinct map, such as `(d0, d1) -> (d1, d0 floordiv 4)`."""
    reads: list[Read]
    """Each map with its domain and condition. A map may apply under several."""
    offsets: list[str]
    """For a memref with a strided layout, the linear offset that each of `maps` reaches."""


@dataclass(slots=True)
class OperandRead:
    value: str
    read: Read


@dataclass(slots=True)
class Step:
    """One map of one result, and the operand maps that follow from it."""

    function: str
    op: str
    location: str
    result: str
    read: Read
    operands: list[OperandRead]


@dataclass(slots=True)
class Symbol:
    function: str
    name: str
    kind: SymbolKind
    description: str
    value: str = ""
    """The value that a `size` or `layout` symbol measures, or that a `data` symbol is read from."""
    definition: str = ""
    """The map of a `product` or `expression`, the set of a `condition`, or where `data` is read."""
    end: str = ""
    """A `range` or `data` symbol is at least 0 and less than this."""
    call: str = ""
    """If the symbol belongs to one call: the id of that call's first result."""
    original: str = ""
    """The called function's own symbol, which this one stands for in that call."""


@dataclass(kw_only=True)
class IndexMapsReport(PassReport):
    values: list[ValueMaps] = field(default_factory=list)
    """The maps of each value that a work item needs, in the order of their definitions."""
    steps: list[Step] = field(default_factory=list)
    """Op by op, each result map with its operand maps."""
    symbols: list[Symbol] = field(default_factory=list)
    """What each symbol stands for. A definition uses only earlier symbols."""
    dump: str = ""
    """The steps and the symbols as plain text."""


def dump(report: IndexMapsReport) -> str:
    functions: dict[str, list[str]] = {}
    for step in report.steps:
        lines = functions.setdefault(step.function, [])
        lines.append(f"  {step.op} %{step.result}: {step.read}\n")
        lines += [f"    %{operand.value}: {operand.read}\n" for operand in step.operands]
    for symbol in report.symbols:
        line = f"  {symbol.name}: {symbol.description}"
        line += f" {symbol.definition}" if symbol.definition else ""
        line += f", 0 <= {symbol.name} < {symbol.end}" if symbol.end else ""
        functions.setdefault(symbol.function, []).append(line + "\n")
    return "".join(f"@{name}\n{''.join(lines)}" for name, lines in functions.items())

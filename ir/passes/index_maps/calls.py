"""Maps across calls. A function is analysed once, and each call applies its summary."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from quantsat.ir.affine import Constraint, Expression, substitute
from quantsat.ir.core import RETURNS, Operation, Value
from quantsat.ir.dialects.functions import body, terminators
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import Indexing, Reads
from quantsat.ir.passes.index_maps.needs import Needs
from quantsat.ir.passes.index_maps.symbols import Definition

MAX_RESULTS = 1024
"""Every map of a summarized function carries a bit for each result."""
MAX_LENGTH = 2000
"""The characters of one map of a summary, with its symbols, which each call has to copy."""


@dataclass(slots=True)
class ArgumentRead:
    position: int
    access: Access | None
    """In terms of the result's index. None if the whole argument may be read."""
    symbols: list[int]
    """All that the access depends on, in the order of their definitions."""


@dataclass
class Summary:
    """What a function needs of its arguments."""

    reads: list[list[ArgumentRead]]
    """For each result."""
    escaping: list[int]
    """The arguments that something needs which leaves the function other than as a result."""
    arguments: dict[Value, int]
    results: dict[Value, int]

    def apply(self, indexing: Indexing, call: Operation, position: int, access: Access) -> Reads:
        """The rule for a call. `position` is that of the result."""
        for read in self.reads[position]:
            operand = call.operands[read.position]
            if read.access is None:
                yield from indexing.whole([operand], access)
                continue
            site = _Site(self, indexing, call, access)
            for number in read.symbols:
                site.bind(indexing.symbols.definitions[number])
            condition = [Constraint(site(each), equal) for each, equal in read.access.condition]
            yield operand, indexing.where(access.at(map(site, read.access.index)), condition)


def summarize(function: Operation, needs: Needs, most_maps: int) -> Summary | None:
    """None if applying it would cost a call more than `most_maps` for each operand and result.

    Bit n of a need's outputs stands for result n, and the bit after those for all other outputs.
    """
    returns = terminators(function, RETURNS)
    count = len(returns[0].operands) if returns else 0
    summary = Summary(
        [[] for _ in range(count)],
        [],
        {argument: position for position, argument in enumerate(body(function)[0].arguments)},
        {value: position for op in returns for position, value in enumerate(op.operands)},
    )
    room = most_maps * (len(summary.arguments) + count)
    for argument, position in summary.arguments.items():
        for access, outputs in needs.of(argument):
            if (room := room - outputs.bit_count()) < 0:
                return None
            read = _portable(position, access, needs.symbols.definitions)
            for output in _bits(outputs):
                if output < count:
                    summary.reads[output].append(read)
                else:
                    summary.escaping.append(position)
    return summary if returns else None


def _bits(number: int) -> Iterator[int]:
    while number:
        yield (position := number.bit_length() - 1)
        number ^= 1 << position


def _portable(position: int, access: Access, definitions: list[Definition]) -> ArgumentRead:
    """An access that is too long to copy loses its condition, and then its index."""
    for candidate in access, Access(access.domain, access.index):
        length = len(candidate.read.map) + len(candidate.read.condition)
        found = set(pending := list(candidate.symbols))
        while pending and length <= MAX_LENGTH:
            definition = definitions[pending.pop()]
            if definition.symbol.kind in ("expression", "condition"):
                length += MAX_LENGTH  # It stands for something that was too long already.
            length += len(definition.symbol.definition) + len(definition.symbol.description)
            pending += definition.symbols - found
            found |= definition.symbols
        if length <= MAX_LENGTH:
            return ArgumentRead(position, candidate, sorted(found))
    return ArgumentRead(position, None, [])


class _Site:
    """Translates a callee's expressions for one map of one call's result."""

    def __init__(
        self, summary: Summary, indexing: Indexing, call: Operation, access: Access
    ) -> None:
        self._summary, self._indexing, self._call, self._access = summary, indexing, call, access
        self._values = {f"d{axis}": part for axis, part in enumerate(access.index)}

    def __call__(self, expression: Expression) -> Expression:
        return substitute(expression, self._values, self._indexing.simplify)

    def bind(self, definition: Definition) -> None:
        self._values[definition.symbol.name] = self._counterpart(definition)

    def _counterpart(self, definition: Definition) -> Expression:
        symbols, original, call = (
            self._indexing.symbols,
            definition.symbol,
            self._call.results[0].id,
        )
        source, end = self._outside(definition.source), definition.end and self(definition.end)
        if original.kind == "product":
            return symbols.product(*map(self, definition.parts))
        if original.kind == "data" and end:
            place = self._access.at(map(self, definition.parts))
            if source:
                return symbols.data(source, place, end)
            return symbols.data_in_call(original, call, place, end)
        if source:
            return symbols.size(source, definition.axis)
        return symbols.in_call(original, call, end)

    def _outside(self, value: Value | None) -> Value | None:
        """The caller's name for a value that the callee takes or returns."""
        if value in self._summary.arguments:
            return self._call.operands[self._summary.arguments[value]]
        if value in self._summary.results:
            return self._call.results[self._summary.results[value]]
        return None


Summaries = Mapping[Operation, Summary | None]
"""By call: the summary of its callee, if there is one."""

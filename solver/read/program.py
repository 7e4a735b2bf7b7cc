"""A float model as the flow sees it, whatever format it came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from quantsat.ir.core import Block, Module, Value
from quantsat.ir.tensors import Array
from quantsat.solver.read.decoding import Decoding


@dataclass(frozen=True)
class Program:
    module: Module
    entry: Block
    """Its arguments are the inputs, and its last op returns the outputs."""
    input_names: Sequence[str]
    output_names: Sequence[str]
    defaults: Mapping[str, Array] = field(default_factory=dict)
    """Of the inputs that are optional."""
    decoding: Decoding | None = None
    """For one whose only output is the logits of the next tokens."""

    @property
    def inputs(self) -> dict[str, Value]:
        return dict(zip(self.input_names, self.entry.arguments, strict=True))

    @property
    def outputs(self) -> list[Value]:
        assert self.entry.last is not None
        return self.entry.last.operands


def distinct_names(names: list[str], stem: str) -> list[str]:
    """One that is empty or repeated becomes the stem and its position."""
    return [
        name if name and names.count(name) == 1 else f"{stem}{i}" for i, name in enumerate(names)
    ]

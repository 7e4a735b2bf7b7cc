"""What measuring needs of a runtime. Each back end provides it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from quantsat.ir.core import Operation, Value
from quantsat.ir.errors import InputError
from quantsat.ir.interfaces import Shape
from quantsat.ir.tensors import Array
from quantsat.ir.types import QuantizedType
from quantsat.solver.samples.feeds import Feed

Tensors = dict[Value, Any]
Outputs = list[Any]
"""Of one run, in the model's order."""


class RunError(InputError):
    """The runtime could not load or run a model."""


class UnknownOpError(RunError):
    """The model needs an op that the runtime does not have, or not for these types."""


class Runner(Protocol):
    """A loaded model. Several threads may run it at once."""

    def run(self, feed: Mapping[str, Array]) -> Outputs: ...


@runtime_checkable
class Decoder(Runner, Protocol):
    """A decoder that is loaded for timing. A run is one step after the feed's prompt."""

    def prompt(self, feed: Mapping[str, Array]) -> Outputs: ...


class FakeQuantization(NamedTuple):
    """Rounding a float tensor to the numbers that a type holds."""

    type: QuantizedType
    users: Collection[Operation]
    """Those that get the rounded tensor."""


class Variants(Protocol):
    """The float model, loaded once and run on the same feeds with one change after another."""

    def outputs(self, replaced: Mapping[Value, Array], rounded: Collection[Value]) -> list[Outputs]:
        """On each feed, with other numbers for some constants, or with some tensors rounded."""


class Inspector(Protocol):
    """Runs the float model, and sees or changes the tensors in its entry block."""

    def shapes(self, feed: Feed) -> Mapping[Value, Shape]:
        """Of each float tensor that can be watched."""

    def watch(
        self, values: Sequence[Value], feeds: Iterable[Feed]
    ) -> Iterator[tuple[Feed, Tensors]]:
        """Each feed, with what these values are on it."""

    def without_weights(self, feeds: Sequence[Feed]) -> list[Outputs]:
        """The outputs with every weight at zero."""

    def variants(
        self,
        feeds: Sequence[Feed],
        sizes: Mapping[Value, int],
        roundings: Mapping[Value, FakeQuantization],
    ) -> Variants:
        """For rounding these tensors, or if there are none, for replacing constants.

        `sizes` has the bytes of each tensor, over all the feeds.
        """

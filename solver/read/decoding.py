"""A program that predicts tokens, which is run as a prompt first, and then a token at a time."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass

from quantsat.ir.core import Operation
from quantsat.ir.tensors import Array

PROMPT_TOKENS = 128
"""The length of the prompt that is priced and timed, and that comes before the timed step."""

_Feed = Mapping[str, Array]


@dataclass(frozen=True)
class Decoding:
    tokens: str
    """The input that takes them, as [1, length]."""
    context: int
    """The most that it takes."""
    step: Set[Operation]
    """The ops that run for every token. An encoder's run only once."""
    feed_for: Callable[[_Feed, Array], dict[str, Array]]
    """The program's whole feed, from one with the encoder's inputs, and from tokens."""
    encoder_inputs: tuple[str, ...] = ()
    generate: Callable[[_Feed], Array] | None = None
    """With an encoder, the tokens that the float model answers its inputs with."""

    def cut(self, feed: _Feed, count: int) -> dict[str, Array]:
        return self.feed_for(feed, feed[self.tokens][:, :count])

    @property
    def scored(self) -> slice:
        return scored_positions(has_encoder=bool(self.encoder_inputs))


def scored_positions(*, has_encoder: bool) -> slice:
    """Those whose logits are compared. Running text has more of them than it takes."""
    return slice(None) if has_encoder else slice(1, None, 2)

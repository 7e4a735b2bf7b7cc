"""A folder's graphs as one model, run as they are when they generate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.solver.backends.onnxruntime.generation.inputs import (
    ENCODED,
    ENCODER_MASK,
    TOKENS,
    DecoderInputs,
    past_of,
)
from quantsat.solver.backends.onnxruntime.generation.layout import LOGITS, PRESENT, Layout, Settings
from quantsat.solver.backends.onnxruntime.runtime import Purpose, Session
from quantsat.solver.backends.onnxruntime.saved import loading_code
from quantsat.solver.backends.onnxruntime.source import model_digest
from quantsat.solver.cache import digest_of
from quantsat.solver.measure.running import Outputs
from quantsat.solver.read.decoding import PROMPT_TOKENS, scored_positions

_STEPS = 4  # A sample's last tokens go in one by one, so the cache and its kernels are checked too.
_LONGEST_ANSWER = 96

_Arrays = Mapping[str, Array]


@dataclass(frozen=True)
class Pipeline:
    paths: Mapping[str, Path]
    """Each graph, by its name in the folder."""
    layout: Layout
    settings: Settings
    bytes: int

    @property
    def digest(self) -> str:
        return digest_of(*((name, model_digest(path)) for name, path in self.paths.items()))

    def load(self) -> "Generator":
        return Generator(self, Purpose.RESULTS, 1)

    def load_for_timing(self, threads: int) -> "Stepper":
        return Stepper(self, Purpose.TIMING, threads)

    def loading_code(self, threads: int) -> tuple[str, str, Sequence[str]]:
        return loading_code([self.paths[name] for name in self.layout.used], threads)

    @property
    def prefix(self) -> str:
        """What a decoder's inputs have before their names in a feed, beside an encoder's."""
        return "decoder_" if self.layout.encoder else ""

    @cached_property
    def encoder_inputs(self) -> tuple[str, ...]:
        if self.layout.encoder is None:
            return ()
        return tuple(
            e.name for e in onnx.read_interface(self.paths[self.layout.encoder]).graph.input
        )

    @cached_property
    def decoders(self) -> tuple[DecoderInputs, DecoderInputs]:
        """The opening one's inputs, and the stepping one's."""
        opening, stepping = (
            DecoderInputs(onnx.read_interface(self.paths[name]).graph, self.settings, name)
            for name in (self.layout.opening, self.layout.stepping)
        )
        stepping.require_cache_from(opening.outputs)
        return opening, stepping


class Generator:
    def __init__(self, pipeline: Pipeline, purpose: Purpose, threads: int) -> None:
        self._pipeline, self._tokens = pipeline, pipeline.prefix + TOKENS
        self._decoders, names = pipeline.decoders, pipeline.layout.used
        self._sessions = {name: Session(pipeline.paths[name], purpose, threads) for name in names}

    def run(self, feed: _Arrays) -> Outputs:
        """The logits after each of the feed's tokens that is scored."""
        tokens, carried = feed[self._tokens], self._encoded(feed)
        start = max(tokens.shape[1] - _STEPS, 1)
        logits = [self._decode(tokens[:, :start], 0, carried)]
        logits += (self._decode(tokens[:, [at]], at, carried) for at in range(start, tokens.size))
        scored = scored_positions(has_encoder=bool(self._pipeline.layout.encoder))
        return [np.ascontiguousarray(np.concatenate(logits, 1)[:, scored], np.float32)]

    def answer(self, feed: _Arrays) -> Array:
        """The likeliest token each time, up to but without the one that ends the text."""
        settings, carried = self._pipeline.settings, self._encoded(feed)
        tokens = settings.opening_tokens
        for seen in range(min(_LONGEST_ANSWER, settings.context) - 1):
            likeliest = int(self._decode(np.array([[tokens[seen]]]), seen, carried).argmax())
            if seen + 1 < len(tokens):
                tokens[seen + 1] = likeliest if tokens[seen + 1] is None else tokens[seen + 1]
            elif likeliest in settings.ends and seen:
                break
            else:
                tokens.append(likeliest)
        return np.array([tokens], np.int64)

    def _encoded(self, feed: _Arrays) -> dict[str, Array]:
        if (encoder := self._pipeline.layout.encoder) is None:
            return {}
        encoded, *_ = self._sessions[encoder].run(
            {n: feed[n] for n in self._pipeline.encoder_inputs}
        )
        return {
            ENCODED: encoded,
            ENCODER_MASK: feed.get("attention_mask", np.ones(encoded.shape[:2])),
        }

    def _decode(self, tokens: Array, seen: int, carried: dict[str, Array]) -> Array:
        """The logits. The cache in `carried` is brought up to date."""
        inputs, layout = self._decoders[seen > 0], self._pipeline.layout
        session = self._sessions[layout.stepping if seen else layout.opening]
        results = dict(
            zip(inputs.outputs, session.run(inputs.feed(tokens, seen, carried)), strict=True)
        )
        for name, array in results.items():
            # What follows from the encoder alone is computed once. Later, it comes out empty.
            if name.startswith(PRESENT) and not (seen and ".encoder." in name):
                carried[past_of(name)] = array
        return np.asarray(results[LOGITS])


class Stepper(Generator):
    """For timing, on one feed."""

    _after_prompt: tuple[int, dict[str, Array]] | None = None

    def prompt(self, feed: _Arrays) -> Outputs:
        tokens, carried = feed[self._tokens][:, :-1][:, :PROMPT_TOKENS], self._encoded(feed)
        self._after_prompt = tokens.size, carried
        return [self._decode(tokens, 0, carried)]

    def run(self, feed: _Arrays) -> Outputs:
        if self._after_prompt is None:
            self.prompt(feed)
        assert self._after_prompt is not None
        seen, carried = self._after_prompt
        return [self._decode(feed[self._tokens][:, [seen]], seen, dict(carried))]

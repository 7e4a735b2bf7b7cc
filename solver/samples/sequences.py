"""A decoder's samples: windows of running text, or the float model's answers to its encoder's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.read.decoding import Decoding
from quantsat.solver.read.program import Program
from quantsat.solver.samples.feeds import Feed, Samples
from quantsat.solver.samples.files import Medium, needs_processor, sample_files
from quantsat.solver.samples.inputs import ModelInput, model_inputs
from quantsat.solver.samples.media import Line, read_lines, read_text
from quantsat.solver.samples.processor import Processor
from quantsat.solver.samples.reading import collected, read_feeds
from quantsat.solver.workers import streamed

T = TypeVar("T")

MOST_SEQUENCES = 64
_SHORTEST_WINDOW, _LONGEST_WINDOW = 32, 256
_FEWEST_WINDOWS = 16
_PIECE = 4096  # Characters, which hold several windows.


def open_sequences(path: Path, program: Program, processor: Processor) -> Samples:
    decoding, inputs = program.decoding, model_inputs(program)
    assert decoding is not None
    feeds = (_answered if decoding.generate else _continued)(path, decoding, inputs, processor)
    return collected(feeds, inputs, path.name)


def _answered(
    path: Path, decoding: Decoding, inputs: Sequence[ModelInput], processor: Processor
) -> Iterator[Feed]:
    own = [each for each in inputs if each.name in decoding.encoder_inputs]
    given = collected(read_feeds(path, own, processor), own, path.name)

    def answered(feed: Feed) -> Feed:
        assert decoding.generate is not None
        return decoding.feed_for(feed, decoding.generate(feed))

    chosen = (given[index] for index in _spread_over(range(len(given))))
    return streamed(answered, (row for feed in chosen for row in _rows(feed)))


def _continued(
    path: Path, decoding: Decoding, inputs: Sequence[ModelInput], processor: Processor
) -> Iterator[Feed]:
    if needs_processor(path):
        windows = _windows(_text_in(path), processor, decoding.context, path.name)
    else:
        own = [ModelInput("input_ids", (None, None), np.dtype(np.int64))]
        feeds = (row for feed in read_feeds(path, own, processor) for row in _rows(feed))
        windows = [feed["input_ids"][:, : min(decoding.context, _LONGEST_WINDOW)] for feed in feeds]
        if any(window.size < 2 for window in windows):
            raise InputError("each sample needs two tokens or more", path.name)
    return (decoding.feed_for({}, window) for window in _spread_over(windows))


def _rows(feed: Feed) -> Iterator[Feed]:
    """Each sample of a batch, with no padding after it."""
    for row in range(min(map(len, feed.values()))):
        sample = {name: array[row : row + 1] for name, array in feed.items()}
        if "input_ids" in sample and "attention_mask" in sample:
            real = sample["attention_mask"][0] != 0
            sample = {name: array[:, real] for name, array in sample.items()}
        yield sample


def _text_in(path: Path) -> str:
    texts = []
    for file in sample_files(path):
        if file.medium is Medium.TEXT:
            texts.append(read_text(file).strip())
        elif file.medium in (Medium.JSON_LINES, Medium.TABLE):
            for line in read_lines(file):
                if not isinstance(line, Line):
                    raise InputError("expected the text under 'text'", line.place)
                texts.append(line.text)
        else:
            raise InputError("a decoder takes text", file.place)
    return "\n\n".join(texts)


def _windows(text: str, processor: Processor, context: int, place: str) -> list[Array]:
    if len(text) > 2 * MOST_SEQUENCES * _PIECE:
        pieces = _spread_over(range(0, len(text) - _PIECE, _PIECE))
        text = "\n\n".join(text[start : start + _PIECE] for start in pieces)
    opening, tokens = processor.running_tokens(text)
    if len(tokens) < (fewest := _FEWEST_WINDOWS * _SHORTEST_WINDOW):
        raise InputError(
            f"the text is too short: it has {len(tokens)} tokens, and it takes {fewest}. "
            f"The best is {MOST_SEQUENCES * _LONGEST_WINDOW:,} or more",
            place,
        )
    size = min(len(tokens) // _FEWEST_WINDOWS, _LONGEST_WINDOW, context) - len(opening)
    starts = range(0, len(tokens) - size + 1, max(size, 1))
    return [np.array([opening + tokens[start : start + size]], np.int64) for start in starts]


def _spread_over(items: Sequence[T]) -> list[T]:
    """More would only take longer."""
    count = min(len(items), MOST_SEQUENCES)
    return [items[index * len(items) // count] for index in range(count)]

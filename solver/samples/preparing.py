"""From images, audio and text to the arrays that a model's inputs take."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.samples.arrays import UNNAMED
from quantsat.solver.samples.files import Medium, SampleFile
from quantsat.solver.samples.inputs import ModelInput
from quantsat.solver.samples.media import Line, Numbers, read_audio, read_image, read_lines
from quantsat.solver.samples.processor import Processor

# Texts are padded in use, as they go in batches. Few lengths let samples be run together too.
_SHORTEST_PADDED = 32
_COLOURS = 3


def prepared(
    file: SampleFile, inputs: Sequence[ModelInput], processor: Processor
) -> Iterator[tuple[str, Mapping[str, Array]]]:
    """Each sample's place and arrays. The main array is there `UNNAMED` too."""
    if file.medium is Medium.IMAGE:
        arrays = processor.pixels(read_image(file))
        yield file.place, _with_main(arrays, _laid_out(arrays["pixel_values"], inputs))
    elif file.medium is Medium.AUDIO:
        arrays = processor.features(read_audio(file, processor.sampling_rate))
        yield file.place, _with_main(arrays, next(iter(arrays.values())))
    else:
        for line in read_lines(file):
            if isinstance(line, Numbers):
                yield line.place, _as_arrays(line, inputs)
            else:
                yield line.place, _of_text(line, inputs, processor)


def _with_main(arrays: Mapping[str, Array], main: Array) -> dict[str, Array]:
    return {**arrays, UNNAMED: main} | ({"pixel_values": main} if "pixel_values" in arrays else {})


def _laid_out(pixels: Array, inputs: Sequence[ModelInput]) -> Array:
    """With the colours last, if that is where the model has them."""
    shapes = (each.shape for each in inputs if each.shape and len(each.shape) == pixels.ndim)
    is_last = any(shape[-1] == _COLOURS != shape[1] for shape in shapes)
    return np.moveaxis(pixels, 1, -1) if is_last else pixels


def _of_text(line: Line, inputs: Sequence[ModelInput], processor: Processor) -> dict[str, Array]:
    if inputs[0].dtype.kind == "U":  # The model has its own tokenizer.
        return {UNNAMED: np.array(line.text).reshape((1,) * len(inputs[0].shape or ()))}
    if processor.voice:
        return processor.voice.inputs(line.text)
    ids = next((each for each in inputs if each.name == "input_ids"), inputs[0])
    fixed = ids.shape[-1] if ids.shape else None
    arrays = processor.tokens(line.text, line.pair, fixed)
    count = arrays["input_ids"].shape[1]
    length = fixed or count
    if not fixed and any(each.name == "attention_mask" for each in inputs):
        length = min(count + -count % _SHORTEST_PADDED, max(count, processor.longest_text))
    padded = {
        name: np.pad(array, [(0, 0), (0, length - count)], constant_values=filling)
        for name, array in arrays.items()
        for filling in [processor.padding_token if name == "input_ids" else 0]
    }
    return _with_main(padded | {"position_ids": np.arange(length)[None]}, padded["input_ids"])


def _as_arrays(line: Numbers, inputs: Sequence[ModelInput]) -> dict[str, Array]:
    """JSON does not tell whole floats from integers."""
    floats = {each.name for each in inputs if each.dtype.kind == "f"}
    try:
        return {
            name: np.array(value, float if name in floats else None)
            for name, value in line.fields.items()
        }
    except (ValueError, TypeError, OverflowError):
        raise InputError("expected a number or an even array under each name", line.place) from None

"""Images, audio and text, out of files as people save them."""

import io
import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats.text import decode, in_file
from quantsat.ir.tensors import Array
from quantsat.solver.samples.extra import library
from quantsat.solver.samples.files import Medium, SampleFile

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 150_000_000
MAX_SECONDS = 30
MAX_TEXT_BYTES = 256 << 20

# Others, such as PostScript, would be handed to outside programs.
_IMAGE_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_HIGHEST_RATE = 768_000


@dataclass(frozen=True)
class Line:
    place: str
    text: str
    pair: str | None = None


@dataclass(frozen=True)
class Numbers:
    """A line of JSON that has arrays by name."""

    place: str
    fields: dict[str, Any]


def read_image(file: SampleFile) -> "Image":
    """Upright, in RGB, and where it is transparent, white."""
    images, operations = library("PIL.Image"), library("PIL.ImageOps")
    too_large = LimitError(f"the image has over {MAX_PIXELS:,} pixels", file.place)
    try:
        with warnings.catch_warnings(action="ignore"):
            image = images.open(file.stream, formats=_IMAGE_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            upright: Image = operations.exif_transpose(image)
    except images.DecompressionBombError:
        raise too_large from None
    except images.UnidentifiedImageError:
        formats = ", ".join(_IMAGE_FORMATS)
        raise InputError(f"the image is damaged, or is none of {formats}", file.place) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the image is truncated or damaged ({error})", file.place) from None
    if upright.mode.startswith("I"):  # Converting would clip 16 bits, and not scale them.
        upright = images.fromarray((np.asarray(upright) >> 8).clip(0, 255).astype(np.uint8))
    if upright.has_transparency_data:
        white = images.new("RGBA", upright.size, "white")
        upright = images.alpha_composite(white, upright.convert("RGBA"))
    return upright.convert("RGB")


def read_audio(file: SampleFile, rate: int) -> Array:
    """Its start, in one channel at this rate."""
    from scipy.signal import resample_poly  # slow to import

    soundfile = library("soundfile")
    try:
        with soundfile.SoundFile(file.stream) as sound:
            if (own_rate := sound.samplerate) > _HIGHEST_RATE:
                raise LimitError(f"the sample rate is over {_HIGHEST_RATE:,}", file.place)
            channels = sound.read(MAX_SECONDS * own_rate, "float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"the audio is damaged ({error.error_string})", file.place) from None
    if not channels.size:
        raise InputError("the audio is empty", file.place)
    ratio = Fraction(rate, own_rate).limit_denominator(1000)
    return np.asarray(resample_poly(channels.mean(1), *ratio.as_integer_ratio()), np.float32)


def read_text(file: SampleFile) -> str:
    """With every line ending as one newline."""
    if len(data := file.stream.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise LimitError(f"the text has over {MAX_TEXT_BYTES:,} bytes", file.place)
    with in_file(file.place):
        return io.StringIO(decode(data), newline=None).read()


def read_lines(file: SampleFile) -> Iterator[Line | Numbers]:
    if file.medium is Medium.TABLE:
        raise InputError(
            "is a table; save its column of text alone, one a line, as .txt", file.place
        )
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if text := line.strip():
            place = f"{file.place}, line {number}"
            yield _record(text, place) if file.medium is Medium.JSON_LINES else Line(place, text)


def _record(text: str, place: str) -> Line | Numbers:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not JSON: {getattr(error, 'msg', error)}", place) from None
    fields = record if isinstance(record, dict) else {"text": record}
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    if "text" in texts or len(texts) == 1:
        chosen = [texts.get("text", next(iter(texts.values()))), texts.get("text_pair")]
        # JSON can spell half of a surrogate pair, which no tokenizer takes.
        first, second = (each and each.encode(errors="replace").decode() for each in chosen)
        return Line(place, first or "", second)
    if texts or not isinstance(record, dict):
        found = ", ".join(map(repr, texts)) or "no object"
        raise InputError(
            f"expected the text under 'text', and any second under 'text_pair'; found {found}",
            place,
        )
    return Numbers(place, fields)

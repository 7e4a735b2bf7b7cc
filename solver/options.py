"""What a user can demand of a quantization, the same through every interface."""

import math
import re
from collections.abc import Callable
from dataclasses import field
from decimal import Decimal
from numbers import Real
from typing import Annotated, Literal, get_args

from annotated_types import Interval
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    TypeAdapter,
    ValidationError,
)
from pydantic.dataclasses import dataclass

from quantsat.ir.passes.contract import Options

Objective = Literal["fidelity", "size", "latency", "balanced"]

OutputKind = Literal[
    "scores", "pixel-scores", "labels", "embedding", "detections", "state", "values"
]

# A bare number above this is far more likely bytes with the unit left off than a ratio.
_LARGEST_RATIO = 2.0
_LARGEST_MEMORY_RATIO = 10.0
_SMALLEST_RATIO = 1e-9

Release = tuple[int, int]
OLDEST_RUNTIME: Release = (1, 17)


def parse_bytes(text: str) -> int:
    """Read a size such as `6MB`, `6 MB` or `6mib`."""
    try:
        count = int(TypeAdapter(ByteSize).validate_python(text))
    except ValidationError:
        count = 0
    # ByteSize reads the number and unit that a text starts with, and ignores what follows.
    if count <= 0 or not text.replace(".", "", 1).replace(" ", "").isalnum():
        raise ValueError(f"expected a size such as 6MB or 512KiB, found {text!r}")
    return count


def size_in_bytes(text: str, original_bytes: float, most: float = math.inf) -> float:
    """Read a ratio of the original (`0.3`, `30%`) or a size with a unit."""
    try:
        ratio = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return parse_bytes(text)
    if not _SMALLEST_RATIO <= ratio <= most:
        raise ValueError(f"expected a ratio such as 0.3, or a size such as 6MB, found {text!r}")
    return ratio * original_bytes


def parse_release(text: str) -> Release:
    """Read a version such as `1.17` or `1.17.3`. A patch release loads what its first one does."""
    if not (match := re.fullmatch(r"v?([0-9]{1,4})\.([0-9]{1,4})(\.\w+)*", text)):
        raise ValueError(f"expected a version such as 1.17, found {text!r}")
    if (release := (int(match[1]), int(match[2]))) < OLDEST_RUNTIME:
        # As a number, 1.20 is 1.2.
        raise ValueError(f"expected the text of a version from 1.17 on, found {text!r}")
    return release


def split_pin(pin: str) -> tuple[str, str]:
    """Split `GLOB=KERNEL` in two."""
    pattern, _, choice = (part.strip() for part in pin.rpartition("="))
    if not pattern or not choice:
        raise ValueError(f"expected a pin such as 'conv1*=float', found {pin!r}")
    return pattern, choice


def split_kind(statement: str) -> tuple[str, OutputKind]:
    """Split `GLOB=KIND` in two."""
    pattern, _, said = (part.strip() for part in statement.rpartition("="))
    kinds: tuple[OutputKind, ...] = get_args(OutputKind)
    if not pattern or said not in kinds:
        raise ValueError(f"expected NAME=KIND with one of {', '.join(kinds)}, found {statement!r}")
    return pattern, kinds[kinds.index(said)]


def _as_share(value: object) -> object:
    if isinstance(value, str) and (text := value.strip()).endswith("%"):
        return float(Decimal(str(float(text[:-1]))) / 100)
    return value


def _as_text(value: object) -> object:
    return str(value).strip() if isinstance(value, str | Real) else value


def _without_unit(unit: str) -> BeforeValidator:
    """People type a figure as quantsat prints it, such as `2x`."""
    return BeforeValidator(
        lambda value: value.strip().lower().removesuffix(unit) if isinstance(value, str) else value
    )


def _read_by(read: Callable[[str], object]) -> AfterValidator:
    """The option stays text, as the user wrote it."""

    def check(text: str) -> str:
        read(text)
        return text

    return AfterValidator(check)


_Text = Annotated[str, BeforeValidator(_as_text)]
Size = Annotated[_Text, _read_by(lambda text: size_in_bytes(text, 1, _LARGEST_RATIO))]
Memory = Annotated[_Text, _read_by(lambda text: size_in_bytes(text, 1, _LARGEST_MEMORY_RATIO))]
Bytes = Annotated[_Text, _read_by(parse_bytes)]
Version = Annotated[_Text, _read_by(parse_release)]
Threads = Annotated[int, Interval(ge=1, le=256)]
Speedup = Annotated[float, Interval(ge=0.01, le=1000), _without_unit("x")]
Decibels = Annotated[float, Interval(ge=-100, le=200), _without_unit("db")]
Share = Annotated[float, Interval(gt=0, lt=1), BeforeValidator(_as_share)]
Kind = Annotated[str, _read_by(split_kind)]
Pin = Annotated[str, _read_by(split_pin)]


@dataclass(frozen=True, kw_only=True)
class Targeting(Options):
    target: str | None = None
    """A built-in target's name, or a target file. By default onnxruntime for ONNX, litert for
    .tflite, iree for IR with samples, and fxpmath for IR with statistics."""


@dataclass(frozen=True, kw_only=True)
class Restrictions(Targeting):
    """What the solver may choose from, and how long it may search."""

    pin: list[Pin] = field(default_factory=list)
    """GLOB=CHOICE: ops whose names match take this kernel or weight format, or stay float."""
    tie: list[str] = field(default_factory=list)
    """GLOB: ops whose names match all take the same kernel and weight format."""
    work_limit: Annotated[float, Interval(ge=0.001, le=3600)] = 60
    """The solver's limit for each solve, in deterministic units of roughly a second."""


@dataclass(frozen=True, kw_only=True)
class Demands(Restrictions):
    """The demands that IR with statistics and models with samples have in common."""

    max_size: Size | None = None
    """The largest result: a ratio of the original such as 0.3, or a size such as 6MB."""
    min_speedup: Speedup | None = None
    """The least float time over quantized time."""
    min_sqnr: Decibels | None = None
    """The least signal-to-noise ratio of the worst output, in dB."""
    max_activation_memory: Bytes | None = None
    """The most memory that live activations may take at once, such as 2MB."""
    objective: Objective | None = None
    """What to make best within the budgets. By default it follows from the budgets given."""


@dataclass(frozen=True, kw_only=True)
class RunOptions(Targeting):
    """How a model is run on samples, and what its outputs are."""

    processor: str | None = None
    """A folder with the Hugging Face tokenizer or preprocessor files that prepare text, images or
    audio. By default, the model's own folder."""
    output_kind: list[Kind] = field(default_factory=list)
    """GLOB=KIND: outputs whose names match have scores, pixel-scores, labels, an embedding,
    detections, state or plain values. By default that is worked out."""
    function: str | None = None
    """The StableHLO function or the .tflite signature that the samples are for, among several."""
    threads: Threads = 1
    """The number of threads that speed is predicted and timed with."""


@dataclass(frozen=True, kw_only=True)
class CompareOptions(RunOptions):
    """How a quantized model is compared with its float one."""

    labels: str | None = None
    """The true class of each sample, in the samples' order: an .npy file, or one a line."""


@dataclass(frozen=True, kw_only=True)
class TradeoffOptions(RunOptions, Restrictions):
    """A trade-off curve takes no budgets on size, speed or noise, since it varies those."""

    profile: str | None = None
    """A file from `quantsat profile`, to price speed with in place of the target's own figures."""
    runtime_version: Version | None = None
    """The oldest ONNX Runtime that must load the result, from 1.17 on."""
    max_memory: Memory | None = None
    """The most memory that the model may take as it loads: a share of the float model's such as
    0.5, or a size such as 200MB. By default, 1.1 times the float model's and 16 MiB."""


@dataclass(frozen=True, kw_only=True)
class QuantizeOptions(CompareOptions, TradeoffOptions, Demands):
    """The demands on a model that is run on samples."""

    min_agreement: Share | None = None
    """The least share of decisions that are the float model's, such as 0.98 or 98%."""
    max_kl: Annotated[float, Interval(ge=1e-6, le=100)] | None = None
    """The most mean KL divergence from the float model's distribution, in nats."""
    min_cosine: Share | None = None
    """The least mean cosine between the float model's vectors and the result's."""
    max_accuracy_drop: Share | None = None
    """The most top-1 accuracy that may be lost, by `labels`: 0.01 or 1% is one point."""
    integer_io: bool = False
    """Give a .tflite model integer inputs and outputs in place of its float ones."""
    explain: bool = False
    """Add the trade-off curve and the constraint graph to the report. An HTML report sets this."""

"""What a user can demand of a quantization, the same through every interface."""

from dataclasses import field
from numbers import Real
from typing import Annotated, Literal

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

# A bare number above this is far more likely bytes with the unit left off than a ratio.
_LARGEST_RATIO = 2.0
_SMALLEST_RATIO = 1e-9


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


def size_in_bytes(text: str, original_bytes: int) -> float:
    """Read `max_size`: a ratio of the original (`0.3`, `30%`) or a size with a unit."""
    try:
        ratio = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return parse_bytes(text)
    if not _SMALLEST_RATIO <= ratio <= _LARGEST_RATIO:
        raise ValueError(f"expected a ratio such as 0.3, or a size such as 6MB, found {text!r}")
    return ratio * original_bytes


def split_pin(pin: str) -> tuple[str, str]:
    """Split `GLOB=KERNEL` in two."""
    pattern, _, choice = (part.strip() for part in pin.rpartition("="))
    if not pattern or not choice:
        raise ValueError(f"expected a pin such as 'conv1*=float', found {pin!r}")
    return pattern, choice


def _as_text(value: object) -> object:
    return str(value).strip() if isinstance(value, str | Real) else value


def _without_unit(unit: str) -> BeforeValidator:
    """People type a figure as quantsat prints it, such as `2x`."""
    return BeforeValidator(
        lambda value: value.strip().lower().removesuffix(unit) if isinstance(value, str) else value
    )


def _checked_size(text: str) -> str:
    size_in_bytes(text, 1)
    return text


def _checked_bytes(text: str) -> str:
    parse_bytes(text)
    return text


def _checked_pin(pin: str) -> str:
    split_pin(pin)
    return pin


Size = Annotated[str, BeforeValidator(_as_text), AfterValidator(_checked_size)]
Bytes = Annotated[str, BeforeValidator(_as_text), AfterValidator(_checked_bytes)]
Speedup = Annotated[float, Interval(ge=0.01, le=1000), _without_unit("x")]
Decibels = Annotated[float, Interval(ge=-100, le=200), _without_unit("db")]
Pin = Annotated[str, AfterValidator(_checked_pin)]


@dataclass(frozen=True, kw_only=True)
class Restrictions(Options):
    """What the solver may choose from, and how long it may search."""

    target: str | None = None
    """A built-in target's name, or a target file. By default fxpmath for IR, else onnxruntime."""
    pin: list[Pin] = field(default_factory=list)
    """GLOB=CHOICE: ops whose names match take this kernel or weight format, or stay float."""
    tie: list[str] = field(default_factory=list)
    """GLOB: ops whose names match all take the same kernel and weight format."""
    work_limit: Annotated[float, Interval(ge=0.001, le=3600)] = 60
    """The solver's limit for each solve, in deterministic units of roughly a second."""


@dataclass(frozen=True, kw_only=True)
class Demands(Restrictions):
    """The demands that IR and ONNX models have in common."""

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
class TradeoffOptions(Restrictions):
    """A trade-off curve takes no budgets, since it varies them itself."""

    profile: str | None = None
    """A file from `quantsat profile`, to price speed with in place of the target's own figures."""


@dataclass(frozen=True, kw_only=True)
class QuantizeOptions(TradeoffOptions, Demands):
    """The demands on an ONNX model."""

    explain: bool = False
    """Add the trade-off curve and the constraint graph to the report. An HTML report sets this."""

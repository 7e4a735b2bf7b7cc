"""The schema of a target file."""

from contextlib import suppress
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from quantsat.ir.attributes import as_float, as_string
from quantsat.ir.core import Operation
from quantsat.ir.errors import InputError
from quantsat.solver.records import StrictRecord

FLOAT = "float"
"""The format, and the kernel, that leave a tensor as the program has it."""

BackendName = Literal["onnxruntime", "iree", "litert", "openvino"]
Rewrite = Literal["direct", "direct-storage", "expressed-only"]
Feature = Literal[
    "call",
    "macs",
    "depthwise_macs",
    "taps",
    "patches",
    "dots",
    "inputs",
    "outputs",
    "weights",
    "rows",
    "image",
    "pooled",
]
LatencyTable = dict[str, dict[str, dict[Feature, Annotated[float, Field(ge=0)]]]]
"""Nanoseconds for each unit of a feature, by op name (or `*`) and kernel."""


class Format(StrictRecord):
    """How one tensor is stored."""

    bits: int = Field(ge=2, le=64)
    encoding: Literal["integer", "float"] = "integer"
    signed: bool = True
    symmetric: bool = False
    """Whether the zero point must be 0."""
    limit: int | None = Field(default=None, ge=1)
    """The largest magnitude of a stored integer, if that is less than `bits` allow."""
    pair_limit: int | None = Field(default=None, ge=2)
    """For weights, the same for the sum of a channel's first and second, third and fourth, etc."""
    weights: bool = False
    """Whether this is a format for weights. Those are symmetric, and only constants take them."""
    kernel_only: bool = False
    """Whether only kernels that name it can read such weights, as the runtime expands none."""
    granularity: Literal["tensor", "channel", "block"] = "tensor"
    """What shares a scale: all of a tensor, an output channel, or a block of a channel's inputs."""
    block_size: int | None = Field(default=None, ge=2)
    zero_points: bool = False
    """Whether each block has a zero point too."""
    decoding: bool = False
    """Whether this is for the layers of a decoding step, which then take no other format."""
    axis: int = -1
    """The channel axis of a constant in IR. An ONNX or StableHLO op's weights take the op's."""
    scale_from: Literal[
        "range", "runtime", "runtime-rows", "runtime-blocks", "result", "operands"
    ] = "range"
    """The tensor's own range, its range at run time (whole, by row or by block), or for a bias,
    the result's scale or the product of the other operands' scales."""
    smoothed: bool = False
    """With a scale at run time, whether large channels are first scaled down into the weights."""
    scale: float | None = Field(default=None, gt=0)
    """A scale that the hardware fixes."""
    zero_point: int = 0
    """The zero point that goes with `scale`."""

    @cached_property
    def storage_range(self) -> tuple[int, int]:
        low = -(1 << (self.bits - 1)) if self.signed else 0
        high = low + (1 << self.bits) - 1
        return (max(low, -self.limit), min(high, self.limit)) if self.limit else (low, high)

    @cached_property
    def is_derived(self) -> bool:
        """Whether the scale follows from other tensors' scales, as a bias's does."""
        return self.scale_from in ("result", "operands")

    @cached_property
    def is_dynamic(self) -> bool:
        """Whether the scale is found at run time."""
        return self.scale_from in ("runtime", "runtime-rows", "runtime-blocks")

    def fits_in(self, wider: "Format") -> bool:
        """Whether weights stored like this can feed a kernel that takes `wider`, once unpacked."""
        (low, high), (wide_low, wide_high) = self.storage_range, wider.storage_range
        return (
            self.weights
            and wider.weights
            and self.encoding == wider.encoding
            and self.granularity == wider.granularity != "block"
            and wide_low <= low
            and high <= wide_high
        )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        low, high = self.storage_range
        faults = {
            "block_size goes with granularity 'block', and only with that": (
                (self.granularity == "block") != (self.block_size is not None)
            ),
            "only weights can be stored in blocks": self.granularity == "block"
            and not self.weights,
            "zero_points and decoding are for blocks that are kernel_only": (
                (self.zero_points or self.decoding) and not (self.block_size and self.kernel_only)
            ),
            "a float encoding is for weights of 16 bits": (
                self.encoding == "float" and not (self.weights and self.bits == 16)
            ),
            "integer weights are signed, of 8 bits at most, and scaled by their range": (
                self.weights
                and self.encoding == "integer"
                and not (
                    self.signed and self.bits <= 8 and self.scale_from == "range" and not self.scale
                )
            ),
            "pair_limit is for weights with a scale for each channel": self.pair_limit is not None
            and not (self.weights and self.granularity == "channel"),
            "a symmetric format is signed": self.symmetric and not self.signed,
            "a bias is signed and has 32 or 64 bits": self.is_derived
            and not (self.signed and self.bits in (32, 64)),
            "only a bias has more than 32 bits": self.bits > 32 and not self.is_derived,
            "smoothed goes with scale_from 'runtime' or 'runtime-rows'": self.smoothed
            and self.scale_from not in ("runtime", "runtime-rows"),
            f"zero_point lies outside [{low}, {high}]": not low <= self.zero_point <= high,
        }
        for message, found in faults.items():
            if found:
                raise ValueError(message)
        return self


class Kernel(StrictRecord):
    """Formats that an op can run with. The last of a list stands for all further ones."""

    name: str
    operands: list[str] = Field(default=[FLOAT], min_length=1)
    results: list[str] = Field(default=[FLOAT], min_length=1)
    last_resort: bool = False
    """Whether it is picked only where the demands leave no other way."""

    def operand(self, index: int) -> str:
        names = self.operands
        return names[index] if index < len(names) else names[-1]

    def result(self, index: int) -> str:
        names = self.results
        return names[index] if index < len(names) else names[-1]


FLOAT_KERNEL = Kernel(name=FLOAT)


class Rule(StrictRecord):
    """The kernels of some ops, and what ties their operands and results together."""

    ops: list[str] = Field(min_length=1)
    kernels: list[Kernel]
    """With none, the ops stay float, whatever an earlier rule says."""
    coupled: bool = False
    """Whether quantized operands and results share one type, scale and zero point."""
    exact: bool = False
    """Whether the op only selects or moves elements, so that its result needs no rounding."""
    rewrite: Rewrite = "direct"
    """Whether the op takes quantized types, their storage integers, or floats."""
    requires: dict[str, str | float] = Field(default_factory=dict)
    """Attributes that must be absent or have this value, such as `alpha: 1`."""

    def refusal(self, op: Operation) -> str | None:
        """Why the rule does not hold for this op, if it does not."""
        for name, wanted in self.requires.items():
            if (text := op.attribute(name)) is None:
                continue
            with suppress(InputError):
                if (as_string(text) if isinstance(wanted, str) else as_float(text)) == wanted:
                    continue
            return f"the target's kernels need {name} = {str(wanted).removesuffix('.0')}"
        return None


class Target(StrictRecord):
    """A target file."""

    version: Literal[1] = 1
    name: str
    description: str = ""
    extends: str | None = None
    """A built-in target to start from. Formats and latencies replace its own by name, and a rule
    replaces its rule for the same op."""
    backend: BackendName | Annotated[list[BackendName], Field(min_length=1)] = "onnxruntime"
    """What reads, lowers, runs and times a model for it. Of several, the first for its format."""
    flags: list[str] = Field(default_factory=list)
    """For a back end that compiles, the compiler's flags."""
    float_ops: Literal["allowed", "last-resort", "forbidden"] = "allowed"
    """Whether ops may stay float: freely, only when pinned or without a range, or never."""
    conversions: Literal["allowed", "last-resort"] = "allowed"
    """Whether a tensor may change format between ops freely, or only when demands force it."""
    folds_constants: bool = False
    """Whether the runtime expands stored weights at no cost in time, as it loads them or within an
    op. If so, any op's weights can be stored in any weight format."""
    timed_on: list[str] = Field(default_factory=list)
    """The architectures (x86_64, aarch64) on which the back end's runtime is the target, so that
    speed is timed. Elsewhere it rests on `latency` alone."""
    formats: dict[str, Format] = Field(default_factory=dict)
    rules: list[Rule] = Field(default_factory=list)
    latency: LatencyTable = Field(default_factory=dict)
    """Nanoseconds for each unit of a feature, by op name (or `*`) and kernel."""

    @cached_property
    def rule_for(self) -> dict[str, Rule]:
        """The rule of each op that has one. A later rule replaces an earlier one."""
        last = {name: rule for rule in self.rules for name in rule.ops}
        return {name: rule for name, rule in last.items() if rule.kernels}

    @property
    def backends(self) -> list[BackendName]:
        return self.backend if isinstance(self.backend, list) else [self.backend]

    @cached_property
    def decodes(self) -> bool:
        """Whether it has kernels for a decoding step."""
        names = {n for rule in self.rule_for.values() for k in rule.kernels for n in k.operands[1:]}
        return any(format.decoding and name in names for name, format in self.formats.items())

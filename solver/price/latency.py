"""The latency model: a sum of coefficients times an op's features."""

import math
from collections.abc import Callable, Mapping

from quantsat.ir.core import CALLS, CONSTANTS, Module, Operation, Value
from quantsat.ir.interfaces import Shape, Trait, has_trait, work_of
from quantsat.solver.read.hints import HINTS
from quantsat.solver.read.values import is_constant, is_float
from quantsat.solver.targets import FLOAT, LatencyTable
from quantsat.solver.targets.schema import Feature

Features = Mapping[Feature, float]

ANY_OP = "*"
CONVERT = "convert"
"""The row of a latency table that prices conversions, by the format that they yield."""
RUN = "run"
"""The row whose `float` has the time that any run takes, before its ops."""
STEP = "step"
"""The same for each op of a decoding step, whose weights leave nothing else in the cache."""

# For a target that states no figures: 32-bit work takes this long, and less in step with its bits.
_GENERIC: Features = {"macs": 0.01, "depthwise_macs": 0.03, "outputs": 0.1}
_ARITHMETIC: tuple[Feature, ...] = ("macs", "depthwise_macs", "taps", "patches", "dots", "weights")
_MOST_CACHED_WEIGHTS, _SHARE_IF_CACHED = 1 << 18, 0.3
_FREE = CONSTANTS | CALLS | HINTS | {"quant.dcast"}


def with_threads(table: LatencyTable, threads: int) -> LatencyTable:
    """A table for one thread, for several. Arithmetic divides among them, and moving data less."""
    shares: Features = {"call": 1, **dict.fromkeys(_ARITHMETIC, 1 / threads)}
    return {
        row: {
            kernel: {
                name: each * shares.get(name, threads**-0.5) for name, each in features.items()
            }
            for kernel, features in kernels.items()
        }
        for row, kernels in table.items()
    }


def row_for(table: LatencyTable, op_name: str, kernel: str) -> str | None:
    """The row of the table that prices this kernel of this op."""
    if kernel in table.get(op_name, ()):
        return op_name
    return (
        ANY_OP if op_name not in (CONVERT, RUN, STEP) and kernel in table.get(ANY_OP, ()) else None
    )


def nanoseconds(
    table: LatencyTable, op_name: str, kernel: str, bits: int, features: Features
) -> float:
    if not features:
        return 0
    row = row_for(table, op_name, kernel)
    coefficients, share = (table[row][kernel], 1.0) if row else (_GENERIC, bits / 32)
    return share * sum([coefficients.get(name, 0) * amount for name, amount in features.items()])


def model_features(module: Module, shape_of: Callable[[Value], Shape]) -> dict[Operation, Features]:
    """What each op's time depends on. Weights that all fit in a core's cache are read faster."""
    found = {op: _op_features(op, shape_of) for op in module.walk()}
    if sum(each.get("weights", 0) for each in found.values()) > _MOST_CACHED_WEIGHTS:
        return found
    return {
        op: {**each, "weights": each["weights"] * _SHARE_IF_CACHED} if "weights" in each else each
        for op, each in found.items()
    }


def _op_features(op: Operation, shape_of: Callable[[Value], Shape]) -> Features:
    """Ops that only handle shapes and indices count as free."""
    if op.name in _FREE or op.regions:
        return {}
    if not (results := [shape_of(value) for value in op.results if is_float(value)]):
        return {}
    if has_trait(op, Trait.VIEW):
        return {"call": 1}
    outputs = sum(map(math.prod, results))
    features: dict[Feature, float] = {"call": 1, "outputs": outputs, "inputs": 0, "weights": 0}
    for value in filter(is_float, op.operands):
        features["weights" if is_constant(value) else "inputs"] += math.prod(shape_of(value))
    if (work := work_of(op, shape_of)) and work.is_depthwise:
        features["depthwise_macs"] = work.multiply_adds
    elif work:
        features["macs"] = work.multiply_adds
        features |= {"taps": work.taps, "patches": work.taps * work.channels}
        features["dots"] = work.multiply_adds / work.channels if work.taps and work.channels else 0
    return features


def conversion_steps(source: str, wanted: str) -> list[tuple[str, str]]:
    """What each step of a conversion yields, and the integer format that it reads or writes."""
    steps = [(FLOAT, source), (wanted, wanted)] if source != wanted else []
    return [(result, integers) for result, integers in steps if integers != FLOAT]


def conversion_features(shape: Shape, *, is_pooled: bool = False) -> Features:
    """An image also changes layout: float and integer convolutions order channels differently.

    That happens only after a pool, which is slow on integers in the floats' order.
    """
    elements = math.prod(shape)
    is_image = len(shape) == 4 and math.prod(shape[2:]) > 1
    image, pooled = (elements if each else 0 for each in (is_image, is_pooled))
    rows = math.prod(shape[:-1])
    return {"call": 1, "outputs": elements, "rows": rows, "image": image, "pooled": pooled}
